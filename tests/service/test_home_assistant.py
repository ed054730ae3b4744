import io
import json
import re
import time

import pytest
from PIL import Image

from service.home_assistant import discovery
from service.home_assistant.entities import Abilities, Entities
from service.home_assistant.quantities import Quantity
from service.mqtt.topics import watch_states
from tests.support.boards import FakeBoard
from tests.support.clock import FakeClock
from tests.support.home_assistant import HomeAssistant, render
from tests.support.pictures import SHAPES, drawn, lessons
from tests.support.service import ROOT, Service
from tests.support.waiting import wait_until

AWKWARD = "{{ 1 + 1 }} \"a'/#+"
LABELS = dict(zip(SHAPES, ["open", "None", AWKWARD, "日本語"], strict=True))
WATCH = {"task": "garage", "source": "door", "interval": 1, "hold": 0}


class Home:
    """A service with one watch, in which a second passes at each poll of `until`."""

    def __init__(self, folder, broker, **settings):
        self.frames, self.clock = folder / "frames", FakeClock()
        self.frames.mkdir()
        self.show("bars")
        parts = {"clock": self.clock, "telemetry": FakeBoard(folder, "pi4-hot").sensors()}
        sources = {"door": {"url": f"folder:{self.frames}"}}
        self.service = Service(folder, parts=parts, mqtt=broker.url, sources=sources, **settings)
        self.assistant = HomeAssistant(broker)

    def start(self):
        self.service.start()
        self.periodic_jobs, self.service.appliance.periodic_jobs = (
            self.service.appliance.periodic_jobs,
            [],
        )

    def show(self, shape, seed=0):
        (self.frames / "next").write_bytes(drawn(shape, seed))
        (self.frames / "next").replace(self.frames / "now.jpg")

    def capture(self, shape, label):
        self.show(shape)
        self.clock.advance(2)
        return self.service.call("POST", "/v1/watches/garage/capture", json={"label": label})

    def tick(self, seconds=1):
        self.clock.advance(seconds)
        for camera in self.service.appliance.watches.cameras:
            camera.feed.subscribe()()  # wakes it
        for job in self.periodic_jobs:
            job()

    def until(self, condition):
        return wait_until(lambda: self.tick() or condition())

    def shows(self, entity, state):
        self.until(lambda: self.assistant.state(entity) == state)

    def flush(self):
        """Wait for all that the service has published so far."""
        mark = str(time.monotonic())
        self.service.appliance.mqtt.clean.publish("mark", mark)
        self.assistant.peer.wait_for("mark", lambda message: message.text == mark)


@pytest.fixture
def home(tmp_path, broker):
    home = Home(tmp_path, broker)
    home.start()
    home.service.create("garage")
    home.service.call("PUT", "/v1/watches/garage", json=WATCH)
    yield home
    home.service.stop()


def retained(broker):
    peer = broker.peer("#")
    peer.publish("end", "")
    peer.wait_for("end")
    return {message.topic for message in peer.messages() if message.retained}


def test_every_label_is_announced_before_it_is_a_state_and_has_a_button(home):
    assistant = home.assistant
    home.shows("Garage", "unknown")
    assert "options" not in assistant.entities()["Garage"]
    for shape, label in LABELS.items():
        home.capture(shape, label)
        home.shows("Garage", "None (label)" if label == "None" else label)

    options = None
    for message in assistant.peer.messages():
        if message.topic.endswith("/state_garage/config"):
            options, template = message.json.get("options"), message.json["value_template"]
        elif message.topic == f"{ROOT}/watches/garage/state" and message.text != "unknown":
            assert render(template, message.payload) in options
        if message.topic.startswith("homeassistant/"):
            assert re.fullmatch(r"homeassistant(/[A-Za-z0-9_-]+){3}/config", message.topic)

    home.until(lambda: all(f"Garage teach {x}" in assistant.entities() for x in LABELS.values()))
    home.show("cross", seed=1)
    home.clock.advance(2)
    assistant.press(f"Garage teach {AWKWARD}")
    wait_until(lambda: home.service.task("garage")["labels"][AWKWARD] == 2)
    assert int(assistant.state("Garage confidence")) in range(0, 101, 5)
    assert (assistant.state("Temperature"), assistant.state("Throttling")) == ("85", "ON")
    assert len({json.dumps(entity["device"]) for entity in assistant.entities().values()}) == 1


def test_a_forgotten_label_and_a_deleted_watch_leave_nothing(home, broker):
    assistant = home.assistant
    home.capture("bars", "open")
    typo = home.capture("ring", "clsoed")
    home.until(lambda: "Garage teach clsoed" in assistant.entities())
    home.service.call("DELETE", f"/v1/tasks/garage/examples/{typo['id']}")
    home.until(lambda: assistant.entities()["Garage"]["options"] == ["open"])
    assert "Garage teach clsoed" not in assistant.entities()

    home.until(lambda: f"{ROOT}/watches/garage/image" in assistant.latest())
    home.service.call("DELETE", "/v1/watches/garage")
    home.tick()
    home.flush()
    assert assistant.entities().keys() == {"Temperature", "Throttling"}
    assert not [topic for topic in retained(broker) if re.search("watches/|_garage/", topic)]


