"""The page's flows in Chromium. Every test also fails on a script error or an outside request."""

import io
import re
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.boards import FakeBoard
from tests.support.browser import PHONE, Visit, chromium, photo
from tests.support.pictures import drawn, encoded, lessons
from tests.support.service import SMALL, Service
from tests.support.waiting import wait_until

TOKEN, PREDICT_TOKEN = "main+token/0123456789", "predict-token-0123456789"
MARKUP = "<img src=x onerror=alert(1)>&amp;\"'`b`"
NOISE = encoded(Image.effect_noise((64, 64), 90).convert("RGB"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="module")
def camera(tmp_path_factory):
    """The one file in the folder of the source `yard`."""
    return tmp_path_factory.mktemp("yard") / "frame.jpg"


@pytest.fixture(scope="module")
def shared(tmp_path_factory, camera, extractors):
    sources = {"yard": {"url": f"folder:{camera.parent}"}}
    with Service(tmp_path_factory.mktemp("shared"), sources=sources) as running:
        yield running


@pytest.fixture
def service(shared, camera):
    show(camera, drawn("ring", 99, side=256))
    yield shared
    empty(shared)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, extractors):
    folder = tmp_path_factory.mktemp("guarded")
    with Service(folder, token=TOKEN, predict_token=PREDICT_TOKEN) as running:
        yield running


@pytest.fixture
def visiting(browser):
    visits = []

    def start(service, **options):
        visits.append(Visit(browser, service, **options))
        return visits[-1]

    yield start
    for visit in visits:
        visit.context.close()
        visit.check()


@pytest.fixture(scope="module")
def desktop(browser, shared):
    """Most tests share this tab, since loading one is most of a test's cost."""
    return Visit(browser, shared, viewport={"width": 1024, "height": 700})


@pytest.fixture
def visit(service, desktop):
    yield desktop
    page = desktop.open()
    empty(service)
    desktop.look_again()
    expect(page.get_by_label("Name your first task")).to_be_visible()
    page.evaluate("localStorage.clear()")
    page.locator(".toast, .outcome").evaluate_all("all => all.forEach((one) => one.remove())")
    # It must ask nothing of the service while another test's page does.
    desktop.set_hidden(True)
    desktop.check()


def empty(service):
    for kind, key in ("watches", "watch"), ("tasks", "task"):
        for entry in service.call("GET", f"/v1/{kind}")[kind]:
            service.call("DELETE", f"/v1/{kind}/{entry[key]}")


def show(camera, picture):
    draft = camera.with_name(".draft")
    draft.write_bytes(picture)
    draft.replace(camera)


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def add_labels(page, *labels):
    for label in labels:
        page.get_by_label("New label").fill(label)
        page.keyboard.press("Enter")


def stored(service, task):
    return {e["id"]: (e["label"], e["group"], e["region"]) for e in service.examples(task)}


def test_the_empty_page_leads_to_a_first_prediction(visit, service):
    page = visit.open()
    page.get_by_label("Name your first task").press_sequentially("Café Shapes\n")
    expect(page.get_by_label("New label")).to_be_focused()
    add_labels(page, "ring", "bars", "spare", "Unknown")
    expect(page.get_by_text("is reserved")).to_be_visible()
    add_labels(page, " RING ")
    expect(page.get_by_text("There is a label “ring” already")).to_be_visible()
    visit.button("Remove spare").click()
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


def test_each_hold_records_one_group_from_the_browsers_camera(visit, service):
    service.create("hand")
    page = visit.open("tasks/hand")
    add_labels(page, "one", "two")
    visit.button("Use this camera").click()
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
    expect(visit.button("This camera")).to_have_count(0)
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
    visit.choose_files("Take a photo", photo("c.jpg", b"Only words"))
    expect(page.locator(".answer")).to_contain_text("This is not a picture")
    visit.choose_files("Take a photo", photo("d.jpg", drawn("bars", 50)))
    visit.button("Teach bars").tap()
    visit.told("Taught 1 picture as “bars”")


