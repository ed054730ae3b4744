"""A number task on the page."""

import re

from playwright.sync_api import expect

from tests.support.browser import photo
from tests.support.instruments import TANK, dial, number_task, tank
from tests.support.page import show
from tests.support.waiting import wait_until


def test_a_new_gauge_is_given_its_scale_and_taught_by_typing(service, visit, camera):
    page = visit.open()
    page.get_by_label("A number", exact=True).check()
    page.get_by_label("Name your first task").fill("boiler")
    visit.button("Start").click()
    visit.button("Set the scale").click()
    page.get_by_label("What is read").select_option("gauge")
    for name, text in {"Lowest": "0", "Highest": "6", "Unit": "bar"}.items():
        page.get_by_label(name).fill(text)
    visit.button("Save").click()
    expect(page.get_by_text("Scale: 0 to 6 bar, 270° clockwise.")).to_be_visible()

    for bar in 0.5, 2.9:
        service.teach("boiler", dial(bar), str(bar))
    show(camera, dial(5.2))
    service.call("PUT", "/v1/watches/cellar", json={"task": "boiler", "source": "yard"})
    visit.look_again()
    expect(page.get_by_text("cellar").first).to_be_visible()
    visit.open("tasks/boiler/teach/cellar")
    expect(page.locator(".said")).to_be_visible()
    typed = page.get_by_label("It reads")
    for text, words in ("52", "off the scale"), ("1,000", "ambiguous"):
        typed.fill(text)
        typed.press("Enter")
        expect(page.get_by_role("alert").filter(has_text=words)).to_be_visible()
    typed.fill("5,2")
    visit.button("Teach").dblclick()
    expect(typed).to_have_value("")
    assert service.settled("boiler")["labels"] == {"0.5": 1, "2.9": 1, "5.2": 1}

    show(camera, dial(1.5))
    expect(page.locator(".said")).to_have_text(re.compile(r"^1\.[3-7]\d* bar$"))
    visit.button("Why?").click()
    expect(page.locator(".reasons li").first).to_contain_text("bar")


def test_a_csv_teaches_its_pictures_and_the_report_puts_a_slip_right(service, visit):
    number_task(service, "tank", TANK)
    rows = [f"{level}.png;{27 if level == 70 else level},0" for level in range(0, 101, 5)]
    listed = photo("levels.csv", "\r\n".join(["Foto;Wert", *rows, "lost.png;3"]).encode("utf-16"))
    files = [listed, *(photo(f"{level}.png", tank(level)) for level in range(0, 101, 5))]
    page = visit.open("tasks/tank/teach")
    visit.choose_files("Add pictures, or pictures and their CSV", files)
    expect(page.locator(".outcome")).to_contain_text("lost.png")
    assert service.settled("tank")["examples"] == 21

    visit.tab("Report")
    expect(page.locator(".scatter i")).to_have_count(21)
    page.get_by_role("button", name=re.compile("^Open this example of 27")).click()
    visit.button("Relabel").click()
    page.get_by_label("Value", exact=True).fill("70")
    visit.button("Use").click()
    expect(page.get_by_role("button", name=re.compile("^Open this example of 27"))).to_be_hidden()
    assert "70" in service.task("tank")["labels"]
    visit.tab("Examples")
    expect(page.locator(".grid li")).to_have_count(21)


def test_levels_that_were_not_taught_are_reviewed_by_typing(service, visit, camera):
    number_task(service, "tank", TANK, tank, range(0, 41, 5))
    watch = {"task": "tank", "source": "yard", "interval": 0.05, "hold": 0}

    def queue():
        return service.call("GET", "/v1/tasks/tank/review")["frames"]

    show(camera, tank(60))
    service.call("PUT", "/v1/watches/cellar", json=watch)
    wait_until(lambda: len(queue()) == 1)
    show(camera, tank(95))
    wait_until(lambda: len(queue()) == 2)
    service.call("PUT", "/v1/watches/cellar", json=watch | {"interval": None})
    newest, _ = queue()
    frame = f"/v1/tasks/tank/review/{newest['id']}"
    assert service.refusal("POST", f"{frame}?label=950") == (400, "bad_label")

    page = visit.open("tasks/tank/review")
    expect(page.locator(".tally")).to_have_text("2")
    visit.button("Dismiss").last.click()
    expect(page.locator(".tally")).to_have_text("1")
    visit.button("Type its value…").click()
    page.get_by_label("Value", exact=True).fill("95,0")
    visit.button("Use").click()
    expect(page.get_by_text("Nothing to review")).to_be_visible()
    (example,) = service.examples("tank", origin="review:cellar")
    assert (example["id"], example["label"]) == (newest["id"], "95")
    assert queue() == []
