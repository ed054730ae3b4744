"""Writing CSV that a spreadsheet will open."""

import re


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running users' text as a formula.

    Where the semicolon is its separator, a cell also begins after each of those.
    """
    if not isinstance(cell, str) or re.fullmatch(r"-[0-9]+(\.[0-9]+)?", cell):
        return cell
    return re.sub(r"""(^|[;\t\r\n])(?=[\s"]*[-+=@\uff0b\uff0d\uff1d\uff20])""", r"\1'", cell)
