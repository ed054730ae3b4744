"""The history's events, its bounds, and its erasing."""

from contextlib import suppress

import pytest

from models.kinds.label.kind import LabelKind
from service.errors import RefusedError
from service.store.history_rows import Selection
from service.store.salvage import salvage
from service.store.store import MEGABYTE
from service.teaching.labels import Labels, RenameFields
from service.watches.definition import DAY
from service.watches.history.budget import Bounds
from tests.support.scenes import BARS, RING, blocks, noisy
from tests.support.simulation import TASK

USUAL = Bounds(mb=200, daily_mb=50, daily_writes=1000)


@pytest.fixture
def scene(simulate):
    return simulate(history=USUAL)


def events(scene, watch="door", **filters):
    """Oldest first."""
    return scene.history.reader.events(Selection(watch=watch, **filters), 10_000)[::-1]


def story(scene, watch="door"):
    return [(event.cause, event.state) for event in events(scene, watch)]


def frame_of(scene, event):
    return scene.history.reader.find(event.watch, event.id)[1].data


def flapping(padding=0):
    """Each frame is another file, with this many bytes after its end."""
    return lambda n: (BARS, RING)[n % 2] + b"%d" % n + bytes(padding)


def on_disk(scene, picture):
    return any(picture[-600:] in path.read_bytes() for path in scene.folder.glob("*.db*"))


def test_changes_outages_and_pauses_are_events_with_their_frames(scene):
    scene.watch()
    scene.show(BARS, 5)
    scene.show(RING, 1)
    scene.show(BARS, 1)
    scene.show(RING, 5)
    scene.source.problem = "Unplugged."
    scene.show(BARS, 60)
    scene.source.problem = None
    scene.show(RING, 30)
    scene.watches.set_paused("door", True)
    scene.show(BARS, 30)
    scene.restart()
    scene.watches.set_paused("door", False)
    scene.show(BARS, 5)
    scene.restart()
    scene.show(BARS, 5)
    assert story(scene) == [
        ("change", "bars"),
        ("change", "ring"),
        ("outage", "unavailable"),
        ("return", "ring"),
        ("pause", "unavailable"),
        ("return", "bars"),
    ]
    found = events(scene)
    assert [frame_of(scene, e) for e in found if e.picture] == [BARS, RING, RING, RING, BARS]
    assert (found[0].verdict, found[2].reason) == ("sure", "Unplugged.")
    assert events(scene, since=found[1].time, until=found[3].time) == found[1:3]


def test_each_trigger_is_one_event_also_before_there_is_a_task(scene):
    for name, task in ("door", TASK), ("new", "later"):
        scene.watch(name, task=task, interval=None)
    scene.show(BARS)
    for number, picture in enumerate([BARS, BARS, RING]):
        scene.source.picture = picture
        scene.watches.get("door").trigger(f"part-{number}")
        scene.show(picture)
    assert story(scene) == [("trigger", "bars"), ("trigger", "bars"), ("trigger", "ring")]
    assert [event.trigger for event in events(scene)] == ["part-0", "part-1", "part-2"]

    with pytest.raises(RefusedError):
        scene.watches.get("new").trigger()
    [event] = events(scene, "new")
    assert "no task" in event.reason
    assert scene.watches.get("new").teacher.teach_event(event.id, "ring").examples == 1


def test_teaching_an_event_twice_corrects_one_example(scene):
    watch = scene.watch(interval=None, region=[0.1, 0.1, 0.9, 0.9])
    scene.show(RING)
    watch.trigger("part-1")
    watch.capture("bars", "part-1")
    event = events(scene)[0]
    assert event.taught == "bars"
    receipt = scene.watches.get("door").teacher.teach_event(event.id, "ring")
    assert (receipt.status, receipt.id) == ("relabelled", "part-1")
    assert events(scene)[0].taught == "ring"


