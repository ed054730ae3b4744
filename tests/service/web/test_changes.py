"""What the device remembers for the page, and the list of changes."""

from playwright.sync_api import expect

from tests.support.archives import zipped
from tests.support.browser import PHONE, photo
from tests.support.page import MARKUP, NOISE, add_labels, show, stored, write
from tests.support.pictures import drawn, lessons
from tests.support.waiting import wait_until


def listed(page):
    return page.locator(".changes li p:first-child")


def test_a_second_browser_has_the_region_labels_and_colours_and_undoes(
    visit, service, visiting, tmp_path
):
    service.create("gate")
    page = visit.open("tasks/gate")
    add_labels(page, "ring", MARKUP)
    expect(page.locator(".label")).to_have_count(2)
    visit.button("Use “yard”").click()
    expect(visit.button("Region")).to_be_visible()
    visit.drag((0.1, 0.1), (0.6, 0.8))
    visit.told("Set the region")
    region = service.task("gate")["region"]
    visit.button("Teach ring").click()
    visit.told("Taught 1 picture")
    page.reload()
    visit.tab("Examples")
    write(tmp_path, {"dots/1.jpg": drawn("dots"), "a.zip": zipped({"bars/1.jpg": drawn("bars")})})
    for name, words in ("dots", "Taught 1 picture as “dots”"), ("a.zip", "Added 1 example"):
        visit.drop(page.locator(".gallery"), tmp_path / name)
        visit.told(words)
    assert [found for *_, found in stored(service, "gate").values()] == [region] * 3

    phone = visiting(service, **PHONE)
    other = phone.open("tasks/gate")
    expect(other.locator(".label strong")).to_have_text(["ring", MARKUP, "bars", "dots"])
    colours = other.locator(".label").evaluate_all(
        "rows => rows.map((row) => row.style.getPropertyValue('--colour'))"
    )
    assert colours == [f"var(--label-{place})" for place in (0, 1, 3, 2)]
    phone.button("Use “yard”").tap()
    expect(phone.button("Clear region")).to_be_visible()
    phone.button("Recent changes").tap()
    expect(listed(other)).to_have_count(6)
    expect(listed(other).nth(4)).to_have_text(f"Added the label “{MARKUP}”.")

    def one_is_gone():
        expect(listed(other)).to_have_count(5)
        expect(other.locator(".settling")).to_have_count(0)

    phone.double_tap(phone.button("Undo").first, one_is_gone)
    assert service.task("gate")["labels"] == {"dots": 1, "ring": 1}


def test_ctrl_z_undoes_only_what_was_just_done_in_this_task(visit, service, tmp_path):
    for task in "other", "shapes":
        service.create(task)
    page = visit.open("tasks/shapes")
    write(tmp_path, {"ring/1.jpg": drawn("ring"), "a.zip": zipped({"bars/1.jpg": drawn("bars")})})
    write(tmp_path, {"set/dots/1.jpg": drawn("ring"), "set/cross/1.jpg": drawn("cross")})
    visit.drop(page.locator(".screen"), tmp_path / "ring")
    visit.told("Taught 1 picture")
    before = stored(service, "shapes")

    def undone(words):
        page.locator("#main").press("Control+z")
        visit.told(f"Undone: {words}")
        assert stored(service, "shapes") == before

    def opens_the_list(changes):
        page.locator("#main").press("Control+z")
        expect(page.get_by_role("dialog", name="Recent changes")).to_contain_text(changes)
        visit.button("Close").click()
        assert stored(service, "shapes") == before

    visit.drop(page.locator(".screen"), tmp_path / "a.zip")
    visit.told("Added 1 example")
    undone("Taught 1 picture as “bars”")
    visit.drop(page.locator(".label", has_text="ring"), tmp_path / "set")
    visit.button("Go by the folders").click()
    expect(page.get_by_role("dialog")).to_contain_text("Change the label of 1 known picture?")
    assert service.task("shapes")["labels"] == {"cross": 1, "ring": 1}
    visit.button("Change").click()
    visit.told("Relabelled 1 example as “dots”")
    undone("Taught 1 picture as “cross”. Relabelled")
    visit.drop(page.locator(".screen"), tmp_path / "ring")
    visit.told("had been taught already")
    opens_the_list("Taught 1 picture as “ring”")

    add_labels(page, "spare")
    visit.told("Added the label")
    visit.open("tasks/other")
    expect(page.get_by_role("heading", name="other")).to_be_visible()
    opens_the_list("There is nothing to undo")
    assert service.task("shapes")["added_labels"] == ["spare"]


