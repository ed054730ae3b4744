"""Cameras are added, tested, changed and removed on the page."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.home_assistant import HomeAssistant
from tests.support.network_cameras import HttpCamera
from tests.support.page import MARKUP, add_labels
from tests.support.pictures import drawn
from tests.support.service import Service
from tests.support.waiting import wait_until


@pytest.fixture
def porch(service):
    with HttpCamera(login=("Basic", "me", "hunter2")) as camera:
        camera.address = f"http://127.0.0.1:{camera.port}"
        yield camera
    service.request("DELETE", "/v1/sources/porch")


def listed(service):
    return {one["source"]: one for one in service.call("GET", "/v1/sources")["sources"]}


def test_from_an_empty_page_to_a_sensor_in_home_assistant(visiting, broker, tmp_path, extractors):
    home = HomeAssistant(broker)
    with (
        HttpCamera(login=("Bearer", "", "long-lived")) as camera,
        Service(tmp_path, mqtt=broker.url) as service,
    ):
        camera.picture = drawn("bars", 1, side=256)
        visit = visiting(service, **PHONE)
        page = visit.open()
        page.get_by_label("Name your first task").fill("garage")
        visit.button("Start").tap()
        expect(page.get_by_label("New label")).to_be_visible()
        visit.button("Add a camera").tap()
        form = page.get_by_role("dialog")
        form.get_by_label("Make").select_option("Home Assistant")
        visit.button("Test").tap()
        expect(form).to_contain_text("Replace NAME in the address.")
        form.get_by_label("Address").fill(f"http://127.0.0.1:{camera.port}/snapshot")
        form.get_by_label("Access token").fill("wrong")
        visit.button("Test").tap()
        expect(form).to_contain_text("check the access token. Many wrong tries")
        form.get_by_label("Access token").fill("long-lived ")
        visit.button("Test").tap()
        expect(form.get_by_alt_text("The camera's picture")).to_be_visible()
        assert form.evaluate("form => form.scrollWidth <= form.clientWidth")
        assert not listed(service)
        visit.button("Save camera").tap()

        visit.button("Watch this").tap()
        page.get_by_label("Look every").fill("0.1")
        page.get_by_label("Hold").fill("0")
        visit.button("Save watch").tap()
        expect(form).to_have_count(0)
        add_labels(page, "closed", "open")
        for label, shape in ("closed", "bars"), ("open", "ring"):
            camera.picture = drawn(shape, 1, side=256)
            # What is taught is the frame on screen, so wait for the new one.
            for _ in range(3):
                page.wait_for_event("request", lambda request: "camera/image" in request.url)
            visit.button(f"Teach {label}").tap()
            wait_until(lambda label=label: label in service.task("garage")["labels"])
        wait_until(lambda: home.state("Garage") == "open")
        camera.picture = drawn("bars", 1, side=256)
        wait_until(lambda: home.state("Garage") == "closed")
        page.close()


def test_a_name_is_not_taken_over_and_a_lost_reply_loses_nothing(visit, service, porch):
    page = visit.open("device")
    expect(page.get_by_role("region", name="Cameras")).to_contain_text("From the settings file")
    expect(visit.button("Edit the camera yard")).to_have_count(0)
    visit.button("Add a camera").click()
    form = page.get_by_role("dialog")
    for name, address, complaint in [
        ("yard", porch.address, "There is a camera yard already."),
        ("Porch", MARKUP, "Start the address with http://"),
        ("Porch", "mqtt:a/#", "Give one MQTT topic"),
    ]:
        form.get_by_label("Name", exact=True).fill(name)
        form.get_by_label("Address").fill(address)
        visit.button("Save camera").click()
        expect(form).to_contain_text(complaint)
    form.get_by_label("Address").fill(f"http://me:hunter2@127.0.0.1:{porch.port}/snapshot")
    with visit.losing_reply("PUT", "**/v1/sources/porch"):
        visit.button("Save camera").click()
        expect(form).to_contain_text("The device does not answer.")
    visit.button("Save camera").dblclick()
    visit.told("Saved “porch”.")
    assert [*listed(service)] == ["yard", "porch"]
    assert service.request("GET", "/v1/sources/porch/image").ok


def test_an_edit_keeps_unseen_secrets_until_the_host_changes(visit, service, porch):
    keys = {"url": f"{porch.address}/snapshot", "username": "me", "password": "hunter2"}
    service.call("PUT", "/v1/sources/porch", json=keys)
    service.call("PUT", "/v1/watches/step", json={"task": "step", "source": "porch"})
    page = visit.open()
    form = page.get_by_role("dialog")
    visit.button("Edit the camera porch").click()
    expect(form.get_by_label("Address")).to_have_value(porch.address)
    expect(form.get_by_label("Password")).to_have_attribute("placeholder", "Kept")
    service.call("PUT", "/v1/sources/porch", json={"timeout": 20})
    form.get_by_label("Turn the picture").select_option("Upside down")
    visit.button("Save camera").click()
    expect(form).to_have_count(0)
    settings = listed(service)["porch"]["settings"]
    assert settings == {"url": porch.address, "rotate": 180, "timeout": 20}
    assert service.request("GET", "/v1/sources/porch/image").ok

    page.reload()
    visit.button("Edit the camera porch").click()
    porch.stalled = True
    visit.button("Test").click()
    expect(form).to_contain_text("Asking the camera")
    with HttpCamera(login=porch.login) as other:
        form.get_by_label("Address").fill(f"http://127.0.0.1:{other.port}/snapshot")
        expect(form).to_contain_text("This is another host")
        expect(form).not_to_contain_text("Asking the camera")
        visit.button("Test").click()
        expect(form).to_contain_text("refused the login")
        porch.stalled = False
        visit.button("Save camera").click()
        expect(form).to_have_count(0)
        assert listed(service)["porch"]["secrets"] == ["path"]

    visit.button("Edit the camera porch").click()
    visit.button("Remove").click()
    expect(form.last).to_contain_text("These watches go offline: step.")
    form.last.get_by_role("button", name="Remove").click()
    visit.told("Removed “porch”.")
    assert [*listed(service)] == ["yard"]


def test_an_attached_camera_is_offered_until_it_is_added(visit, service, porch, monkeypatch):
    monkeypatch.setattr("device.sources.editor.attached", lambda: {"picamera:9": MARKUP})
    page = visit.open("device")
    visit.button("Add a camera").click()
    form = page.get_by_role("dialog")
    form.get_by_label("Name", exact=True).fill("porch")
    visit.button(f"Use the attached {MARKUP}").click()
    expect(form.get_by_label("Address")).to_have_value("picamera:9")
    expect(form.get_by_label("Password")).to_be_hidden()
    expect(form).to_contain_text("No picture.")
    visit.button("Save camera").click()
    expect(form).to_have_count(0)
    (camera,) = service.call("GET", "/v1/attached-cameras")["cameras"]
    assert camera["source"] == "porch"
