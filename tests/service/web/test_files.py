"""Folders, zips and uploads."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.support.archives import zipped
from tests.support.browser import photo
from tests.support.page import stored, write
from tests.support.pictures import drawn, lessons


def test_dropped_folders_give_labels_and_every_file_is_accounted_for(visit, service, tmp_path):
    # More than the hundred entries that a browser lists at a time.
    files = {f"set/ring/{n}.txt": b"notes" for n in range(101)}
    files |= {f"set/{label}/{name}.JPG": data for name, label, data in lessons(2)}
    files |= {"set/ring/night/deep.jpg": drawn("ring", 7), "set/cover.jpg": drawn("dots")}
    files |= {"set/ring/._ring-0.JPG": b"fork", "set/@eaDir/thumb.jpg": drawn("dots")}
    files |= {"set/bars/cut.jpg": drawn("bars", 9)[:400], "set/unknown/a.jpg": drawn("dots")}
    write(tmp_path, files | {"cross/a.jpg": drawn("cross"), "dots/a.jpg": drawn("dots")})
    service.create("set")
    page = visit.open()
    visit.drop(page.locator(".home"), tmp_path / "set")
    visit.told("Taught 5 pictures under 2 labels")
    outcome = page.locator(".outcome")
    expect(outcome.locator("details[open] strong")).to_have_text(
        ["set/bars/cut.jpg", "set/unknown/a.jpg"]
    )
    expect(outcome).to_contain_text("is reserved")
    expect(outcome.locator("summary")).to_contain_text(["(2)", "testing (1)", "pictures (103)"])
    visit.button("Close this list").click()

    visit.drop(page.locator(".screen"), tmp_path / "cross", tmp_path / "dots")
    visit.told("Taught 2 pictures")
    assert service.task("set")["labels"] == {"bars": 2, "ring": 3, "cross": 1, "dots": 1}
    visit.button("Undo").click()
    visit.told("Undone: Taught 2 pictures")
    visit.drop(page.locator(".label", has_text="bars"), tmp_path / "cross")
    visit.told("Taught 1 picture as “bars”")
    visit.choose_files("Add folders", tmp_path / "set" / "ring")
    visit.told("3 pictures had been taught already")
    assert service.task("set")["labels"] == {"bars": 3, "ring": 3}


SPLIT = [f"{part}/{label}/{n}.jpg" for part in ("train", "test") for label in "ab" for n in "12"]
NIGHTS = [f"{inner}{n}.jpg" for inner, many in (("", 3), ("night/", 4)) for n in range(many)]


@pytest.mark.parametrize(
    ("name", "paths", "labels"), [("lot", SPLIT, {"a": 2, "b": 2}), ("empty", NIGHTS, {"empty": 7})]
)
def test_the_page_a_zip_and_the_command_line_read_folders_one_way(
    visit, service, tmp_path, name, paths, labels
):
    write(tmp_path / name, {path: drawn("ring", seed) for seed, path in enumerate(paths)})
    archive = shutil.make_archive(tmp_path / "photos", "zip", tmp_path, name)
    for task in "dropped", "zipped", "typed":
        service.create(task)
    for task, dropped, words in (
        ("dropped", tmp_path / name, "Taught"),
        ("zipped", archive, "Added"),
    ):
        page = visit.open(f"tasks/{task}")
        visit.drop(page.locator(".screen"), dropped)
        visit.told(f"{words} {sum(labels.values())} ")
    assert service.device("teach", "typed", tmp_path / name).returncode == 0
    assert service.task("typed")["labels"] == labels
    assert stored(service, "dropped") == stored(service, "zipped") == stored(service, "typed")


def test_several_zips_and_label_folders_on_a_label(visit, service, tmp_path):
    zips = {f"{shape}.zip": zipped({f"{shape}/1.jpg": drawn(shape)}) for shape in ("ring", "bars")}
    write(tmp_path, zips | {"bad.zip": b"Only words"})
    write(tmp_path / "set", {f"{shape}/1.jpg": drawn(shape) for shape in ("ring", "bars", "dots")})
    service.create("shapes")
    page = visit.open("tasks/shapes")
    visit.drop(page.locator(".screen"), *sorted(tmp_path.glob("*.zip")))
    visit.told("Added 2 examples to shapes")
    expect(page.locator(".outcome li strong")).to_have_text("bad.zip")
    visit.drop(page.locator(".label", has_text="bars"), tmp_path / "set")
    visit.button("Go by the folders").click()
    visit.told("Taught 1 picture")
    assert service.task("shapes")["labels"] == {"bars": 1, "dots": 1, "ring": 1}


def test_a_full_backup_restores_one_task_over_changed_labels(visit, service):
    for task in "other", "shapes":
        service.create(task, lessons=lessons(1))
    before = stored(service, "shapes")
    backup = photo("all.zip", service.request("GET", "/v1/export").content)
    service.call("PATCH", "/v1/tasks/shapes/examples/ring-0", json={"label": "bars"})
    page = visit.open("tasks/shapes/settings")
    with visit.losing_reply("POST", "**/v1/imports/*/start"):
        visit.choose_files("Add from a zip", backup)
        page.get_by_role("dialog").get_by_role("button", name="shapes").click()
    visit.told("1 example had been taught already. 1 example kept another label.")
    visit.button("Use the archive's labels").click()
    visit.told("Changed the label of 1 example")
    assert stored(service, "shapes") == before


def test_stop_ends_a_hung_upload_and_says_what_is_left(visit, service):
    service.create("shapes", lessons=lessons(1))
    page = visit.open("tasks/shapes")
    asked, teaching = [], "**/v1/tasks/shapes/examples?*"

    def hang_the_second(route):
        asked.append(route)
        if len(asked) == 1:
            route.fallback()

    page.route(teaching, hang_the_second)
    visit.choose_files(
        "Add pictures of ring", [photo(f"{n}.jpg", drawn("ring", n)) for n in (1, 2, 3)]
    )
    expect(page.locator(".job")).to_contain_text("1 of 3")
    visit.button("Stop").click()
    visit.told("Taught 1 picture")
    expect(page.locator(".outcome li")).to_have_text(["2.jpg", "3.jpg"])
    page.unroute(teaching)
    with visit.losing_reply("POST", teaching):
        visit.button("Teach the rest").click()
        expect(page.locator(".label", has_text="ring")).to_contain_text("4 examples")
    expect(page.locator(".job, .outcome")).to_have_count(0)
