import json
import re

import pytest
from playwright.sync_api import expect

from service.mqtt.client import device
from tests.support.browser import chromium
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until


def started_as(folder, **settings):
    with Service(folder, **{"name": None, "download_weights": False} | settings) as service:
        return service.appliance.name


@pytest.fixture
def host(monkeypatch):
    return lambda name: monkeypatch.setattr("socket.gethostname", lambda: name)


def test_a_stock_host_name_gets_a_suffix_that_lasts(tmp_path, host):
    host("raspberrypi")
    name = started_as(tmp_path / "new")
    assert re.fullmatch("raspberrypi-[0-9a-f]{4}", name)
    assert started_as(tmp_path / "new") == name
    assert started_as(tmp_path / "old", name="raspberrypi") == "raspberrypi"
    assert started_as(tmp_path / "old") == "raspberrypi"


def test_only_a_name_that_is_in_use_gets_a_suffix(tmp_path, broker, host):
    host("Cam.local")
    peer = broker.peer(f"{ROOT}/status")
    with Service(tmp_path / "first", name=None, mqtt=broker.url, download_weights=False) as first:
        peer.wait_for(f"{ROOT}/status")
        assert first.appliance.name == "cam"
        assert re.fullmatch("cam-[0-9a-f]{4}", started_as(tmp_path / "second", mqtt=broker.url))
        assert [message.text for message in peer.messages()] == ["online"]
    assert started_as(tmp_path / "reinstalled", mqtt=broker.url) == "cam"


def test_a_clash_is_named_everywhere_until_it_ends(tmp_path, broker, caplog, monkeypatch):
    one, other = (Service(tmp_path / n, mqtt=broker.url, download_weights=False) for n in "ab")
    with one:
        one.create("door")
        other.start(wait=False)
        try:
            for service in one, other:
                wait_until(lambda s=service: s.call("GET", "/healthz")["name_clash"], 60)
                assert not service.call("GET", "/healthz")["mqtt"]
            assert "has the same name, cam" in caplog.text
            assert "same name" in one.appliance.remarks()[0]
            peer = broker.peer(f"{ROOT}/tasks/door/status")

            checks = json.loads(one.device("doctor", "--json").stdout)["checks"]
            (found,) = (check for check in checks if check["check"] == "broker")
            assert (found["status"], "same name" in found["detail"]) == ("fault", True)
            with chromium() as browser:
                page = browser.new_page()
                page.goto(f"{one.url}/#/device")
                for words in "Name clash", "has the same name":
                    expect(page.get_by_text(words)).to_be_visible(timeout=30_000)
            # Neither has taken the other's topics for its own leftovers.
            assert all(message.payload for message in peer.collect("#", 2))
        finally:
            other.stop()
        monkeypatch.setattr(device, "CLASH_SECONDS", 0)
        wait_until(one.serves)
        status = broker.peer(f"{ROOT}/status")
        status.wait_for(f"{ROOT}/status", lambda message: message.text == "online")


def test_a_broker_that_keeps_crashing_is_no_clash(tmp_path, broker, caplog):
    with Service(tmp_path, mqtt=broker.url, download_weights=False) as service:
        for ending in broker.stop, broker.kill, broker.kill:
            ending()
            wait_until(lambda: not service.serves())
            broker.start()
            wait_until(service.serves)
    assert "same name" not in caplog.text
