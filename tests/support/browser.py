"""The web page in Chromium, driven as a person would."""

import shutil
from contextlib import contextmanager

import numpy as np
from playwright.sync_api import expect, sync_playwright

# Generous, as the machine may be loaded. Nothing waits this long unless it fails.
TIMEOUT_MS = 40_000
PHONE = {"viewport": {"width": 360, "height": 700}, "is_mobile": True, "has_touch": True}
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    # The browser's own pages, which it would otherwise load for every new context.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    assert path, "These tests need `chromium` on PATH; `make install` gets it."
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_FLAGS)
        yield browser
        browser.close()


class Visit:
    """One tab with cookies and storage of its own. It notes every request and script error."""

    def __init__(self, browser, service, **options):
        self.service, self.has_touch = service, options.get("has_touch", False)
        self.context = browser.new_context(reduced_motion="reduce", **options)
        self.context.set_default_timeout(TIMEOUT_MS)
        self.page = self.context.new_page()
        self.requests, self.faults = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("pageerror", lambda error: self.faults.append(error.stack))
        self.page.on("console", self._note)

    def open(self, place=""):
        self.page.goto(f"{self.service.url}/#/{place}")
        self.look_again()
        return self.page

    def check(self):
        """Since the last check, no script has failed and nothing was asked of anyone else."""
        own = f"{self.service.url}/", f"blob:{self.service.url}/"
        found = self.faults + [url for url in self.requests if not url.startswith(own)]
        self.requests, self.faults = [], []
        assert not found, found

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def tab(self, name):
        self.page.get_by_role("navigation", name="This task").get_by_role("link", name=name).click()

    def told(self, text):
        expect(self.page.locator("#toast")).to_contain_text(text)

    def choose_files(self, button, files):
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(files)

    def drop(self, target, *paths):
        """Drag files and folders from the desktop, which Playwright has no verb for."""
        target.hover(trial=True)
        box = target.bounding_box()
        data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2, "data": data}
        tools = self.context.new_cdp_session(self.page)
        for step in "dragEnter", "dragOver", "drop":
            tools.send("Input.dispatchDragEvent", {"type": step, **at})

    def drag(self, start, end):
        """Across the live picture, between fractions of it: with a finger if there is one."""
        frame = self.page.locator(".frame")
        frame.scroll_into_view_if_needed()
        box = frame.bounding_box()
        points = [
            {"x": box["x"] + x * box["width"], "y": box["y"] + y * box["height"]}
            for x, y in np.linspace(start, end, 4).tolist()
        ]
        if not self.has_touch:
            self.page.mouse.move(**points[0])
            self.page.mouse.down()
            self.page.mouse.move(**points[-1], steps=2)
            self.page.mouse.up()
            return
        steps = ["touchStart", "touchMove", "touchMove", "touchMove"]
        tools = self.context.new_cdp_session(self.page)
        for step, point in zip(steps, points, strict=True):
            tools.send("Input.dispatchTouchEvent", {"type": step, "touchPoints": [point]})
        tools.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    def double_tap(self, target, then):
        """The second tap comes once `then()` has waited for the first one's effect."""
        target.hover(trial=True)
        box = target.bounding_box()
        at = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.page.mouse.move(**at)
        for count in 1, 2:
            self.page.mouse.down(click_count=count)
            self.page.mouse.up(click_count=count)
            then()

    @contextmanager
    def losing_reply(self, method, pattern):
        """The first such request is carried out, but its reply never comes."""
        lost = []

        def lose(route):
            if lost or route.request.method != method:
                return route.fallback()
            request = route.request
            path = request.url.removeprefix(self.service.url)
            headers = {"Content-Type": request.headers.get("content-type", "")}
            headers["Elmcam-Change"] = request.headers.get("elmcam-change")
            lost.append(
                self.service.request(method, path, data=request.post_data_buffer, headers=headers)
            )
            return route.abort()

        self.page.route(pattern, lose)
        yield
        self.page.unroute(pattern, lose)
        assert lost

    def set_hidden(self, hidden):
        """A headless tab is never hidden. Coming back to one also makes the page ask at once."""
        self.page.evaluate(
            """(hidden) => {
                Object.defineProperty(document, "hidden", {value: hidden, configurable: true});
                document.dispatchEvent(new Event("visibilitychange"));
            }""",
            hidden,
        )

    def look_again(self):
        self.set_hidden(False)

    def _note(self, message):
        # The browser logs every refusal too, and those are the service's to give.
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.faults.append(message.text)


def photo(name, data):
    return {"name": name, "mimeType": "image/jpeg", "buffer": data}
