"""Drawing and teaching a meter and a count, on a phone."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.instruments import WHEEL, meter, number_task, row_of, side_by_side
from tests.support.page import show
from tests.support.pictures import drawn
from tests.support.waiting import wait_until

WATER = "/v1/watches/water"


def test_a_meter_is_drawn_as_a_row_and_taught_by_typing(visiting, service, camera):
    # A new frame of a picture of its own: the history keeps none that a test has just erased.
    show(camera, meter(1234.55))
    service.appliance.watches.cameras.get("yard").feed.fresh()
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
    parts = service.call("GET", WATER)["parts"]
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
    page.locator(".events li", has_text="130").get_by_role("button", name="Teach…").first.click()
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


def put_meter(service, camera):
    """Three wheels of one task, and a last one of its own."""
    show(camera, meter(1234.5))
    for task in "water", "last":
        number_task(service, task, WHEEL)
    parts = row_of(4)
    parts[-1]["task"] = "last"
    fields = {"task": "water", "source": "yard", "interval": 0.5, "hold": 0, "parts": parts}
    return service.call("PUT", WATER, json=fields | {"reading": {"kind": "digits"}})


def type_reading(visit, text):
    expect(visit.page.locator(".stage.showing")).to_be_visible()
    visit.page.get_by_role("textbox", name="Reading").fill(text)
    visit.button("Teach").click()


def test_a_reading_whose_reply_is_lost_is_undone_whole_after_a_reload(visit, service, camera):
    put_meter(service, camera)
    page = visit.open("readings/water")
    with visit.losing_reply("POST", "**/capture"):
        type_reading(visit, "1234.5")
        visit.told("Taught 3 pictures")
    assert [service.task(task)["examples"] for task in ("water", "last")] == [3, 1]
    page.reload()
    visit.button("Recent changes").click()
    expect(page.locator(".changes li")).to_have_count(1)
    visit.button("Undo").click()
    visit.told("Undone")
    assert [service.task(task)["examples"] for task in ("water", "last")] == [0, 0]


def test_a_meters_page_says_when_its_answer_is_not_live(visit, service, camera):
    put_meter(service, camera)
    service.call("POST", f"{WATER}/capture?label=1234.5")
    page = visit.open("readings/water")
    verdict = page.locator(".answer .badge")
    expect(page.locator(".stage.showing")).to_be_visible()
    expect(verdict).to_be_visible()
    held = []
    page.route("**/v1/sources/yard/image", lambda route: held.append(route))
    expect(page.locator(".answer")).to_contain_text("The camera has sent no new picture")
    expect(page.locator(".age")).to_contain_text("s old")
    expect(verdict).to_have_count(0)
    page.unroute("**/v1/sources/yard/image")
    expect(verdict).to_be_visible()
    visit.button("Pause water").click()
    expect(page.locator(".answer")).to_contain_text("It is paused")


def test_an_edit_keeps_the_order_of_the_digits_and_what_was_changed_elsewhere(
    visit, service, camera
):
    before = put_meter(service, camera)
    page = visit.open("readings/water/parts")
    page.get_by_role("button", name="Part 1", exact=True).click()
    visit.button("Remove box").click()
    page.get_by_label("Wheels in it").fill("1")
    visit.drag((0.3, 0.1), (0.45, 0.9))
    service.call("PUT", WATER, json=before | {"reading": {"kind": "digits", "unit": "L"}})
    visit.button("Save watch").click()
    visit.told("Saved the watch water")
    saved = service.call("GET", WATER)
    lefts = [part["region"][0] for part in saved["parts"]]
    assert lefts == pytest.approx([0, 0.3, 0.5, 0.75], abs=0.02)
    assert saved["reading"]["unit"] == "L"

    page.get_by_role("link", name="Edit reading").click()
    page.get_by_label("Unit").fill("kWh")
    service.call("PUT", WATER, json=saved | {"reading": {"kind": "digits", "decimals": 2}})
    visit.button("Save watch").click()
    expect(page.locator(".problem")).to_contain_text("“Reading” changed elsewhere")
    assert service.call("GET", WATER)["reading"]["decimals"] == 2


def test_a_meter_and_its_task_outlive_each_other(visit, service, camera):
    put_meter(service, camera)
    service.call("DELETE", "/v1/tasks/water")
    page = visit.open("readings/water")
    expect(page.locator(".watches")).to_contain_text("water")
    page.reload()
    type_reading(visit, "1234.5")
    visit.told("to 4 parts")
    assert service.task("water")["kind"] == "number"
    visit.open("tasks/water")
    expect(page.get_by_role("link", name="Open water")).to_be_visible()

    service.call("DELETE", WATER)
    visit.open("readings")
    page.get_by_label("Name").fill("water")
    visit.button("Add box").click()
    visit.button("Save watch").click()
    expect(page.locator(".said")).to_be_visible()
    assert service.call("GET", WATER)["task"] == "water"
