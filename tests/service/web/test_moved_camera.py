"""A watch whose camera is knocked, and then turned away."""

import pytest
from playwright.sync_api import expect

from service.cameras import alignment
from tests.support.browser import PHONE
from tests.support.knocks import SIGN, jpeg, knocked, yard_with
from tests.support.page import show
from tests.support.pictures import lessons
from tests.support.scenes import BARS, RING
from tests.support.waiting import wait_until

PATH = "/v1/watches/gate"


def test_the_region_follows_and_a_lost_view_can_be_accepted(visiting, service, camera, monkeypatch):
    monkeypatch.setattr(alignment, "LOST_AFTER", 0)
    service.create("gate", lessons=lessons(8))
    show(camera, jpeg(yard_with(BARS)))
    fields = {"task": "gate", "source": "yard", "interval": 0.2, "region": SIGN}
    service.call("PUT", PATH, json=fields)
    wait_until(lambda: service.call("GET", PATH)["state"] == "bars")
    visit = visiting(service, **PHONE)
    page = visit.open("tasks/gate")
    card = page.locator(".watches")

    show(camera, jpeg(knocked(yard_with(BARS), 0.05, 0, 2)))
    expect(card).to_contain_text("The camera has moved by 5% and 2.0°")
    left = page.locator(".regions").evaluate("box => box.style.getPropertyValue('--left')")
    assert float(left) == pytest.approx(0.55, abs=0.003)

    visit.button("Edit watch").click()
    page.get_by_text("More settings").click()
    page.get_by_label("When it is unsure").select_option("keep")
    visit.button("Save watch").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    saved = service.call("GET", PATH)
    assert (saved["when_unsure"], saved["align"], saved["region"]) == ("keep", True, list(SIGN))
    assert saved["region_now"][0] == pytest.approx(0.55, abs=0.003)

    show(camera, jpeg(yard_with(RING, seed=5)))
    expect(card).to_contain_text("View lost")
    page.reload()
    expect(page.locator(".answer")).to_contain_text("view is lost")
    page.locator(".notices").get_by_role("button", name="Accept new view").dblclick()
    expect(card).not_to_contain_text("View lost")
    expect(card.locator(".state")).to_contain_text("ring")
