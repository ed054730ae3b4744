"""One Chromium, one service and one tab for all of the page's tests.

Every test also fails on a script error or an outside request.
"""

import pytest
from playwright.sync_api import expect

from tests.support.browser import Visit, chromium
from tests.support.page import show
from tests.support.pictures import drawn
from tests.support.service import Service


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def camera(tmp_path_factory):
    """The one file in the folder of the source `yard`."""
    return tmp_path_factory.mktemp("yard") / "frame.jpg"


@pytest.fixture(scope="session")
def shared(tmp_path_factory, camera, extractors):
    sources = {"yard": {"url": f"folder:{camera.parent}"}}
    with Service(tmp_path_factory.mktemp("shared"), sources=sources) as running:
        yield running


@pytest.fixture
def service(shared, camera):
    show(camera, drawn("ring", 99, side=256))
    yield shared
    empty(shared)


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


@pytest.fixture(scope="session")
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
