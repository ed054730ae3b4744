"""Watches whose camera is moved, on a simulated clock."""

import io

import pytest
from PIL import Image

from service.cameras.shifts import Shift
from service.changes.changes import Changes
from service.errors import RefusedError
from service.store import watch_rows
from tests.support.knocks import SIGN, jpeg, knocked, middle, middle_after, yard, yard_with
from tests.support.scenes import BARS, RING

KNOCK = 0.05, -0.04, 2
SIZE = yard().size
ELSEWHERE = jpeg(yard_with(RING, seed=5))


def view(sign, *knock):
    return jpeg(knocked(yard_with(sign), *knock))


def error(place, *knock):
    return abs(middle(place, SIZE) - middle_after(SIGN, SIZE, *knock))


def stored_sources(scene):
    with scene.store.reading() as reading:
        return list(watch_rows.alignments(reading))


@pytest.fixture
def door(scene):
    watch = scene.watch(region=SIGN)
    scene.show(view(BARS))
    assert watch.status().state == "bars"
    return watch


def test_a_region_follows_and_a_capture_teaches_what_is_there(scene, door):
    fixed = scene.watch("fixed", region=SIGN, align=False)
    scene.show(view(RING, *KNOCK), 3)
    status = door.status()
    assert (status.state, status.problem, status.region) == ("ring", None, SIGN)
    assert list(dict(status.shift).values()) == pytest.approx(KNOCK, rel=0.05)
    assert (fixed.status().shift, fixed.status().region_now) == (Shift(), SIGN)
    assert Image.open(io.BytesIO(door.picture(640))).size == (64, 64)
    assert error(scene.task.examples.find(door.capture("ring").id).region, *KNOCK) < 1


def test_a_capture_sees_a_knock_that_no_look_has(scene):
    door = scene.watch(region=SIGN, interval=None)
    scene.show(view(BARS))
    door.trigger("before")
    scene.show(view(RING, *KNOCK))
    assert error(scene.task.examples.find(door.capture("ring").id).region, *KNOCK) < 1
    assert scene.task.examples.find(door.capture("bars", "before").id).region == SIGN


def test_a_knock_before_the_first_trigger_is_followed(scene):
    scene.show(view(BARS))
    door = scene.watch(region=SIGN, interval=None)
    scene.step()
    scene.show(view(RING, *KNOCK))
    assert door.trigger().label == "ring"
    assert error(door.status().region_now, *KNOCK) < 1


def test_a_deleted_watch_comes_back_where_its_region_had_moved_to(scene, door):
    changes = Changes(scene.store, scene.tasks, scene.watches, scene.review, scene.clock)
    scene.show(view(RING, *KNOCK), 3)
    with changes.recording("a"):
        scene.watches.delete("door")
    scene.show(view(RING, *KNOCK), 3)
    assert stored_sources(scene) == []
    changes.undo(scene.task.name, "a")
    scene.show(view(RING, *KNOCK), 3)
    assert error(scene.watches.get("door").status().region_now, *KNOCK) < 1


def test_a_knock_while_the_service_is_stopped_is_followed(scene, door):
    scene.restart()
    scene.show(view(RING, *KNOCK), 3)
    scene.restart()
    assert error(scene.watches.get("door").status().region_now, *KNOCK) < 1


def test_a_region_drawn_after_a_knock_stays_and_the_old_one_can_come_back(scene, door):
    scene.show(view(RING, *KNOCK))
    redrawn = scene.watch(region=(0.1, 0.1, 0.3, 0.3))
    scene.show(view(RING, *KNOCK))
    assert redrawn.status().shift == Shift()
    assert error(scene.watch(region=SIGN).status().region_now, *KNOCK) < 1


def test_a_lost_view_gives_no_label_until_it_is_accepted(scene, door):
    scene.show(ELSEWHERE, 5)
    assert (door.status().state, door.status().prediction.verdict) == ("bars", "unsure")
    scene.show(ELSEWHERE, 7)
    scene.restart()
    door = scene.watches.get("door")
    assert "view is lost" in door.status().problem
    scene.show(ELSEWHERE)
    assert (door.status().state, door.status().live) == ("unknown", True)
    for command in door.trigger, lambda: door.capture("ring"):
        with pytest.raises(RefusedError, match="accept the new view"):
            command()

    assert scene.watches.accept_view("door").status().problem is None
    scene.restart()
    scene.show(ELSEWHERE, 15)
    status = scene.watches.get("door").status()
    assert (status.state, status.problem) == ("ring", None)


def test_accepting_a_view_that_is_not_lost_changes_nothing(scene, door):
    scene.show(view(BARS, *KNOCK))
    assert error(scene.watches.accept_view("door").status().region_now, *KNOCK) < 1


def test_a_region_that_is_knocked_out_of_the_frame_says_so(scene, door):
    edge = scene.watch("edge", region=(0.95, 0.4, 1, 0.6))
    scene.show(view(BARS))
    scene.show(view(BARS, 0.05))
    assert (edge.status().state, door.status().state) == ("unknown", "bars")
    assert "out of view" in edge.status().problem


def test_a_sensor_teaches_nothing_from_another_view(scene):
    scene.watch(region=SIGN, follow={"topic": "reed", "labels": {"1": "dots"}})
    scene.show(view(BARS))
    scene.show(ELSEWHERE)
    scene.wire.say("reed", "1")
    scene.show(ELSEWHERE, 15)
    assert "dots" not in scene.task.counts


def test_the_stored_view_goes_with_the_last_watch_and_damage_to_it_is_survived(scene, door):
    with scene.store.writing() as transaction:
        watch_rows.save_alignment(transaction, "cam", '{"pose": [0, 0, 0, 0, 0, 0, 0, 0, 0]}')
    scene.restart()
    scene.show(view(RING), 3)
    assert (scene.watches.get("door").status().state, stored_sources(scene)) == ("ring", ["cam"])
    scene.watches.delete("door")
    scene.step()
    assert stored_sources(scene) == []


@pytest.mark.parametrize(("when_unsure", "state"), [("guess", "ring"), ("keep", "bars")])
@pytest.mark.parametrize("interval", [1, None])
def test_an_unsure_answer_changes_the_state_only_if_it_may(
    scene, monkeypatch, when_unsure, state, interval
):
    predict = scene.task.predict_from

    def look(picture, verdict):
        def answer(*given, **options):
            return predict(*given, **options).model_copy(update={"verdict": verdict})

        monkeypatch.setattr(scene.task, "predict_from", answer)
        scene.show(picture, 3)
        door.trigger()
        return door.status().state, door.status().live

    door = scene.watch(when_unsure=when_unsure, interval=interval)
    assert look(RING, "unsure") == ("unknown" if when_unsure == "keep" else "ring", True)
    assert look(BARS, "sure") == ("bars", True)
    assert look(RING, "unsure") == (state, True)
    assert look(BARS, "unknown") == ("unknown", True)
    assert look(RING, "sure") == ("ring", True)
