"""A device that is away, strained or not looked at."""

from playwright.sync_api import expect

from tests.support.boards import FakeBoard
from tests.support.browser import photo
from tests.support.network_cameras import HttpCamera
from tests.support.pictures import drawn, lessons
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until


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
            patch.setattr("models.kinds.label.kind.LabelKind.fit", exhaust)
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


def test_a_hidden_tab_asks_for_nothing(service, visiting):
    service.create("gate", lessons=lessons(1))
    visit = visiting(service)
    visit.page.clock.install()
    page = visit.open("tasks/gate")
    visit.button("Use “yard”").click()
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


def test_a_camera_that_hangs_and_a_broker_that_is_away(visiting, tmp_path, broker):
    with HttpCamera() as camera:
        camera.picture = drawn("ring", 50)
        sources = {"door": {"url": f"http://127.0.0.1:{camera.server_address[1]}/snapshot"}}
        with Service(tmp_path, sources=sources, mqtt=broker.url) as service:
            service.create("gate", lessons=lessons(2))
            watch = {"task": "gate", "source": "door", "interval": 0.5}
            service.call("PUT", "/v1/watches/gate", json=watch)
            visit = visiting(service)
            page = visit.open("tasks/gate")
            expect(page.locator(".topic code")).to_have_text(f"{ROOT}/watches/gate/state")
            expect(page.locator(".said")).to_have_text("ring")

            camera.stalled = True
            # These words come only while the service itself is still waiting.
            expect(page.locator(".answer")).to_contain_text("The camera has sent no new picture")
            expect(page.locator(".age")).to_contain_text("s old")
            expect(page.locator(".answer .badge, .label.best")).to_have_count(0)
            camera.stalled = False
            expect(page.locator(".said")).to_have_text("ring")

            visit.open()
            expect(page.locator(".covers .loaded")).to_be_visible()
            camera.stalled = True
            expect(page.locator(".covers .age")).to_contain_text("s old")
            expect(page.locator(".watches .state")).to_contain_text("s ago")
            camera.stalled = False

            expect(page.locator("#connection")).to_be_empty()
            broker.stop()
            wait_until(lambda: not service.call("GET", "/v1/mqtt")["connected"])
            visit.look_again()
            expect(page.locator("#connection")).to_contain_text("broker is not connected")
            expect(page.locator("#connection")).to_contain_text(str(broker.port))
            page.close()


def test_a_second_hang_is_noticed_as_soon_as_the_first(service, visiting):
    service.create("gate", lessons=lessons(1))
    visit = visiting(service)
    visit.page.clock.install()
    page = visit.open("tasks/gate")
    visit.button("Use “yard”").click()
    expect(page.locator(".said")).to_be_visible()
    held = []
    page.route("**/v1/sources/yard/image", lambda route: held.append(route))
    wait_until(lambda: page.evaluate("true") and held)
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 10)
    expect(page.locator(".answer")).to_contain_text("The camera has sent no new picture")
    with page.expect_response("**/predict*") as judged:
        held.pop().fallback()
    judged.value.finished()
    expect(page.locator(".said")).to_be_visible()
    wait_until(lambda: page.clock.run_for(100) or held)
    page.clock.run_for(2000)
    expect(page.locator(".said")).to_have_count(0)
