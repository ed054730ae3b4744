"""Regions, and the watches that are made of them."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.page import NOISE, show
from tests.support.pictures import drawn, lessons
from tests.support.scenes import pixels
from tests.support.waiting import wait_until


def test_a_region_is_drawn_by_mouse_or_keys_and_becomes_a_watch(visit, service):
    service.create("gate", lessons=lessons(2))
    page = visit.open("tasks/gate")
    visit.button("Use “yard”").click()
    expect(visit.button("Region")).to_be_visible()

    def saved():
        visit.button("Save watch").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        return service.call("GET", "/v1/watches/gate")

    visit.drag((0.7, 0.6), (0.2, 0.1))
    visit.drag((0.7, 0.6), (0.8, 0.7))
    visit.drag((0.5, 0.4), (0.4, 0.5))
    drawn_region = pytest.approx([0.1, 0.2, 0.7, 0.8], abs=0.01)
    visit.button("Teach ring").click()
    visit.told("Taught 1 picture")
    assert service.examples("gate")[-1]["region"] == drawn_region

    visit.button("Watch this").click()
    page.get_by_text("Learn from another sensor").click()
    page.get_by_label("MQTT topic").fill("door/contact")
    messages, meanings = page.get_by_label("Message", exact=True), page.get_by_label("Its label")
    messages.first.fill("on")
    meanings.first.select_option("ring")
    messages.last.fill("off")
    visit.button("Save watch").click()
    expect(page.get_by_role("dialog")).to_contain_text("Choose what “off” means")
    meanings.last.select_option(label="A new label…")
    page.get_by_role("dialog").last.get_by_label("New label").fill("dots")
    visit.button("Use").click()
    page.get_by_label("Valid for").fill("0")
    visit.button("Save watch").click()
    expect(page.get_by_role("dialog")).to_contain_text("“Valid for”: use more than 0.")
    page.get_by_label("Valid for").fill("")
    first = saved()
    assert (first["source"], first["interval"], first["region"]) == ("yard", 2, drawn_region)
    assert first["follow"]["labels"] == {"on": "ring", "off": "dots"}

    expect(visit.button("Edit watch")).to_be_visible()
    for name in "Clear region", "Region":
        visit.button(name).press("Enter")
    for key in "ArrowLeft", "Shift+ArrowDown":
        page.keyboard.press(key)
    visit.button("Save region").press("Enter")
    page.get_by_label("Look every").fill("")
    second = saved()
    assert (second["region"], second["interval"]) == ([0.23, 0.25, 0.73, 0.77], None)
    assert second["follow"] == first["follow"]

    expect(page.locator(".watches")).to_contain_text("It has learned 0 pictures from it")
    visit.button("Stop following, for gate").click()
    visit.told("no longer follows")
    assert service.call("GET", "/v1/watches/gate")["follow"] is None

    visit.button("Edit gate").click()
    service.call("POST", "/v1/watches/gate/capture?label=ring")
    service.call("POST", "/v1/watches/gate/trigger")
    wait_until(lambda: service.call("GET", "/v1/watches/gate/history")["events"])
    visit.button("Delete watch").click()
    expect(page.get_by_role("dialog", name="Delete gate?")).to_contain_text("history is erased")
    visit.button("Delete").click()
    visit.told("Deleted the watch gate")
    assert service.call("GET", "/v1/watches")["watches"] == []
    visit.button("Undo").click()
    visit.told("Undone: Deleted the watch")
    assert service.call("GET", "/v1/watches/gate")["region"] == second["region"]


def test_drift_and_an_offline_source_are_shown(visit, service, camera, monkeypatch):
    monkeypatch.setattr("service.watches.state.LASTING", 0.1)
    service.create("gate", lessons=lessons(10))
    show(camera, NOISE)
    watch = {"task": "gate", "source": "yard", "interval": 0.05, "hold": 0}
    service.call("PUT", "/v1/watches/gate", json=watch)
    wait_until(lambda: service.call("GET", "/v1/watches/gate")["drift"])
    page = visit.open("tasks/gate")
    expect(page.locator(".notice.warn")).to_contain_text("The view of gate has changed")
    expect(page.locator(".watches .badge")).to_have_text(["Unknown", "View changed"])
    visit.tab("Review")
    visit.button("Dismiss").click()
    expect(page.get_by_role("heading", name="gate is still not sure")).to_be_visible()
    page.get_by_role("link", name="Teach it as it is now").click()
    camera.unlink()
    expect(page.locator(".cover")).to_contain_text("has no pictures")
    expect(page.locator(".answer")).to_contain_text("No answer")


def regions(service):
    return {w["watch"]: w["region"] for w in service.call("GET", "/v1/watches")["watches"]}


def test_a_sources_watches_are_drawn_and_a_new_box_is_a_new_watch(visit, service):
    boxes = {
        "gate": [0.1, 0.1, 0.4, 0.4],
        "left": [0.1, 0.6, 0.4, 0.9],
        "bin": [0.6, 0.6, 0.9, 0.9],
    }
    for task in "gate", "bin":
        service.create(task, lessons=lessons(1))
    for name, region in boxes.items():
        watch = {"task": "bin" if name == "bin" else "gate", "source": "yard", "region": region}
        service.call("PUT", f"/v1/watches/{name}", json=watch)
    page = visit.open("tasks/gate/teach/gate")
    expect(page.locator(".outline")).to_have_text(["bin", "left"])
    expect(visit.button("Edit watch")).to_be_visible()

    visit.drag((0.6, 0.1), (0.9, 0.4))
    expect(page.locator(".outline")).to_have_count(3)
    visit.button("Watch this").click()
    with visit.losing_reply("PUT", "**/v1/watches/gate-2"):
        visit.button("Save watch").click()
        expect(page.get_by_role("dialog")).to_contain_text("does not answer")
    visit.button("Save watch").click()
    visit.told("Saved the watch gate-2")
    assert regions(service) == boxes | {"gate-2": pytest.approx([0.6, 0.1, 0.9, 0.4], abs=0.01)}

    page.reload()
    page.locator(".outline", has_text="left").click()
    expect(visit.button("watch left")).to_have_attribute("aria-pressed", "true")
    page.locator(".outline", has_text="bin").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("bin")


def test_a_finger_moves_a_small_region_and_draws_a_tall_one(service, visiting):
    service.create("gate", lessons=lessons(1))
    watch = {"task": "gate", "source": "yard", "region": [0.4, 0.4, 0.56, 0.5]}
    service.call("PUT", "/v1/watches/gate", json=watch)
    visit = visiting(service, **PHONE)
    page = visit.open("tasks/gate")
    expect(visit.button("Edit watch")).to_be_visible()
    assert page.locator(".region").bounding_box()["height"] < 23

    for start, end, button, name in [
        ((0.48, 0.45), (0.68, 0.75), "Save region", "gate"),
        ((0.1, 0.1), (0.2, 0.9), "Watch this", "gate-2"),
    ]:
        visit.drag(start, end)
        visit.button(button).click()
        visit.button("Save watch").click()
        visit.told(f"Saved the watch {name}.")
    assert regions(service) == {
        "gate": pytest.approx([0.6, 0.7, 0.76, 0.8], abs=0.01),
        "gate-2": pytest.approx([0.1, 0.1, 0.2, 0.9], abs=0.01),
    }


def test_a_watch_stays_on_view_when_the_last_task_is_deleted(visit, service):
    service.create("gate")
    service.call("PUT", "/v1/watches/door", json={"task": "gate", "source": "yard"})
    page = visit.open("tasks/gate/settings")
    visit.button("Delete task").click()
    visit.button("Delete").click()
    visit.told("Deleted gate")
    expect(page.get_by_role("link", name="door", exact=True)).to_be_visible()


def test_an_open_form_keeps_what_a_second_browser_has_changed(visit, service, visiting):
    service.create("gate")
    service.call("PUT", "/v1/watches/gate", json={"task": "gate", "source": "yard", "interval": 9})
    other = visiting(service)
    for each in visit, other:
        each.open()
        each.button("Edit gate").click()
    other.page.get_by_label("Look every").fill("7")
    other.page.get_by_label("Hold").fill("5")
    other.button("Save watch").click()
    other.told("Saved")
    visit.page.get_by_label("Hold").fill("3")
    visit.button("Save watch").click()
    expect(visit.page.get_by_role("dialog")).to_contain_text("“Hold” changed elsewhere")
    assert service.call("GET", "/v1/watches/gate")["hold"] == 5
    visit.button("Save watch").click()
    visit.told("Saved")
    assert service.call("GET", "/v1/watches/gate").items() >= {("interval", 7), ("hold", 3)}

    visit.button("Edit gate").click()
    service.call("DELETE", "/v1/watches/gate")
    visit.button("Save watch").click()
    expect(visit.page.get_by_role("dialog")).to_contain_text("This watch is gone")
    assert regions(service) == {}
    visit.button("Close").click()


@pytest.mark.parametrize("still_kept", [True, False])
def test_teach_on_a_watch_stores_the_frame_on_screen(
    visit, service, camera, monkeypatch, still_kept
):
    monkeypatch.setattr("service.cameras.camera._SHOWN_SECONDS", 600 * still_kept)
    service.create("gate", lessons=lessons(2))
    show(camera, drawn("ring", 50))
    service.call("PUT", "/v1/watches/gate", json={"task": "gate", "source": "yard"})
    page = visit.open("tasks/gate")
    expect(page.locator(".said")).to_have_text("ring")
    held = []
    page.route("**/v1/sources/yard/image", lambda route: held.append(route), times=1)
    wait_until(lambda: page.evaluate("true") and held)
    on_screen, later = camera.read_bytes(), drawn("bars", 50)
    show(camera, later)
    service.request("GET", "/v1/sources/yard/image")
    visit.button("Teach ring").click()
    visit.told("Taught 1 picture")
    held[0].abort()
    taught = service.examples("gate")[-1]
    picture = service.request("GET", f"/v1/tasks/gate/examples/{taught['id']}/image").content
    shown, newer = (abs(pixels(picture) - pixels(one)).mean() for one in (on_screen, later))
    assert shown < newer / 4
    assert taught["origin"] == ("capture:gate" if still_kept else "http")


def test_a_triggered_watch_is_tried_and_shown_with_the_frame_that_it_judged(visit, service, camera):
    service.create("gate", lessons=lessons(3))
    show(camera, drawn("ring", 1, side=256))
    service.call("PUT", "/v1/watches/gate", json={"task": "gate", "source": "yard"})
    page = visit.open()
    visit.button("Look now, with gate").click()
    visit.told("sees “ring”")
    show(camera, drawn("bars", 1, side=100))
    page.reload()
    expect(page.locator(".covers .loaded")).to_have_js_property("naturalWidth", 256)


def test_a_watch_is_renamed_in_latin_letters_though_the_reply_is_lost(visit, service):
    service.create("gate")
    service.call("PUT", "/v1/watches/gate", json={"task": "gate", "source": "yard"})
    page = visit.open("tasks/gate/teach/gate")
    visit.button("Edit gate").click()
    visit.button("Rename").click()
    form = page.get_by_role("dialog", name="Rename gate")
    form.get_by_label("Name").fill("Ворота 1")
    page.keyboard.press("Enter")
    expect(form).to_contain_text("letters a to z")
    form.get_by_label("Name").fill("Entrée 1")
    with visit.losing_reply("POST", "**/rename"):
        page.keyboard.press("Enter")
        visit.told("Renamed the watch gate to entree-1.")
    expect(visit.button("watch entree-1")).to_have_attribute("aria-pressed", "true")
    assert [*regions(service)] == ["entree-1"]
