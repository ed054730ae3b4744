"""The manual's links lead somewhere, and it leaves out no page or command."""

import re
from pathlib import Path

from device.cli import device

TOP = Path(__file__).parents[1]
PAGES = [TOP / "README.md", *sorted((TOP / "docs").glob("*.md"))]


def links(page):
    """Each local link's file and anchor."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readmes_table_has_every_page_once():
    table = PAGES[0].read_text().partition("## Docs")[2]
    assert sorted(re.findall(r"\(docs/([^)]+)\)", table)) == [page.name for page in PAGES[1:]]


def test_the_page_of_commands_has_every_command():
    page = (TOP / "docs" / "commands.md").read_text()
    assert set(re.findall(r"`device ([a-z][\w-]*)", page)) == set(device.commands)
