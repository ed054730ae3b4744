"""The first page and the Teach tab."""

import re
from collections import Counter

from playwright.sync_api import expect

from tests.support.browser import PHONE, photo
from tests.support.page import NOISE, add_labels, stored
from tests.support.pictures import drawn, lessons
from tests.support.waiting import wait_until


def test_the_empty_page_leads_to_a_first_prediction(visit, service):
    page = visit.open()
    page.get_by_label("Name your first task").press_sequentially("Café Shapes\n")
    expect(page.get_by_label("New label")).to_be_focused()
    add_labels(page, "ring", "bars", "spare", "Unknown")
    expect(page.get_by_text("is reserved")).to_be_visible()
    add_labels(page, " RING ")
    expect(page.get_by_text("There is a label “ring” already")).to_be_visible()
    visit.button("Remove spare").click()
    visit.told("Removed the label")
    for tab in "Examples", "Teach":
        visit.tab(tab)
    expect(page.locator(".label strong")).to_have_text(["ring", "bars"])

    for shape in "ring", "bars":
        files = [photo(f"{seed}.jpg", drawn(shape, seed)) for seed in range(2)]
        visit.choose_files(f"Teach {shape}", files)
        visit.told(f"Taught 2 pictures as “{shape}”")
    visit.choose_files("Try a photo", photo("new.jpg", drawn("bars", 1)))
    expect(page.locator(".said")).to_have_text("bars")
    expect(page.locator(".label.best")).to_contain_text(re.compile(r"bars\d+%"))
    assert service.task("cafe-shapes")["labels"] == {"bars": 2, "ring": 2}


def test_each_hold_records_one_group_from_the_browsers_camera(visit, service):
    service.create("hand")
    page = visit.open("tasks/hand")
    add_labels(page, "one", "two")
    visit.button("Use the webcam").click()
    expect(visit.button("Pause")).to_be_visible()
    recording = page.locator(".recording", has_text=re.compile(r"[2-9]|\d\d"))

    visit.button("Teach one").hover()
    page.mouse.down()
    expect(recording).to_be_visible()
    page.mouse.up()
    visit.told("as “one”")
    visit.button("Pause").click()
    visit.button("Resume").click()
    visit.button("Teach two").focus()
    page.keyboard.down("Space")
    expect(recording).to_be_visible()
    page.keyboard.up("Space")
    visit.told("as “two”")
    bursts = Counter((label, group) for label, group, _ in stored(service, "hand").values())
    assert sorted(label for label, _ in bursts) == ["one", "two"]
    assert len({group for _, group in bursts} - {None}) == 2
    assert min(bursts.values()) >= 2
    expect(page.locator(".answer .badge")).to_be_visible()

    track = page.evaluate_handle("document.querySelector('video').srcObject.getTracks()[0]")
    visit.tab("Examples")
    wait_until(lambda: track.evaluate("track => track.readyState") == "ended")


def test_a_phone_on_plain_http_takes_photos_and_sees_each_verdict(service, visiting):
    service.create("shapes", lessons=lessons(12))
    visit = visiting(service, **PHONE)
    visit.context.add_init_script("delete Navigator.prototype.mediaDevices")
    page = visit.open("tasks/shapes")
    with page.expect_file_chooser() as chooser:
        visit.button("Take a photo").tap()
    expect(visit.button("This phone")).to_have_count(0)
    assert chooser.value.element.get_attribute("capture") == "environment"
    chooser.value.set_files(photo("a.jpg", drawn("ring", 3)))
    expect(page.locator(".answer .row")).to_have_text("ringSure")

    visit.button("Why?").tap()
    reasons = service.predict("shapes", drawn("ring", 3), explain=True)["explanation"]
    expect(page.locator(".reasons img")).to_have_count(len(reasons))
    page.locator(".reasons button").first.tap()
    expect(page.get_by_role("dialog", name="Example")).to_contain_text(reasons[0]["id"])
    visit.button("Close").tap()

    visit.choose_files("Take a photo", photo("b.jpg", NOISE))
    expect(page.locator(".answer .row")).to_have_text("Something newUnknown")
    visit.button("Why?").click()
    expect(page.get_by_role("dialog", name="Why Unknown?")).to_contain_text("unlike every example")
    visit.button("Close").click()
    visit.choose_files("Take a photo", photo("cut.jpg", NOISE[:900]))
    expect(page.locator(".answer")).to_contain_text("This picture is cut short. Copy or save")
    visit.choose_files("Take a photo", photo("c.jpg", b"Only words"))
    expect(page.locator(".answer")).to_contain_text("This is not a picture")
    visit.choose_files("Take a photo", photo("d.jpg", drawn("bars", 50)))
    visit.button("Teach bars").tap()
    visit.told("Taught 1 picture as “bars”")
