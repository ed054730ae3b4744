"""The Examples, Report and Review tabs."""

from playwright.sync_api import expect

from tests.support.page import NOISE, add_labels, show, stored
from tests.support.pictures import drawn, lessons
from tests.support.waiting import wait_until


def test_the_gallery_pages_changes_in_bulk_and_undoes(visit, service):
    service.create("shapes", lessons=lessons(25))
    service.teach("shapes", NOISE, "odd", id="a:b.c", group="día 1", region="0.1,0.2,0.7,1")
    before = stored(service, "shapes")
    page = visit.open("tasks/shapes/examples")
    boxes = page.get_by_role("checkbox")
    expect(boxes).to_have_count(48)
    boxes.nth(0).click()
    boxes.nth(2).click(modifiers=["Shift"])
    visit.button("Older").click()
    expect(boxes).to_have_count(3)
    boxes.first.focus()
    for key in "ArrowRight", "ArrowRight", "Space":
        page.keyboard.press(key)
    expect(page.get_by_text("4 selected")).to_be_visible()

    page.keyboard.press("Delete")
    visit.told("Forgot 4 examples")
    gone = before.keys() - stored(service, "shapes").keys()
    assert gone == {"a:b.c", "ring-24", "bars-24", "bars-0"}
    # The second page is no more.
    expect(boxes).to_have_count(47)
    visit.button("Undo").click()
    visit.told("Undone: Forgot 4 examples")
    assert stored(service, "shapes") == before
    assert service.request("GET", "/v1/tasks/shapes/examples/a:b.c/image").content == NOISE

    visit.button("ring 25").click()
    visit.button("Select all 25").click()
    visit.button("Relabel").click()
    add_labels(page, "circle")
    visit.told("Relabelled 25 examples as “circle”")
    assert service.task("shapes")["labels"] == {"bars": 25, "circle": 25, "odd": 1}
    page.keyboard.press("Control+z")
    visit.told("Undone: Relabelled 25 examples")
    assert stored(service, "shapes") == before


def test_the_report_shows_the_services_figures_and_fixes_a_suspect_in_one_tap(visit, service):
    service.create("shapes", lessons=lessons(1))
    page = visit.open("tasks/shapes/report")
    expect(page.get_by_role("heading", name="Too little data")).to_be_visible()
    visit.tab("Review")
    slip = "slip", "bars", drawn("ring", 40)
    service.create("shapes", lessons=[*lessons(9, first=1), slip])
    report = service.call("GET", "/v1/tasks/shapes/report")
    visit.tab("Report")
    expect(page.locator(".ring")).to_have_text(f"{report['accuracy']:.0%}")
    cells = [str(count) for row in report["confusion"].values() for count in row.values()]
    expect(page.locator(".matrix tbody td")).to_have_text(cells)
    expect(page.locator(".advice li").first).to_have_text(report["advice"][0])
    visit.button("Change to “ring”").first.click()
    visit.told("Relabelled 1 example")
    assert stored(service, "shapes")["slip"][0] == "ring"


def test_review_frames_are_taught_or_dismissed(visit, service, camera):
    service.create("gate", lessons=lessons(10))
    watch = {"task": "gate", "source": "yard", "interval": 0.05, "hold": 0}

    def queue():
        return service.call("GET", "/v1/tasks/gate/review")["frames"]

    show(camera, NOISE)
    service.call("PUT", "/v1/watches/gate", json=watch)
    wait_until(lambda: len(queue()) == 1)
    show(camera, drawn("dots"))
    wait_until(lambda: len(queue()) == 2)
    service.call("PUT", "/v1/watches/gate", json=watch | {"interval": None})
    newest, _ = queue()
    page = visit.open("tasks/gate/review")
    expect(page.locator(".tally")).to_have_text("2")
    visit.button("Dismiss").last.click()
    expect(page.locator(".tally")).to_have_text("1")
    visit.button("Other…").click()
    add_labels(page, "dots")
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    assert stored(service, "gate")[newest["id"]][0] == "dots"
    assert queue() == []


def test_a_double_tap_does_not_reach_the_next_card(visit, service):
    slips = [(f"slip-{n}", "bars", drawn("ring", 40 + n)) for n in range(3)]
    service.create("shapes", lessons=[*lessons(12), *slips])
    page = visit.open("tasks/shapes/report")
    cards = page.locator(".suspects li")
    expect(cards.nth(2)).to_be_visible()
    left = cards.count() - 1

    def first_is_gone():
        expect(cards).to_have_count(left)
        expect(page.locator(".settling")).to_have_count(0)

    visit.double_tap(visit.button("It is right").first, first_is_gone)
    # Nor a dialog that the first tap opened, which a tap beside it would close.
    visit.tab("Settings")
    visit.double_tap(visit.button("Delete task"), expect(page.get_by_role("dialog")).to_be_visible)
    visit.button("Cancel").click()
    visit.tab("Report")
    expect(cards).to_have_count(left)
