"""Drawing and teaching a meter and a count, on a phone."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.instruments import meter, side_by_side
from tests.support.page import show
from tests.support.pictures import drawn
from tests.support.waiting import wait_until


def test_a_meter_is_drawn_as_a_row_and_taught_by_typing(visiting, service, camera):
    show(camera, meter(1234.5))
    visit = visiting(service, **PHONE)
    page = visit.open()
    page.get_by_role("link", name="Or read a meter").click()
    page.get_by_label("Name").fill("water")
    visit.button("Save watch").click()
    expect(page.get_by_role("alert").last).to_contain_text("Draw the parts")
    expect(page.locator(".stage.showing")).to_be_visible()
    visit.drag((0.01, 0.05), (0.99, 0.95))
    page.get_by_label("Wheels in it").fill("4")
    page.get_by_label("Decimals").fill("1")
    page.get_by_label("Unit").fill("m3")
    page.get_by_label("The value").select_option("rising")
    visit.button("Save watch").dblclick()

    reading = page.get_by_role("textbox", name="Reading")
    expect(page.locator(".stage.showing .part")).to_have_count(4)
    reading.fill("12345.6")
    visit.button("Teach").click()
    expect(page.locator(".problem")).to_contain_text("does not fit")
    reading.fill("123,45")
    visit.button("Teach").click()
    visit.told("to 4 parts")
    expect(page.locator(".said")).to_have_text("123.4 m³")
    examples = sorted(service.examples("water"), key=lambda each: each["region"])
    assert [each["label"] for each in examples] == ["1", "2", "3", "4.5"]
    assert [each["region"][0] for each in examples] == pytest.approx([0, 0.25, 0.5, 0.75], abs=0.02)
    visit.button("Undo").click()
    wait_until(lambda: not service.examples("water"))

    page.get_by_role("link", name="Edit reading").click()
    expect(page.locator(".stage.showing")).to_be_visible()
    page.get_by_label("Next box").select_option("-360")
    visit.button("Add box").click()
    visit.button("Save watch").click()
    expect(page.locator(".said")).to_have_text("123.4 m³")
    parts = service.call("GET", "/v1/watches/water")["parts"]
    assert [part["task"] for part in parts] == [None] * 4 + ["water-dial-4"]
    assert service.task("water-dial-4")["scale"]["degrees"] == -360

    # The event gets a picture only once the edited watch has had a frame.
    wait_until(lambda: service.appliance.watches.get("water").looks)
    visit.button("Set value").click()
    page.get_by_role("dialog").get_by_label("Reading").fill("130")
    page.keyboard.press("Enter")
    expect(page.locator(".said")).to_have_text("130.0 m³")
    page.get_by_role("link", name="History of water").click()
    expect(page.get_by_role("img", name="between 123.4 m³ and 130 m³")).to_be_visible()
    visit.button("Teach…").first.click()
    page.get_by_role("dialog").get_by_label("Reading").fill("1234.5")
    page.keyboard.press("Enter")
    visit.told("to 5 parts")


def test_spaces_are_drawn_one_by_one_and_taught_by_a_tap(visiting, service, camera):
    show(camera, side_by_side(drawn(shape, 1, side=128) for shape in ("ring", "bars", "ring")))
    visit = visiting(service, **PHONE)
    page = visit.open("readings")
    page.get_by_label("Name").fill("lot")
    page.get_by_label("It reads").select_option("count")
    expect(page.locator(".stage.showing")).to_be_visible()
    for left in 0.02, 0.35, 0.68:
        visit.drag((left, 0.1), (left + 0.3, 0.9))
    visit.button("Save watch").click()
    expect(page.locator(".said")).to_be_visible()
    page.reload()
    page.get_by_role("button", name="Part 0:").click()
    visit.told("“free” to 1 part")
    visit.button("taken").click()
    page.get_by_role("button", name="Part 1:").click()
    expect(page.locator(".said")).to_have_text("2 of 3 free")

    page.get_by_role("link", name="Edit reading").click()
    page.get_by_role("button", name="Part 2", exact=True).click()
    visit.button("Remove box").click()
    visit.button("Save watch").click()
    expect(page.locator(".said")).to_have_text("1 of 2 free")
    camera.write_bytes(b"no picture")
    expect(page.locator(".stage")).to_contain_text("No picture")
