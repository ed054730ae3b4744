"""Signing in, and pages of other sites."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.pictures import drawn, lessons
from tests.support.service import Service

TOKEN, PREDICT_TOKEN = "main+token/0123456789", "predict-token-0123456789"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, extractors):
    folder = tmp_path_factory.mktemp("guarded")
    with Service(folder, token=TOKEN, predict_token=PREDICT_TOKEN) as running:
        yield running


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
    copy = visit.context.cookies()
    visit.button("Sign out").click()
    expect(visit.button("Sign in")).to_be_visible()
    assert visit.context.cookies() == []
    visit.context.add_cookies(copy)
    page.reload()
    expect(visit.button("Sign in")).to_be_visible()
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