@pytest.mark.parametrize("writes", [2, 1000], ids=["waiting", "stored"])
@pytest.mark.parametrize("way", ["forget", "task", "watch", "history"])
def test_erasing_takes_the_copies_along_at_once(simulate, way, writes):
    scene = simulate(history=Bounds(200, 50, writes))
    secret = noisy(RING)(1)
    scene.watch(hold=0)
    scene.show(BARS)
    scene.show(secret)
    scene.watches.set_paused("door", True)
    scene.step()
    event = events(scene)[1]
    assert on_disk(scene, secret) == (writes == 1000)
    if way == "forget":
        scene.task.forget(scene.watches.get("door").teacher.teach_event(event.id, "ring").id)
        assert [e.picture for e in events(scene)] == [True, False, False]
    else:
        {
            "task": lambda: scene.tasks.delete(TASK),
            "watch": lambda: scene.watches.delete("door"),
            "history": lambda: scene.history.erase("door"),
        }[way]()
        assert (events(scene), scene.history.size()) == ([], 0)
    with pytest.raises(RefusedError):
        frame_of(scene, event)
    assert not on_disk(scene, secret)
    scene.restart()
    assert not on_disk(scene, secret)


@pytest.mark.parametrize("way", ["forget", "task"])
def test_the_change_that_erasing_causes_does_not_store_the_frame_again(scene, way):
    secret = blocks(1)
    watch = scene.watch(interval=None)
    scene.show(secret)
    watch.trigger()
    receipt = scene.watches.get("door").teacher.teach_event(events(scene)[0].id, "secret")
    scene.rest()
    scene.show(BARS)
    assert story(scene)[-1] == ("change", "secret")
    scene.task.forget(receipt.id) if way == "forget" else scene.tasks.delete(TASK)
    scene.rest()
    scene.show(BARS)
    assert story(scene)[-1] == ("change", "unknown")
    assert not on_disk(scene, secret)


def test_a_trigger_that_finds_the_camera_dead_is_kept_with_its_id(scene):
    watch = scene.watch(interval=None)
    scene.source.problem = "Unplugged."
    scene.show(BARS, 20)
    with pytest.raises(RefusedError):
        watch.trigger("part-1")
    assert story(scene) == [("outage", "unavailable"), ("trigger", "unavailable")]
    assert events(scene)[-1].trigger == "part-1"


def test_a_flapping_watch_stays_within_bounds_and_spares_a_quiet_one(simulate):
    scene = simulate(history=Bounds(mb=0.5, daily_mb=2, daily_writes=20))
    scene.watch(interval=600, hold=0)
    quiet = scene.watch("quiet", interval=None)
    empty, triggers = scene.store.size(), 0
    writes = set()
    for step in range(2 * 144):
        scene.show(flapping(30_000)(step), 600, step=600)
        if step < 144:
            with scene.store.reading() as view:
                writes.add(view.sql("SELECT max(id) FROM history").fetchone())
        if step % 100 == 99:
            quiet.trigger()
            triggers += 1
        assert scene.store.size() - empty <= 0.5 * MEGABYTE
    assert 10 < len(writes) <= 20
    assert [event.picture for event in events(scene, "quiet")] == [True] * triggers
    assert story(scene)[-1] == ("change", scene.watches.get("door").status().state)
    assert {event.picture for event in events(scene)} == {True, False}


def test_events_past_the_allowance_are_counted_and_a_restart_earns_none(simulate):
    scene = simulate(history=Bounds(mb=200, daily_mb=0.02, daily_writes=2))
    scene.watch(hold=0)
    scene.show(flapping(), 100)
    found = events(scene)
    assert len(found) < 50
    assert sum(1 + event.skipped for event in found) == 100
    assert found[-1].state == "ring"
    scene.restart()
    assert events(scene) == found
    size = scene.history.size()
    scene.show(flapping(), 10)
    assert scene.history.size() == size
    scene.show(RING, DAY, step=DAY)
    assert scene.history.size() > size


def test_the_history_takes_no_room_from_examples(simulate):
    def examples_that_fit(bounds):
        scene = simulate(each=4, history=bounds, quota_mb=3)
        scene.watch(hold=0)
        scene.show(flapping(100_000), 30)
        held = scene.history.size()
        assert scene.store.condition() == "ok"
        with suppress(RefusedError):
            for number in range(100):
                scene.teach(flapping(200_000)(number), ("bars", "ring")[number % 2])
        assert scene.store.size() <= 3.1 * MEGABYTE
        return scene.task.counts.total(), held

    (with_it, held), (without, none) = map(examples_that_fit, [USUAL, Bounds(0, 50, 1000)])
    assert (with_it, held > MEGABYTE, none) == (without, True, 0)


def test_turning_it_off_erases_it(scene):
    secret = noisy(RING)(1)
    scene.watch()
    scene.show(secret)
    assert on_disk(scene, secret)
    scene.bounds = Bounds(0, 50, 1000)
    scene.restart()
    scene.show(BARS, 5)
    assert events(scene) == []
    assert not on_disk(scene, secret)


