"""A flaw task on the page."""

from playwright.sync_api import expect

from tests.support.page import show
from tests.support.parts import part


def test_a_task_with_one_label_changes_to_flaws_and_shows_where_they_are(service, visit, camera):
    service.create("plates", lessons=[(f"p{seed}", "ok", part(seed)) for seed in range(10)])
    watch = {"task": "plates", "source": "yard", "interval": None}
    service.call("PUT", "/v1/watches/belt", json=watch)
    show(camera, part(100, "scratch"))
    page = visit.open("tasks/plates/teach")
    visit.button("Find flaws").click()
    visit.button("Change the task").click()
    expect(page.locator(".said")).to_have_text("flawed")
    expect(visit.button("Find flaws")).to_be_hidden()

    left, top, _, _ = service.predict("plates", part(100, "scratch"))["flaw"]["boxes"][0]
    frame, box = (page.locator(each).first.bounding_box() for each in (".frame", ".flaw"))
    assert abs((box["x"] - frame["x"]) / frame["width"] - left) < 0.04
    assert abs((box["y"] - frame["y"]) / frame["height"] - top) < 0.04
    opacities = page.locator(".heat canvas").evaluate(
        "(c) => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"
    )[3::4]
    assert opacities[0] == 0 < max(opacities)

    assert page.locator(".label .bar").first.bounding_box()["width"] > 100

    show(camera, part(0))
    expect(page.locator(".said")).to_have_text("good")
    expect(page.locator(".flaw")).to_have_count(0)
    visit.tab("Report")
    expect(page.get_by_role("heading", name="False alarms to expect")).to_be_visible()