def test_lost_replies_lose_no_undo_and_an_inexact_one_asks(visit, service):
    service.create("shapes", lessons=lessons(1))
    page = visit.open("tasks/shapes")
    before, teaching = stored(service, "shapes"), "**/v1/tasks/shapes/examples?*"
    visit.choose_files("Try a photo", photo("a.jpg", drawn("ring", 5)))
    with visit.losing_reply("POST", teaching):
        visit.button("Teach ring").click()
        visit.told("Taught 1 picture as “ring”")
    with visit.losing_reply("POST", "**/undo"):
        visit.button("Undo").click()
        visit.told("Undone")
    assert stored(service, "shapes") == before

    with visit.losing_reply("POST", teaching):
        files = [photo(f"{n}.jpg", drawn("ring", n)) for n in (6, 7)]
        visit.choose_files("Add pictures of ring", files)
        expect(page.locator("#toast p")).to_have_text("Taught 2 pictures as “ring”.")
    service.teach("shapes", drawn("ring", 7), "odd")
    visit.button("Undo").click()
    expect(page.get_by_role("dialog")).to_contain_text("1 example has been relabelled")
    assert service.task("shapes")["examples"] == 4
    visit.button("Undo the rest").click()
    visit.told("Undone in part")
    assert service.task("shapes")["labels"] == {"bars": 1, "odd": 1, "ring": 1}


def test_a_label_is_renamed_in_one_step(visit, service):
    service.create("lot")
    page = visit.open("tasks/lot")
    add_labels(page, "ocupied", "Empty")
    expect(page.locator(".label")).to_have_count(2)
    service.teach("lot", drawn("ring"), "ocupied")
    service.teach("lot", drawn("bars"), "Empty")

    def rename(old, new):
        page.get_by_title(f"Rename {old}").click()
        page.get_by_label("New name").fill(new)
        page.keyboard.press("Enter")

    for old, new in ("ocupied", "occupied"), ("Empty", "empty"):
        rename(old, new)
        visit.told(f"Renamed “{old}” to “{new}”")
    expect(page.locator(".label strong")).to_have_text(["occupied", "empty"])
    assert service.task("lot")["labels"] == {"empty": 1, "occupied": 1}
    rename("empty", "OCCUPIED")
    visit.button("Join").click()
    expect(page.locator(".label strong")).to_have_text(["occupied"])
    visit.button("Undo").click()
    expect(page.locator(".label strong")).to_have_text(["occupied", "empty"])


def test_a_double_tap_dismisses_one_frame_which_can_be_erased_at_once(visit, service, camera):
    service.create("gate", lessons=lessons(10))
    watch, queue = {"task": "gate", "source": "yard", "interval": 0.05}, "/v1/tasks/gate/review"
    service.call("PUT", "/v1/watches/gate", json=watch)
    for count, picture in enumerate([NOISE, drawn("dots")], 1):
        show(camera, picture)
        wait_until(lambda count=count: len(service.call("GET", queue)["frames"]) == count)
    service.call("PUT", "/v1/watches/gate", json=watch | {"interval": None})
    page = visit.open("tasks/gate/review")

    def one_is_left():
        expect(visit.button("Dismiss")).to_have_count(1)
        expect(page.locator(".settling")).to_have_count(0)

    visit.double_tap(visit.button("Dismiss").first, one_is_left)
    visit.button("Recent changes").click()
    expect(listed(page)).to_have_text(["Dismissed 1 frame."])
    visit.button("Erase its pictures now").click()
    visit.button("Erase").click()
    expect(page.get_by_text("There is nothing to undo")).to_be_visible()
    assert len(service.call("GET", queue)["frames"]) == 1


def test_titles_stay_as_typed_and_open_tasks_of_their_own(visit, service):
    for title in "车库 1", "Ворота 1", "车库", "车库 1":
        page = visit.open()
        page.get_by_placeholder("garage door").fill(title)
        page.keyboard.press("Enter")
        expect(page.locator("#header h1")).to_have_text(title)
    tasks = service.call("GET", "/v1/tasks")["tasks"]
    assert {status["task"]: status["title"] for status in tasks} == {
        "task-1": "车库 1",
        "task-1-2": "Ворота 1",
        "task": "车库",
    }
    visit.tab("Settings")
    page.get_by_label("Title").fill("Garage")
    visit.button("Save title").click()
    expect(page.locator("#header h1")).to_have_text("Garage")
