"""A task's Settings tab."""

import io
import re
import zipfile
from pathlib import Path

import onnx
from playwright.sync_api import expect

from models.recipe import Recipe
from tests.support.browser import PHONE, photo
from tests.support.page import stored
from tests.support.pictures import lessons
from tests.support.service import SMALL


def test_settings_change_a_task_and_a_backup_outlives_it(visit, service):
    service.create("shapes", lessons=lessons(3))
    before = stored(service, "shapes")
    page = visit.open("tasks/shapes/settings")
    page.get_by_role("slider").press("ArrowRight")
    visit.told("Changed the sensitivity to 0.55")
    page.get_by_text("Learner and its settings").click()
    expect(page.get_by_label("Hidden units")).to_have_value(str(SMALL["hidden"]))
    page.get_by_label("Input weights").select_option("rf")
    visit.button("Save and retrain").click()
    expect(page.locator("form .problem:not(:empty)")).to_contain_text("need pixels features")
    page.get_by_role("radio", name=re.compile("^Pixels")).check()
    page.get_by_label("Hidden units").fill("64")
    visit.button("Save and retrain").click()
    visit.told("Retrained shapes on 6 examples")
    task = service.task("shapes")
    assert task["sensitivity"] == 0.55
    assert task["recipe"].items() >= {("features", "pixels"), ("hidden", 64)}

    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    backup = io.BytesIO(download.value.path().read_bytes())
    with zipfile.ZipFile(backup, "a") as archive:
        archive.writestr(".padding", bytes(2**20 + 1))  # So that it goes in two pieces.
    visit.button("Delete task").click()
    visit.button("Delete").click()
    visit.told("Deleted shapes")
    assert service.call("GET", "/v1/tasks")["tasks"] == []
    visit.choose_files("Restore a backup", photo("bad.zip", b"Only words"))
    expect(page.locator(".toast.bad")).to_contain_text("zip")
    visit.choose_files("Restore a backup", photo("backup.zip", backup.getvalue()))
    visit.told("Added 6 examples to shapes")
    assert stored(service, "shapes") == before
    assert service.task("shapes")["recipe"] == task["recipe"]


def test_settings_explain_reset_and_show_only_what_is_saved(visit, service):
    service.create("shapes", SMALL | {"learner": "telm"})
    page = visit.open("tasks/shapes/settings")
    page.route("**/v1/tasks/shapes", lambda route: route.abort(), times=1)
    page.get_by_role("slider").press("ArrowRight")
    visit.told("does not answer")
    expect(page.get_by_role("slider")).to_have_value("0.5")

    folded = page.get_by_text("Learner and its settings")
    folded.click()
    expect(page.get_by_label("Learner")).to_have_accessible_description(re.compile("second layer"))
    page.get_by_label("Hidden units").fill("-1")
    folded.click()
    visit.button("Save and retrain").click()
    expect(page.get_by_label("Hidden units")).to_be_focused()
    visit.button("Reset to defaults").click()
    visit.button("Save and retrain").click()
    visit.told("Retrained")
    assert service.task("shapes")["recipe"] == Recipe().model_dump()
    page.reload()
    expect(page.get_by_role("radio", name=re.compile("the default"))).to_be_checked()


def test_a_task_is_saved_as_onnx_or_told_why_not(service, visiting):
    service.create("shapes", lessons=lessons(2)[:1])
    visit = visiting(service, **PHONE)
    page = visit.open()
    page.get_by_role("link", name="shapes").tap()
    visit.tab("Settings")
    visit.button("Save as ONNX").tap()
    visit.told("with one label")
    service.create("shapes", lessons=lessons(2))
    with page.expect_download() as download:
        visit.button("Save as ONNX").tap()
    assert download.value.suggested_filename == "shapes.onnx"
    assert [each.name for each in onnx.load(download.value.path()).graph.output] == ["scores"]


def test_a_task_of_the_first_release_is_retrained_only_once_that_is_confirmed(visit, service):
    archive = Path(__file__).parents[2] / "formats/1/archive.zip"
    service.call("POST", "/v1/import", data=archive.read_bytes())
    tasks = service.call("GET", "/v1/tasks")["tasks"]
    task = next(
        each["task"]
        for each in tasks
        if each["model"]["upgrade"] and each["recipe"]["features"] == "edges"
    )
    page = visit.open(f"tasks/{task}/settings")
    for name in "Save and retrain", "Retrain":
        visit.button(name).click()
        visit.button("Cancel").click()
        expect(visit.button(name)).not_to_have_attribute("aria-busy", "true")
        assert service.task(task)["model"]["upgrade"]
    visit.button("Retrain").click()
    visit.button("Retrain it").click()
    visit.told("Retrained")
    expect(page.get_by_text("this older task")).to_have_count(0)