def test_entities_are_unavailable_without_the_source_or_the_service(home):
    home.capture("bars", "open")
    home.shows("Garage", "open")
    (home.frames / "now.jpg").unlink()
    for entity in "Garage", "Garage confidence", "Garage picture", "Garage teach open":
        home.shows(entity, "unavailable")
    assert home.assistant.state("Temperature") == "85"

    home.show("bars")
    home.shows("Garage", "open")
    home.service.stop()
    for entity in home.assistant.entities():
        wait_until(lambda entity=entity: home.assistant.state(entity) == "unavailable")


def test_the_verdict_is_an_attribute_and_the_end_of_sure_is_told_at_once(home):
    def verdict():
        return home.assistant.attributes("Garage")["verdict"]

    for _, label, picture in lessons(12):
        home.service.teach("garage", picture, label)
    home.service.call("POST", "/v1/tasks/garage/retrain")
    home.shows("Garage", "bars")
    home.service.call("PUT", "/v1/watches/garage", json=WATCH | {"hold": 3600})
    home.until(lambda: verdict() == "sure")
    home.show("dots")
    home.tick(5)
    wait_until(lambda: verdict() != "sure")
    assert home.assistant.state("Garage") == "bars"


def test_a_quiet_scene_sends_little_until_home_assistant_starts(home):
    assistant, peer = home.assistant, home.assistant.peer
    home.capture("bars", "open")
    home.until(lambda: "Garage teach open" in assistant.entities())
    image = home.until(lambda: assistant.latest().get(f"{ROOT}/watches/garage/image"))
    assert Image.open(io.BytesIO(image)).format == "JPEG"
    home.tick(watch_states.TRIGGER_PICTURE_SECONDS)
    home.flush()
    entities = assistant.entities()

    peer.clear()
    watch = home.service.appliance.watches.find("garage")
    looks = watch.looks
    home.until(lambda: watch.looks > looks + 5)
    home.flush()
    assert not peer.messages("homeassistant/#") + peer.messages(f"{ROOT}/watches/+/image")

    home.tick(watch_states.PICTURE_SECONDS)
    peer.wait_for(f"{ROOT}/watches/+/image")

    peer.clear()
    peer.publish("homeassistant/status", "online")
    home.until(lambda: assistant.entities() == entities)
    for leaf in "watches/garage/state", "watches/garage/image", "telemetry":
        home.until(lambda leaf=leaf: peer.messages(f"{ROOT}/{leaf}"))


def test_what_went_while_the_broker_was_away_is_cleared_at_the_next_start(home, broker):
    home.capture("bars", "open")
    home.until(lambda: f"{ROOT}/watches/garage/image" in home.assistant.latest())
    home.until(lambda: "Garage teach open" in home.assistant.entities())
    neighbour = "homeassistant/sensor/elmcam_other/state_garage/config"
    home.assistant.peer.publish(neighbour, {"name": "Other", "unique_id": "x"}, retain=True)
    home.service.stop()
    with Service(home.service.folder) as without_broker:
        without_broker.call("DELETE", "/v1/watches/garage")

    home.start()
    home.until(lambda: home.assistant.entities().keys() == {"Temperature", "Throttling", "Other"})
    home.flush()
    assert f"{ROOT}/watches/garage/image" not in retained(broker)


def test_pictures_the_prefix_and_discovery_itself_are_settings(home, broker):
    home.capture("bars", "open")
    home.until(lambda: home.assistant.latest().get(f"{ROOT}/watches/garage/image"))
    home.service.stop()
    home.service.settings |= {"home_assistant_pictures": False, "home_assistant_prefix": "my/ha"}
    home.start()
    home.until(lambda: "Garage teach open" in home.assistant.entities("my/ha"))
    home.flush()
    assert "Garage picture" not in home.assistant.entities("my/ha")
    assert f"{ROOT}/watches/garage/image" not in retained(broker)

    home.service.stop()
    home.service.settings["home_assistant"] = False
    home.start()
    home.tick(discovery.BIRTH_DELAY[1])
    home.flush()
    home.assistant.peer.clear()
    home.capture("ring", "closed")
    home.tick()
    home.flush()
    assert not home.assistant.peer.messages("+/+/+/+/+/config")


def test_old_and_new_releases_are_given_the_id_that_the_guide_uses():
    [message] = Entities("cam", ROOT, "homeassistant", False, None).state("garage", []).values()
    entity = json.loads(message)
    assert (entity["default_entity_id"], entity["object_id"]) == ("sensor.garage", "garage")


def test_templates_take_empty_payloads_and_hide_what_wanders():
    entities = Entities("cam", ROOT, "homeassistant", pictures=False, web_page=None)
    messages = (
        entities.board()
        | entities.state("a", [])
        | entities.others("a", Abilities(flaws=True))
        | entities.state("b", [], Quantity(is_count=True))
    )
    for entity in map(json.loads, messages.values()):
        assert render(entity["value_template"], b"") == "None"

    def attributes(state, time):
        given = {"state": state, "confidence": time / 9, "last_known": {"state": "a", "time": time}}
        [message] = entities.state("a", []).values()
        template = json.loads(message)["json_attributes_template"]
        return json.loads(render(template, json.dumps(given).encode()))

    assert attributes("a", 1) == attributes("a", 2)
    assert attributes("unknown", 1)["last_known"] == {"state": "a", "time": 1}
