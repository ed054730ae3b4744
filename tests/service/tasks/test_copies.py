"""Copies teach the night, and do no harm where the question is what they alter."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests.service.tasks.test_real_pictures import some
from tests.support.pictures import encoded, lessons
from tests.support.service import SMALL


def noisy(values, seed):
    values = values + np.random.RandomState(seed).normal(0, 4, values.shape)
    return encoded(Image.fromarray(values.clip(0, 255).astype(np.uint8)))


def room(label, seed):
    """A lamp that lights the whole room, or a signal whose two colours are equally bright."""
    random = np.random.RandomState(seed)
    image = Image.new("RGB", (96, 96), (170, 160, 140))
    pen, (x, y) = ImageDraw.Draw(image), random.randint(44, 52, 2)
    pen.rectangle([0, y + 25, 96, 96], (110, 80, 50))
    pen.circle([x, y], 16, {"red": (230, 45, 45), "green": (30, 150, 30)}.get(label, "white"))
    light = random.uniform(0.85, 1.1) * (0.35 if label == "off" else 1)
    return noisy(np.asarray(image) * light, seed)


def in_grey(picture, seed=0):
    red = np.asarray(Image.open(io.BytesIO(picture)).convert("RGB"))[..., 0]
    return noisy(255 * (red / 255) ** 0.8, seed)


@pytest.mark.parametrize(
    ("labels", "harmful"), [(("on", "off"), "dark"), (("red", "green"), "grey")]
)
def test_an_alteration_of_the_very_thing_that_is_asked_is_left_out(service, labels, harmful):
    taught = [(f"{label}-{n}", label, room(label, n)) for n in range(6) for label in labels]
    copies = service.create("room", {}, taught)["model"]["settings"]["copies"]
    assert harmful not in copies
    assert "shifted" in copies
    for label in labels:
        answers = [service.predict("room", room(label, n)) for n in range(50, 56)]
        assert {(a["label"], a["verdict"]) for a in answers} == {(label, "sure")}


def test_daylight_teaches_infrared_but_not_a_dead_camera(service, data):
    taught = some(data / "pklot/train/empty", 10) + some(data / "pklot/train/occupied", 10)
    assert service.create("spaces", {}, taught)["examples"] == 20
    shown = some(data / "pklot/test", 30)
    answers = [(label, service.predict("spaces", in_grey(p))) for _, label, p in shown]
    assert sum(a["label"] == label and a["verdict"] != "unknown" for label, a in answers) >= 25
    for level in 8, 128:
        blank = noisy(np.full((120, 160), level), 0)
        assert service.predict("spaces", blank)["verdict"] == "unknown"


def test_copies_are_forgotten_with_their_example(service):
    assert service.create("shapes", SMALL, lessons(4))["model"]["settings"]["copies"]

    def crops_with_copies():
        with service.appliance.store.reading() as view:
            rows = view.sql("SELECT crop FROM blocks WHERE name LIKE '%/%'")
            return {crop for (crop,) in rows}

    before = crops_with_copies()
    service.call("DELETE", "/v1/tasks/shapes/examples/ring-0")
    service.settled("shapes")
    assert (len(before), len(crops_with_copies())) == (8, 7)
