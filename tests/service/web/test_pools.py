"""Pools and the list of devices, on a phone."""

from playwright.sync_api import expect

from tests.support.browser import photo
from tests.support.pictures import drawn, lessons
from tests.support.pools import device, join, reaches


def test_a_pool_is_joined_judged_and_left(tmp_path, broker, visiting):
    with (
        device(tmp_path, broker, "hall") as hall,
        device(tmp_path, broker, "shed") as shed,
    ):
        join(hall, lessons(1, first=9), pool=None)
        join(shed, [*lessons(5), ("slip", "ring", drawn("bars", 20))])
        visit = visiting(hall, viewport={"width": 390, "height": 800})
        page = visit.open("tasks/door/settings")
        page.get_by_label("Pool name").fill(" Doors")
        visit.button("Join pool").dblclick()
        expect(page.get_by_role("region", name="Pool")).to_contain_text("11 examples")
        expect(page.get_by_text("Joined the pool doors.")).to_be_visible()

        visit.tab("Examples")
        expect(page.get_by_text("also learns from 11 examples")).to_be_visible()
        expect(visit.button("Select all 2")).to_be_visible()
        visit.tab("Report")
        expect(page.locator(".suspects")).to_contain_text("Only shed can change")
        visit.tab("Teach")
        visit.choose_files("Try a photo", photo("a.jpg", drawn("ring", 2)))
        visit.button("Why?").click()
        expect(page.locator(".reasons")).to_contain_text("On shed")

        visit.open("tasks/door/settings")
        visit.button("Shut out shed").click()
        expect(page.get_by_text("Shut out shed.")).to_be_visible()
        reaches(hall, bars=1, ring=1)
        visit.button("Let in shed").click()
        reaches(hall, bars=6, ring=7)
        shed.stop()
        visit.open("device")
        expect(page.get_by_role("link", name="shed")).to_have_attribute("href", shed.url)
        visit.button("Drop shed").click()
        page.get_by_role("dialog").get_by_role("button", name="Drop").click()
        reaches(hall, bars=1, ring=1)
        expect(visit.button("Drop shed")).to_be_hidden()

        visit.open("tasks/door/settings")
        visit.button("Leave pool").click()
        page.get_by_role("dialog").get_by_role("button", name="Leave").click()
        expect(visit.button("Join pool")).to_be_visible()
        visit.set_hidden(True)