def test_labels_stay_text_and_every_view_fits_a_phone(service, visiting):
    names = {"bars": MARKUP, "ring": "__proto__", "cross": "W" * 64, "dots": "7"}
    taught = [(name, names[label], data) for name, label, data in lessons(3, tuple(names))]
    service.create("t" * 64, lessons=taught)
    service.call("PUT", "/v1/watches/w", json={"task": "t" * 64, "source": "yard", "interval": 9})
    visit = visiting(service, **PHONE)
    page = visit.open()

    def check(shown):
        expect(page.get_by_text(shown).first).to_be_visible()
        assert page.locator("img[src=x]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        unnamed = r"- (button|link|textbox|checkbox|radio|slider|combobox)\s*(\[|:|$)"
        assert not re.search(unnamed, page.locator("body").aria_snapshot(), re.MULTILINE)

    check(MARKUP)
    page.get_by_role("link", name="t" * 64).tap()
    expect(page.locator(".label", has_text="__proto__")).to_contain_text("%")
    check(MARKUP)
    visit.button(f"Teach {MARKUP}").tap()
    visit.told(MARKUP)
    visit.tab("Examples")
    visit.button(f"{MARKUP} 4").tap()
    expect(page.locator(".grid bdi")).to_have_text([MARKUP] * 4)
    check(MARKUP)
    visit.tab("Report")
    expect(page.get_by_role("rowheader", name=MARKUP)).to_be_visible()
    check(f"more of “{MARKUP}”")
    visit.tab("Settings")
    check("Save and retrain")
    visit.open("device")
    check("Temperature")


def test_a_region_is_drawn_by_mouse_or_keys_and_becomes_a_watch(visit, service):
    service.create("gate", lessons=lessons(2))
    page = visit.open("tasks/gate")
    visit.button("Use yard").click()
    expect(visit.button("Region")).to_be_visible()

    def drag(start, end):
        box = page.locator(".frame").bounding_box()
        for (x, y), act in (start, page.mouse.down), (end, page.mouse.up):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
            act()

    def saved():
        visit.button("Save watch").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        return service.call("GET", "/v1/watches/gate")

    drag((0.7, 0.6), (0.2, 0.1))
    drag((0.7, 0.6), (0.8, 0.7))
    drag((0.5, 0.4), (0.4, 0.5))
    drawn_region = pytest.approx([0.1, 0.2, 0.7, 0.8], abs=0.01)
    visit.button("Teach ring").click()
    visit.told("Taught 1 picture")
    assert service.examples("gate")[-1]["region"] == drawn_region

    visit.button("Watch this").click()
    page.get_by_text("Learn from another sensor").click()
    page.get_by_label("MQTT topic").fill("door/contact")
    page.get_by_label("Payloads and their labels").fill("on = ring\noff")
    visit.button("Save watch").click()
    expect(page.get_by_role("dialog")).to_contain_text("Write “off” as payload = label")
    page.get_by_label("Payloads and their labels").fill("on = ring\noff=bars")
    first = saved()
    assert (first["source"], first["interval"], first["region"]) == ("yard", 2, drawn_region)
    assert first["follow"]["labels"] == {"on": "ring", "off": "bars"}

    expect(visit.button("Edit watch")).to_be_visible()
    for name in "Clear region", "Region":
        visit.button(name).press("Enter")
    for key in "ArrowLeft", "Shift+ArrowDown":
        page.keyboard.press(key)
    visit.button("Save region").press("Enter")
    page.get_by_label("Look every").fill("")
    second = saved()
    assert (second["region"], second["interval"]) == ([0.23, 0.25, 0.73, 0.77], None)
    assert second["follow"] == first["follow"]

    visit.button("Edit gate").click()
    visit.button("Delete watch").click()
    visit.told("Deleted the watch gate")
    assert service.call("GET", "/v1/watches")["watches"] == []
    visit.button("Undo").click()
    visit.told("Restored the watch")
    assert service.call("GET", "/v1/watches/gate")["region"] == second["region"]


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
    visit.told("Restored 4 examples")
    assert stored(service, "shapes") == before
    assert service.request("GET", "/v1/tasks/shapes/examples/a:b.c/image").content == NOISE

    visit.button("ring 25").click()
    visit.button("Select all 25").click()
    visit.button("Relabel").click()
    add_labels(page, "circle")
    visit.told("Relabelled 25 examples as “circle”")
    assert service.task("shapes")["labels"] == {"bars": 25, "circle": 25, "odd": 1}
    page.keyboard.press("Control+z")
    visit.told("Changed 25 examples back")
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


def test_settings_change_a_task_and_a_backup_outlives_it(visit, service):
    service.create("shapes", lessons=lessons(3))
    before = stored(service, "shapes")
    page = visit.open("tasks/shapes/settings")
    page.get_by_role("slider").press("ArrowRight")
    visit.told("Sensitivity is now 0.55")
    page.get_by_text("Learner and its settings").click()
    expect(page.get_by_label("Hidden units")).to_have_value(str(SMALL["hidden"]))
    page.get_by_label("Input weights").select_option("rf")
    visit.button("Save and retrain").click()
    expect(page.locator("form .problem")).to_contain_text("need pixels features")
    page.get_by_role("radio", name=re.compile("^pixels")).check()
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


def test_trouble_is_shown_and_the_page_outlasts_a_restart(visiting, tmp_path, monkeypatch):
    board = FakeBoard(tmp_path)
    settings = {"cache": tmp_path / "no-weights", "download_weights": False}
    with Service(tmp_path, parts={"telemetry": board.sensors()}, **settings) as service:
        service.create("shapes", {"hidden": 64}, lessons(2))
        visit = visiting(service)
        page = visit.open("tasks/shapes")
        notes = service.task("shapes")["model"]["notes"]
        expect(page.locator(".notice.warn").first).to_have_text(notes[0].replace("`", ""))

        def exhaust(*_):
            raise MemoryError

        with monkeypatch.context() as patch:
            patch.setattr("service.tasks.training.fit_model", exhaust)
            assert service.refusal("POST", "/v1/tasks/shapes/retrain") == (409, "refit_failed")
        visit.look_again()
        expect(page.locator(".notice.bad")).to_contain_text("not enough memory")
        visit.button("Retrain").click()
        expect(page.locator(".notice.bad")).to_have_count(0)

        service.stop()
        visit.choose_files("Add pictures of ring", photo("a.jpg", drawn("ring", 30)))
        expect(page.locator("#connection")).to_contain_text("does not answer")
        expect(page.locator(".job")).to_contain_text("waiting for the device")
        service.start()
        visit.told("Taught 1 picture")
        expect(page.locator("#connection")).to_be_empty()

        board.become("pi4-hot")
        page.get_by_role("link", name="Device").click()
        expect(page.get_by_role("link", name="Too hot")).to_be_visible()
        expect(page.locator(".gauge", has_text="Temperature")).to_contain_text("84.7 °C")
        throttling = page.locator(".facts div", has_text="Throttling now").locator("dd")
        expect(throttling).to_have_text("clock capped, throttled")
        board.refuse()
        expect(throttling).to_have_text("absent")
        expect(page.locator(".facts div", has_text="Core voltage")).to_contain_text("absent")
        visit.page.close()


def test_drift_and_an_offline_source_are_shown(visit, service, camera, monkeypatch):
    monkeypatch.setattr("service.watches.drift.LASTING", 0.1)
    service.create("gate", lessons=lessons(10))
    show(camera, NOISE)
    watch = {"task": "gate", "source": "yard", "interval": 0.05, "hold": 0}
    service.call("PUT", "/v1/watches/gate", json=watch)
    wait_until(lambda: service.call("GET", "/v1/watches/gate")["drift"])
    page = visit.open("tasks/gate")
    expect(page.locator(".notice.warn")).to_contain_text("The view of gate has changed")
    expect(page.locator(".watches .badge")).to_have_text(["Unknown", "View changed"])
    camera.unlink()
    expect(page.locator(".cover")).to_contain_text("has no pictures")
    expect(page.locator(".answer")).to_contain_text("No answer")


def test_a_hidden_tab_asks_for_nothing(service, visiting):
    service.create("gate", lessons=lessons(1))
    visit = visiting(service)
    visit.page.clock.install()
    page = visit.open("tasks/gate")
    visit.button("Use yard").click()
    expect(page.locator(".answer .badge")).to_be_visible()
    # Counted in the page, where no request is ever still on its way to us.
    page.evaluate(
        """() => {
            const real = fetch;
            window.asked = 0;
            window.fetch = (...given) => (asked++, real(...given));
        }"""
    )

    def asked_in_ten_minutes():
        page.evaluate("asked = 0")
        page.clock.fast_forward("10:00")
        return page.evaluate("asked")

    wait_until(asked_in_ten_minutes)
    visit.set_hidden(True)
    wait_until(lambda: not asked_in_ten_minutes())
    for _ in range(3):
        # A round trip, by which any answer that was under way has had its chance to ask again.
        service.task("gate")
        assert asked_in_ten_minutes() == 0
    visit.set_hidden(False)
    wait_until(lambda: page.evaluate("asked"))


def test_signing_in_and_out(guarded, visiting):
    visit = visiting(guarded)
    page = visit.open("device")
    for token, problem in ("guess", "not this device's token"), (PREDICT_TOKEN, "only predict"):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text(problem)
    page.get_by_label("Token").fill(TOKEN)
    page.keyboard.press("Enter")
    expect(visit.button("Sign out")).to_be_visible()
    assert page.evaluate("document.cookie") == ""
    visit.button("Sign out").click()
    expect(visit.button("Sign in")).to_be_visible()
    assert visit.context.cookies() == []
    page.goto("about:blank")

    # The installer's address, to a browser that is not signed in and then to one that is.
    for spelling in quote(TOKEN, safe=""), TOKEN:
        page.goto(f"{guarded.url}/#token={spelling}")
        expect(page.get_by_role("link", name="Device")).to_be_visible()
        expect(page).to_have_url(f"{guarded.url}/")
    visit.context.clear_cookies()
    expect(visit.button("Sign in")).to_be_visible()


@pytest.fixture
def other_port():
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<!doctype html><body>")

    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server.server_port
        server.shutdown()


_REACH = """async ([url, picture]) => {
    const sent = {credentials: "include"};
    const teaching = {...sent, method: "POST", mode: "no-cors", body: new Uint8Array(picture)};
    await fetch(`${url}/v1/tasks/private/examples?label=planted`, teaching).catch(() => {});
    const read = await fetch(`${url}/v1/tasks`, sent).then((reply) => reply.ok, () => false);
    const image = new Image();
    image.src = `${url}/v1/tasks/private/examples/ring-0/image`;
    return {read, saw: await image.decode().then(() => true, () => false)};
}"""


@pytest.mark.parametrize("kind", ["service", "guarded"])
def test_another_sites_page_can_neither_teach_nor_read(kind, request, browser, other_port):
    service = request.getfixturevalue(kind)
    service.create("private", lessons=lessons(1))
    given = [service.url, list(drawn("dots"))]
    with browser.new_context() as context:
        context.request.post(f"{service.url}/v1/session", data={"token": TOKEN})
        page = context.new_page()
        # The first is the same site to a cookie, which knows no ports.
        for host in "127.0.0.1", "localhost":
            page.goto(f"http://{host}:{other_port}/")
            assert page.evaluate(_REACH, given) == {"read": False, "saw": False}
        assert "planted" not in service.task("private")["labels"]
        # From the service's own page the very same script succeeds.
        page.route("**/web/**", lambda route: route.abort())
        page.goto(service.url)
        assert page.evaluate(_REACH, given) == {"read": True, "saw": True}
        assert "planted" in service.task("private")["labels"]