def test_a_renamed_watch_keeps_its_state_history_and_examples(simulate):
    scene = simulate(history=Bounds(200, 50, 2))
    scene.watch(hold=0)
    scene.watch("other", interval=None)
    scene.show(flapping(), 4)
    scene.watches.get("door").capture("ring")
    before = story(scene)
    with pytest.raises(RefusedError, match="already"):
        scene.watches.rename("door", "other")
    assert scene.watches.rename("door", "gate").status().state == "ring"
    scene.show(RING, 3)
    scene.restart()
    assert [watch.name for watch in scene.watches] == ["gate", "other"]
    assert (story(scene, "gate"), story(scene)) == (before, [])
    assert len(scene.task.examples.search(origin="capture:gate")) == 1


def test_renaming_a_label_renames_its_events_and_is_none_itself(scene):
    scene.watch()
    scene.show(BARS, 3)
    Labels(scene.tasks, scene.watches).rename(TASK, RenameFields(label="bars", to="stripes"))
    scene.rest()
    scene.show(BARS, 5)
    assert story(scene) == [("change", "stripes")]


def test_renaming_a_label_leaves_a_count_that_is_spelled_like_it(scene):
    labels = Labels(scene.tasks, scene.watches)
    labels.rename(TASK, RenameFields(label="bars", to="1"))
    scene.watch(parts=[{"region": [0, 0, 1, 1]}], reading={"kind": "count", "label": "1"})
    scene.show(BARS, 3)
    labels.rename(TASK, RenameFields(label="1", to="occupied"))
    scene.rest()
    scene.show(BARS, 5)
    assert story(scene)[0] == ("change", "1")
    assert "occupied" not in [state for _, state in story(scene)]


@pytest.mark.parametrize("writes", [2, 1000], ids=["waiting", "stored"])
def test_renaming_a_label_renames_the_parts_of_events_and_an_old_state(simulate, writes):
    scene = simulate(history=Bounds(200, 50, writes))
    labels, old = Labels(scene.tasks, scene.watches), 'Tür "zu"'
    labels.rename(TASK, RenameFields(label="bars", to=old))
    scene.watch("idle")
    scene.show(BARS, 3)
    scene.watches.set_paused("idle", True)
    scene.watch(parts=[{"region": [0, 0, 1, 1]}], reading={"kind": "count", "label": "ring"})
    scene.show(BARS, 3)
    assert [event.parts[0].state for event in events(scene)] == [old]
    labels.rename(TASK, RenameFields(label=old, to="shut"))
    assert [event.parts[0].state for event in events(scene)] == ["shut"]
    status = scene.watches.get("idle").status()
    assert (status.state, status.last_known.state) == ("shut", "shut")


def test_a_look_before_the_refit_that_a_renaming_needs_has_the_new_name(scene, monkeypatch):
    door, restore, seen = scene.watch(hold=0), LabelKind.restore, []
    scene.show(BARS, 3)

    def looking_first(*arguments):
        scene.show(noisy(BARS), 3)
        seen.append(door.status().prediction)
        return restore(*arguments)

    monkeypatch.setattr(LabelKind, "restore", looking_first)
    Labels(scene.tasks, scene.watches).rename(TASK, RenameFields(label="bars", to="stripes"))
    assert (seen[0].label, sorted(seen[0].scores)) == ("stripes", ["ring", "stripes"])
    assert story(scene) == [("change", "stripes")]


def test_a_paused_watch_leaves_its_camera_alone(scene):
    scene.watch()
    scene.show(BARS, 3)
    watch = scene.watches.set_paused("door", True)
    reads = scene.source.reads
    scene.show(RING, 30)
    assert (scene.source.reads, scene.source.is_open) == (reads, False)
    with pytest.raises(RefusedError, match="paused"):
        watch.trigger()
    watch.capture("ring")
    status = watch.status()
    assert (status.state, status.live, status.problem) == ("bars", False, None)


def test_a_salvage_keeps_events_whose_pictures_are_damaged(scene):
    scene.watch(hold=0)
    scene.show(flapping(), 2)
    with scene.store.writing() as transaction:
        transaction.sql("UPDATE history_pictures SET data = x'00' WHERE rowid = 1")
    scene.close()
    salvage(scene.folder)
    scene.restart()
    assert [(e.state, e.picture) for e in events(scene)] == [("bars", False), ("ring", True)]
