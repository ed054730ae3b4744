"""Users' text stays text, and the page's own is plain and fits."""

import re

from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.page import MARKUP
from tests.support.pictures import lessons

JARGON = re.compile(r"dictionar|fraction|max_age|\bids?\b|buffer", re.IGNORECASE)
# The texts that are wider than their own box, or than one around them that hides the rest.
CUT_SHORT = """(all) => all.filter((text) => [text, text.closest("th, li, button") ?? text].some(
    (box) => getComputedStyle(box).overflowX === "hidden" && box.scrollWidth > box.clientWidth + 1
)).map((text) => text.textContent)"""


def test_labels_stay_text_and_every_view_fits_a_phone(service, visiting):
    names = {"bars": MARKUP, "ring": "__proto__", "cross": "W" * 64, "dots": "7"}
    taught = [(name, names[label], data) for name, label, data in lessons(3, tuple(names))]
    service.create("t" * 64, lessons=taught)
    service.call("PUT", "/v1/watches/w", json={"task": "t" * 64, "source": "yard", "interval": 9})
    visit = visiting(service, **PHONE)
    page = visit.open()

    def check(shown):
        expect(page.get_by_text(shown).first).to_be_visible()
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        unnamed = r"- (button|link|textbox|checkbox|radio|slider|combobox)\s*(\[|:|$)"
        assert not re.search(unnamed, page.locator("body").aria_snapshot(), re.MULTILINE)
        assert not JARGON.search(page.locator("body").inner_text())
        assert page.locator("main bdi").evaluate_all(CUT_SHORT) == []

    check(MARKUP)
    page.get_by_role("link", name="t" * 64).tap()
    expect(page.locator(".label", has_text="__proto__")).to_contain_text("%")
    check(MARKUP)
    visit.button(f"Teach {MARKUP}").tap()
    visit.told(MARKUP)
    visit.tab("Examples")
    visit.button(f"{MARKUP} 4").tap()
    expect(page.locator(".grid bdi")).to_have_text([MARKUP] * 4)
    check(MARKUP)
    visit.tab("Report")
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    check(f"more of “{MARKUP}”")
    visit.tab("Settings")
    check("Save and retrain")
    visit.open("device")
    check("Temperature")
