"""A watch's history, and pausing and renaming it."""

from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.page import MARKUP, show
from tests.support.pictures import drawn, lessons

GATE = "/v1/watches/gate"


def triggered(service, camera, *shapes):
    service.create("gate", lessons=lessons(6))
    service.call("PUT", GATE, json={"task": "gate", "source": "yard"})
    for number, shape in enumerate(shapes):
        show(camera, drawn(shape, 200 + number))
        service.call("POST", f"{GATE}/trigger", json={"id": f"part-{number}"})


def taught(service):
    return [event["taught"] for event in service.call("GET", f"{GATE}/history")["events"]]


def test_an_event_is_corrected_with_one_tap_on_a_phone(visiting, service, camera):
    triggered(service, camera, "ring", "bars")
    visit = visiting(service, **PHONE)
    page = visit.open()
    expect(page.locator(".latest li")).to_have_count(2)
    page.locator(".latest a").first.tap()
    older = page.locator(".event", has_text="part-0")
    right, wrong = (older.get_by_label(f"Teach as “{label}”") for label in ("ring", "bars"))
    visit.double_tap(wrong, lambda: expect(wrong).to_have_attribute("aria-pressed", "true"))
    assert taught(service) == [None, "bars"]

    page.reload()
    expect(wrong).to_have_attribute("aria-pressed", "true")
    with visit.losing_reply("POST", "**/history/*"):
        right.tap()
        expect(right).to_have_attribute("aria-pressed", "true")
    assert len(service.examples("gate", origin="history")) == 1

    older.get_by_role("button", name="Other…").tap()
    page.get_by_label("New label").fill(MARKUP)
    page.keyboard.press("Enter")
    expect(older.locator("[aria-pressed=true]")).to_have_text(MARKUP)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]

    [example] = service.examples("gate", origin="history")
    service.call("DELETE", f"/v1/tasks/gate/examples/{example['id']}")
    visit.look_again()
    expect(older.get_by_label("No picture")).to_be_visible()
    expect(older.get_by_role("button")).to_have_count(0)


def test_a_running_meter_does_not_crowd_out_the_latest_events(visiting, service, camera):
    triggered(service, camera, "ring")
    reply = service.call("GET", "/v1/history")
    step = reply["events"][0] | {"watch": "water", "cause": "change", "picture": False}
    steps = [step | {"id": step["id"] + n, "state": str(n)} for n in range(20, 0, -1)]
    visit = visiting(service)
    busy = reply | {"events": steps + reply["events"]}
    visit.page.route("**/v1/history?*", lambda route: route.fulfill(json=busy))
    expect(visit.open().locator(".latest li")).to_contain_text(["20", "ring"])
    expect(visit.page.locator(".latest li")).to_have_count(2)


def test_a_watch_is_paused_renamed_and_its_history_paged_saved_and_erased(visit, service, camera):
    triggered(service, camera, *["ring", "bars"] * 16)
    page = visit.open()
    visit.button("Pause gate").click()
    expect(page.locator(".watches")).to_contain_text("Paused")
    expect(page.locator(".watches")).not_to_contain_text("Offline")
    page.get_by_role("link", name="History of gate").click()
    expect(page.locator(".event").first).to_contain_text("Paused")
    expect(page.locator(".totals li")).to_have_count(3)
    visit.button("Triggers").click()
    expect(page.locator(".event").first).to_contain_text("part-31")
    expect(page.locator(".event")).to_have_count(30)
    visit.button("Show earlier").click()
    expect(page.locator(".event")).to_have_count(32)

    visit.button("Rename").click()
    page.get_by_label("Name", exact=True).fill("Side Gate")
    page.keyboard.press("Enter")
    visit.button("Resume side-gate").click()
    expect(visit.button("Pause side-gate")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert download.value.path().read_text().count(",trigger,side-gate,") == 32

    visit.button("Erase history").click()
    visit.button("Erase").click()
    expect(page.locator(".event", has_text="part-")).to_have_count(0)
    assert service.call("GET", "/v1/history", params={"cause": "trigger"})["events"] == []
