"""Following a sensor that sends numbers, on a simulated clock."""

import pytest

from models.kinds.number.scale import Scale
from tests.support.instruments import TANK, tank


@pytest.fixture
def scene(simulate):
    scene = simulate(0)
    scene.task.configure(kind="number", scale=Scale(**TANK))
    return scene


def followed(scene):
    return [example.label for example in scene.task.examples.search(origin="follow")]


def test_a_jittering_sensor_teaches_each_level_once(scene):
    scene.watch(follow={"topic": "sonar", "field": "level"})
    for level in 20, 80, 50:
        for jitter in range(8):
            scene.wire.say("sonar", f'{{"level": {level + jitter % 2 / 10}}}')
            scene.show(tank(level))
    assert [round(float(label)) for label in followed(scene)] == [20, 80, 50]


def test_a_level_that_has_moved_on_since_the_message_is_not_taught(scene):
    scene.watch(follow={"topic": "sonar"})
    scene.wire.say("sonar", "20,5")
    scene.show(tank(20.5), 10)
    scene.show(tank(60), 10)
    assert followed(scene) == ["20.5"]


@pytest.mark.parametrize(("payload", "words"), [("unavailable", "no number"), ("850", "scale")])
def test_a_message_that_is_no_value_is_named_and_teaches_nothing(scene, payload, words):
    watch = scene.watch(follow={"topic": "sonar"})
    scene.wire.say("sonar", payload)
    scene.show(tank(20), 10)
    assert words in watch.status().agreement.note
    assert followed(scene) == []
