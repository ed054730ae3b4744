"""A watch's state, on a simulated clock."""

import threading
from itertools import groupby

import numpy as np
import pytest

from models.kinds.label.kind import LabelKind
from service.store import watch_rows
from service.watches import camera_link, state, watches
from tests.support.pictures import drawn
from tests.support.scenes import BARS, BLACK, RING, noisy, pixels, shot, side_by_side
from tests.support.simulation import TASK
from tests.support.waiting import wait_until


def states_of(scene):
    """A list that gathers each new state that listeners hear of."""
    heard = []

    def hear(name):
        state = scene.watches.get(name).status().state
        if heard[-1:] != [state]:
            heard.append(state)

    scene.watches.events.subscribe(lambda event: hear(event.watch))
    return heard


def count_passes(scene, monkeypatch):
    passes, extract = [], scene.extractors.extract
    monkeypatch.setattr(scene.extractors, "extract", lambda *a: passes.append(1) or extract(*a))
    return passes


def test_a_state_changes_after_its_hold_whatever_the_wall_clock_does(scene):
    door = scene.watch(hold=5)
    scene.show(BARS)
    assert door.status().state == "bars"
    scene.show(RING, 2)
    scene.clock.offset += 10**7
    scene.show(RING, 3)
    assert (door.status().state, door.status().prediction.label) == ("bars", "ring")
    scene.clock.offset -= 2 * 10**7
    scene.show(RING)
    assert (door.status().state, door.status().since) == ("ring", scene.clock.time())


@pytest.mark.parametrize(("interval", "hold"), [(1, 2), (1, 0.1), (30, 2)])
def test_one_frame_glitches_change_no_state(scene, interval, hold):
    scene.watch(interval=interval, hold=hold)
    scene.show(BARS)
    heard, frames = states_of(scene), [BARS, RING, BARS, BLACK, BARS, RING[:300], BARS, b"?"]
    first = scene.source.reads
    scene.show(lambda _: frames[(scene.source.reads - first) % 8], 24 * interval)
    assert scene.source.reads - first >= 24
    assert heard == ["bars"]
    assert scene.watches.get("door").status().online


def test_a_long_interval_does_not_lengthen_the_hold(scene):
    door = scene.watch(interval=60, hold=3)
    scene.show(BARS, 60)
    scene.show(RING, 4)
    assert door.status().state == "ring"
    reads = scene.source.reads
    scene.show(RING, 50)
    assert scene.source.reads == reads


def test_a_covered_lens_is_unknown_and_keeps_the_last_known_state(scene):
    door = scene.watch(hold=2)
    scene.show(BARS, 3)
    seen = scene.clock.time()
    scene.show(BLACK, 3)
    status = door.status()
    assert (status.state, status.online, status.prediction.verdict) == ("unknown", True, "unknown")
    assert (status.last_known.state, status.last_known.time) == ("bars", seen)


def test_an_outage_is_no_time_of_agreement(scene):
    door = scene.watch(hold=5)
    scene.show(BARS)
    scene.show(RING)
    scene.source.problem = "Unplugged."
    scene.show(RING, 60)
    assert (door.status().online, door.status().problem) == (False, "Unplugged.")
    scene.source.problem = None
    while not door.status().online:
        scene.show(RING)
    assert door.status().state == "bars"
    scene.show(RING, 5)
    assert door.status().state == "ring"


def test_only_damaged_frames_are_an_outage(scene):
    door = scene.watch()
    scene.show(BARS)
    scene.show(BARS[:300], camera_link.MOST_DAMAGED)
    assert (door.status().online, door.status().state) == (False, "bars")
    assert "cut off" in door.status().problem
    scene.show(BARS)
    assert door.status().online


def test_teaching_changes_the_state_at_once_and_without_a_network_pass(scene, monkeypatch):
    door = scene.watch(interval=3600, hold=3600)
    scene.show(BARS)
    heard = states_of(scene)
    for number in range(12):
        scene.task.relabel(f"bars-{number}", "shut")
    scene.rest()
    passes = count_passes(scene, monkeypatch)
    scene.step()
    assert (heard, passes, scene.source.reads) == (["shut"], [], 1)
    assert door.status().prediction.revision == scene.task.record.revision


def test_a_watch_waits_for_its_task_and_outlives_it(scene):
    door = scene.watch(hold=60)
    scene.show(BARS)
    scene.tasks.delete(TASK)
    scene.show(BARS)
    status = door.status()
    assert (status.state, status.online, status.prediction) == ("unknown", True, None)
    assert "no task" in status.problem
    scene.create()
    scene.show(BARS)
    assert "no examples" in door.status().problem
    door.capture("shut")
    assert (door.status().state, door.status().problem) == ("shut", None)


def test_after_a_restart_an_old_state_is_neither_shown_nor_lost_to_a_glitch(scene):
    scene.watch(hold=2)
    scene.show(BARS)
    scene.restart()
    door = scene.watches.get("door")
    scene.show(RING)
    assert (door.held.confirmed, door.status().last_known.state) == (False, "bars")
    scene.show(BARS)
    assert (door.held.confirmed, door.status().state) == (True, "bars")


