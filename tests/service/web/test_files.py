"""Folders, zips and uploads."""

from playwright.sync_api import expect

from tests.support.page import write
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
    expect(outcome).to_contain_text("(104)")
    visit.button("Close this list").click()

    visit.drop(page.locator(".screen"), tmp_path / "cross", tmp_path / "dots")
    visit.told("Taught 2 pictures")
    assert service.task("set")["labels"] == {"bars": 2, "ring": 3, "cross": 1, "dots": 1}
    visit.button("Undo").click()
    visit.told("Took back 2 pictures")
    visit.drop(page.locator(".label", has_text="bars"), tmp_path / "cross")
    visit.told("Taught 1 picture as “bars”")
    visit.choose_files("Add folders", tmp_path / "set" / "ring")
    visit.told("3 pictures had been taught already")
    assert service.task("set")["labels"] == {"bars": 3, "ring": 3}
