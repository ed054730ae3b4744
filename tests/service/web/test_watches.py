"""Regions, and the watches that are made of them."""

import pytest
from playwright.sync_api import expect

from tests.support.page import NOISE, show
from tests.support.pictures import lessons
from tests.support.waiting import wait_until


def test_a_region_is_drawn_by_mouse_or_keys_and_becomes_a_watch(visit, service):
    service.create("gate", lessons=lessons(2))
    page = visit.open("tasks/gate")
    visit.button("Use yard").click()
    expect(visit.button("Region")).to_be_visible()

    def drag(start, end):
        box = page.locator(".frame").bounding_box()
        for (x, y), act in (start, page.mouse.down), (end, page.mouse.up):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
            act()

    def saved():
        visit.button("Save watch").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        return service.call("GET", "/v1/watches/gate")

    drag((0.7, 0.6), (0.2, 0.1))
    drag((0.7, 0.6), (0.8, 0.7))
    drag((0.5, 0.4), (0.4, 0.5))
    drawn_region = pytest.approx([0.1, 0.2, 0.7, 0.8], abs=0.01)
    visit.button("Teach ring").click()
    visit.told("Taught 1 picture")
    assert service.examples("gate")[-1]["region"] == drawn_region

    visit.button("Watch this").click()
    page.get_by_text("Learn from another sensor").click()
    page.get_by_label("MQTT topic").fill("door/contact")
    page.get_by_label("Payloads and their labels").fill("on = ring\noff")
    visit.button("Save watch").click()
    expect(page.get_by_role("dialog")).to_contain_text("Write “off” as payload = label")
    page.get_by_label("Payloads and their labels").fill("on = ring\noff=bars")
    first = saved()
    assert (first["source"], first["interval"], first["region"]) == ("yard", 2, drawn_region)
    assert first["follow"]["labels"] == {"on": "ring", "off": "bars"}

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

    visit.button("Edit gate").click()
    visit.button("Delete watch").click()
    visit.told("Deleted the watch gate")
    assert service.call("GET", "/v1/watches")["watches"] == []
    visit.button("Undo").click()
    visit.told("Restored the watch")
    assert service.call("GET", "/v1/watches/gate")["region"] == second["region"]


def test_drift_and_an_offline_source_are_shown(visit, service, camera, monkeypatch):
    monkeypatch.setattr("service.watches.drift.LASTING", 0.1)
    service.create("gate", lessons=lessons(10))
    show(camera, NOISE)
    watch = {"task": "gate", "source": "yard", "interval": 0.05, "hold": 0}
    service.call("PUT", "/v1/watches/gate", json=watch)
    wait_until(lambda: service.call("GET", "/v1/watches/gate")["drift"])
    page = visit.open("tasks/gate")
    expect(page.locator(".notice.warn")).to_contain_text("The view of gate has changed")
    expect(page.locator(".watches .badge")).to_have_text(["Unknown", "View changed"])
    camera.unlink()
    expect(page.locator(".cover")).to_contain_text("has no pictures")
    expect(page.locator(".answer")).to_contain_text("No answer")