def test_regions_share_a_frame_and_only_a_changed_one_costs_a_pass(scene, monkeypatch):
    spaces = [scene.watch(f"s{i}", region=[i / 4, 0, (i + 1) / 4, 1], hold=0) for i in range(4)]
    scene.show(side_by_side(BARS, RING, RING, BARS))
    passes = count_passes(scene, monkeypatch)
    scene.show(noisy(side_by_side(BARS, RING, BARS, BARS)), 20)
    assert [space.status().state for space in spaces] == ["bars", "ring", "bars", "bars"]
    assert (len(passes), scene.source.reads) == (1, 21)

    for space in spaces:
        space.capture(space.status().state)
    examples = scene.task.examples.search(origin="capture")
    assert [example.region for example in examples] == [s.definition.region for s in spaces]
    assert len({example.picture for example in examples}) == 1


def test_an_unchanged_scene_writes_nothing(scene):
    door = scene.watch()
    # Unknown, so that it is a case for the review queue as well.
    scene.show(BLACK, 2)
    before = scene.files()
    scene.show(noisy(BLACK), 1300, step=5)
    assert scene.files() == before
    assert (door.looks, door.passes) == (262, 3)


def test_a_flapping_state_is_stored_sparingly(scene):
    scene.watch(hold=0)
    versions = set()
    for _ in range(50):
        scene.show(lambda number: (BARS, RING)[number], 2)
        versions.add(str(scene.files()))
    assert 1 < len(versions) <= 11


def test_slow_change_does_not_creep_past(scene):
    door = scene.watch(hold=0)
    bars, ring = pixels(BARS), pixels(RING)
    scene.show(lambda number: shot(bars + (ring - bars) * number / 199), 200)
    assert door.status().state == "ring"
    assert door.passes < 50


def test_a_small_lamp_in_a_large_frame_is_a_change(scene):
    door = scene.watch()
    dark = np.full((720, 1280, 3), 60, np.float32)
    scene.show(lambda seed: shot(dark, seed, noise=8), 3)
    assert door.passes == 1
    dark[301:307, 637:643, 0] = 255
    dark[301:307, 637:643, 1:] = 160
    scene.show(shot(dark, 9, noise=8))
    assert door.passes == 2


def test_bursts_go_by_elapsed_time_not_by_the_wall_clock(scene):
    door = scene.watch(interval=None)
    groups = []
    for seed, (seconds, jump) in enumerate([(1, 0), (30, 10**8), (3600, -3600), (100, 0)]):
        scene.clock.offset += jump
        scene.show(drawn("bars", 300 + seed), seconds, step=seconds)
        door.capture("bars")
        groups = [example.group for example in scene.task.examples.search(origin="capture:door")]
    assert groups[0] == groups[1] != groups[2] == groups[3]


def test_lasting_novelty_is_drift_and_teaching_cures_it(scene):
    door = scene.watch(interval=10)
    scene.show(BARS, 600, step=10)
    for _ in range(3):
        scene.show(BLACK, state.LASTING / 2, step=10)
        scene.show(BARS, 60, step=10)
        assert not door.status().drift
    scene.show(BLACK, state.LASTING, step=10)
    scene.show(BARS, 10, step=10)
    assert door.status().drift
    scene.show(BLACK, 10, step=10)
    door.capture("night")
    assert not door.status().drift


def test_strain_slows_the_watches_and_they_say_so(scene):
    door = scene.watch()
    scene.watches.set_strain("The board is hot.")
    scene.show(BARS, 40)
    assert (door.looks, door.status().slowed) == (40 / watches.SLOWDOWN, "The board is hot.")
    scene.watches.set_strain(None)
    scene.show(BARS, 40)
    assert (door.looks >= 46, door.status().slowed) == (True, None)


def test_a_trigger_state_that_could_not_be_saved_is_not_shown_after_a_crash(scene, monkeypatch):
    door = scene.watch(interval=None)
    for picture in [BARS, RING] * 10 + [BARS]:
        scene.show(picture)
        door.trigger()
        scene.step()
    with monkeypatch.context() as crash:
        crash.setattr(watches.StateSaver, "save", lambda *_, **__: None)
        scene.restart()
    assert scene.watches.get("door").status().state == "unknown"
    scene.watches.get("door").trigger()
    scene.restart()
    assert scene.watches.get("door").status().state == "bars"


@pytest.mark.parametrize("way", ["save", "rename"])
def test_a_watch_that_is_being_replaced_announces_nothing_that_is_taken_back(
    scene, monkeypatch, way
):
    scene.watch(hold=0)
    scene.show(BARS)
    heard, write = [], getattr(watch_rows, way)
    scene.watches.events.subscribe(lambda _: heard.extend(w.status().state for w in scene.watches))
    scene.source.picture = RING
    scene.clock.advance(1)
    looking = threading.Thread(target=scene.watches.cameras.step)

    def looking_first(*arguments):
        looking.start()
        # Without the guard, the look ends well within this.
        looking.join(1)
        write(*arguments)

    monkeypatch.setattr(watch_rows, way, looking_first)
    scene.watch(hold=0, interval=2) if way == "save" else scene.watches.rename("door", "gate")
    looking.join()
    scene.show(RING, 2)
    assert [state for state, _ in groupby(heard)] == ["bars", "ring"]


def test_a_task_is_loaded_when_its_watches_hear_so(scene, monkeypatch):
    go, restore, loaded = threading.Event(), LabelKind.restore, []
    scene.rest()
    monkeypatch.setattr(LabelKind, "restore", lambda *given: go.wait(60) and restore(*given))
    with monkeypatch.context() as unwaiting:
        unwaiting.setattr(scene, "rest", lambda: None)
        scene.restart()
    scene.tasks.events.subscribe(lambda _: loaded.append(scene.task.loaded.is_set()))
    go.set()
    assert wait_until(lambda: loaded)[0]
