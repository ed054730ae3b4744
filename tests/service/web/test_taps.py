"""A second tap must not reach what the first uncovered."""

import time

from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.page import NOISE, show
from tests.support.pictures import drawn, lessons
from tests.support.waiting import wait_until


def double_touch(visit, target, then):
    """The events carry their own times, so that the two are a double tap however slow the page."""
    target.tap(trial=True)
    box, began = target.bounding_box(), time.time()
    at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    tools = visit.context.new_cdp_session(visit.page)
    for delay in 0, 0.35:
        for step, points, later in ("touchStart", [at], 0), ("touchEnd", [], 0.05):
            event = {"type": step, "touchPoints": points, "timestamp": began + delay + later}
            tools.send("Input.dispatchTouchEvent", event)
        then()


def test_a_finger_dismisses_one_frame(service, visiting, camera):
    service.create("gate", lessons=lessons(10))
    watch = {"task": "gate", "source": "yard", "interval": 0.05, "hold": 0}

    def queued():
        return len(service.call("GET", "/v1/tasks/gate/review")["frames"])

    show(camera, NOISE)
    service.call("PUT", "/v1/watches/gate", json=watch)
    wait_until(lambda: queued() == 1)
    show(camera, drawn("dots"))
    wait_until(lambda: queued() == 2)
    service.call("PUT", "/v1/watches/gate", json=watch | {"interval": None})
    visit = visiting(service, **PHONE)
    page = visit.open("tasks/gate/review")

    def one_is_left():
        expect(visit.button("Dismiss")).to_have_count(1)
        expect(page.locator(".settling")).to_have_count(0)

    double_touch(visit, visit.button("Dismiss").first, one_is_left)
    page.reload()
    one_is_left()
    assert queued() == 1


def test_a_double_click_changes_one_suspect(visit, service):
    slips = [(f"slip-{n}", "bars", drawn("ring", 40 + n)) for n in range(3)]
    service.create("shapes", lessons=[*lessons(12), *slips])
    page = visit.open("tasks/shapes/report")
    changes = visit.button("Change to “ring”")
    expect(changes).to_have_count(3)

    def two_are_left():
        expect(changes).to_have_count(2)
        expect(page.locator(".settling")).to_have_count(0)

    visit.double_tap(changes.first, two_are_left)
    page.reload()
    two_are_left()
    assert service.task("shapes")["labels"] == {"bars": 14, "ring": 13}
