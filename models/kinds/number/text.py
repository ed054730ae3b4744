"""Numbers as people and sensors write them, and the one spelling in which they are stored."""

import re
from decimal import Decimal

from models.errors import LabelError
from models.kinds.number.scale import LARGEST

_PLAIN = re.compile(r"(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,3})?")
_GROUPED = re.compile(r"(?!0)(\d{1,3}([ ,.'\u2019])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?")
_AMBIGUOUS = re.compile(r"(?!0)\d{1,3},\d{3}")


def parse(text: str, unit: str | None = None) -> float:
    """With a decimal point or comma, and perhaps the scale's unit.

    >>> [parse(text, "bar") for text in ("50", "50,0", "-1.5 bar", "1 250", "1.250,5", "0,125")]
    [50.0, 50.0, -1.5, 1250.0, 1250.5, 0.125]
    """
    bare = text.strip().replace("\u2212", "-")
    if unit and bare.casefold().endswith(unit.casefold()) and not unit[0].isdigit():
        bare = bare[: -len(unit)].strip()
    sign, digits = (bare[0], bare[1:].strip()) if bare.startswith(("-", "+")) else ("", bare)
    if _AMBIGUOUS.fullmatch(digits):
        whole, decimal = (sign + digits.replace(",", mark) for mark in ("", "."))
        raise LabelError(f"{text!r} is ambiguous. Write {whole} or {decimal}.")
    if _PLAIN.fullmatch(digits):
        digits = digits.replace(",", ".")
    elif grouped := _GROUPED.fullmatch(digits):
        digits = f"{grouped[1].replace(grouped[2], '')}.{grouped[3] or 0}"
    else:
        raise LabelError(f"{text[:80]!r} is no number. This task takes one, such as 12.5.")
    if abs(value := float(sign + digits)) >= LARGEST:
        raise LabelError(f"{text[:80]!r} is too large. A number can have 15 digits.")
    return value


def spelled(value: float, decimals: int = 12) -> str:
    """Without an exponent or needless zeros.

    >>> spelled(50.0), spelled(-0.001, 2), spelled(1e-5), spelled(1234.5, -1)
    ('50', '0', '0.00001', '1230')
    """
    return f"{Decimal(f'{round(value, decimals) + 0.0:.15g}').normalize():f}"
