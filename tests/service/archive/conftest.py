import pytest

from tests.support.service import Service


def _offline(folder):
    """It has no weights, so that `auto` works from `edges` and starts at once."""
    return Service(folder, cache=folder / "cache", download_weights=False)


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    with _offline(folder / "old") as old, _offline(folder / "new") as new:
        yield old, new


def _emptied(service):
    yield service
    for watch in service.request("GET", "/v1/watches").json().get("watches", ()):
        service.call("DELETE", f"/v1/watches/{watch['watch']}")
    for task in service.call("GET", "/v1/tasks")["tasks"]:
        service.call("DELETE", f"/v1/tasks/{task['task']}")


@pytest.fixture
def old(pair):
    yield from _emptied(pair[0])


@pytest.fixture
def new(pair):
    yield from _emptied(pair[1])
