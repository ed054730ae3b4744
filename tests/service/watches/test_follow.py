"""Learning from another sensor, on a simulated clock."""

from collections import Counter

import pytest

from models.recipe import Recipe
from service.errors import RefusedError
from service.store.store import MEGABYTE
from service.store.transaction import Transaction
from service.teaching.sensor import label_of
from service.teaching.settling import RESTLESS
from service.watches.definition import DAY, Follow
from tests.support.pictures import drawn
from tests.support.scenes import BARS, RING, blocks, noisy

REED = {"topic": "reed", "labels": {"OFF": "bars", "ON": "ring"}}
PLC = REED | {"mode": "event"}


def followed(scene):
    """The label and picture of each example that the sensor has taught."""
    with scene.store.reading() as view:
        return [
            (e.label, view.picture(e.picture))
            for e in scene.task.examples.search(origin="follow:door")
        ]


@pytest.mark.parametrize(
    ("payload", "field", "label"),
    [
        (b"ON", None, "on"),
        (b"\xef\xbb\xbf on\r\n", None, "on"),
        (b'"ON"', None, "on"),
        (b"1.0", None, "one"),
        (b"unavailable", None, None),
        (b"", None, None),
        (b"\xff\xfe\xfd", None, None),
        (b'{"contact": false}', "contact", "no"),
        (b'{"contact": null}', "contact", None),
        (b'{"battery": 1}', "contact", None),
        (b'{"a": {"b": [0, 1]}}', "a.b.1", "one"),
        (b'{"a.b": "ON"}', "a.b", "on"),
        (b'{"a": "ON"}', "a.0", None),
        (b"ON", "contact", None),
        (b"[" * 60_000, "a", None),
    ],
    ids=lambda value: str(value)[:24],
)
def test_payloads_become_labels(payload, field, label):
    follow = Follow(topic="t", field=field, labels={"ON": "on", "1": "one", "False": "no"})
    assert label_of(payload, follow) == label


def test_a_state_is_taught_once_the_scene_has_settled(simulate):
    scene = simulate(0)
    door = scene.watch(follow=REED)
    scene.show(BARS, 10)
    assert "No live message" in door.status().agreement.note
    scene.wire.say("reed", "OFF")
    scene.show(BARS, 10)
    scene.show(noisy(BARS), 20)
    # The switch opens with the first inch, and the camera lags behind it.
    scene.wire.say("reed", "ON")
    scene.show(BARS, 2)
    scene.show(blocks, 15)
    scene.show(RING, 10)
    # It closes only with the last inch.
    scene.show(blocks, 15)
    scene.show(BARS, 2)
    scene.wire.say("reed", "OFF")
    scene.show(BARS, 10)
    assert followed(scene) == [("bars", BARS), ("ring", RING)]
    assert door.status().state == "bars"


def test_a_scene_that_never_rests_is_taught_far_from_any_change(simulate):
    scene = simulate(0)
    scene.watch(interval=10, follow=REED)
    scene.wire.say("reed", "OFF")
    scene.show(blocks, 3 * RESTLESS, step=10)
    scene.wire.say("reed", "ON")
    scene.show(blocks, RESTLESS, step=10)
    assert followed(scene) == [("bars", blocks(6))]


@pytest.mark.parametrize("lapse", ["old", "unmapped", "outage", "reconnect"])
def test_a_value_that_may_no_longer_hold_teaches_nothing(simulate, lapse):
    scene = simulate(0)
    door = scene.watch(follow=REED | {"max_age": 60})
    scene.wire.say("reed", "OFF")
    scene.show(BARS, 60 if lapse == "old" else 5)
    if lapse == "unmapped":
        scene.wire.say("reed", "unavailable")
    elif lapse == "outage":
        scene.wire.problem = "Lost the broker."
    elif lapse == "reconnect":
        scene.wire.reconnect()
    scene.show(RING, 20)
    assert followed(scene) == [("bars", BARS)]
    assert door.status().agreement.note
    scene.wire.reconnect()
    scene.wire.say("reed", "ON")
    scene.show(RING, 5)
    assert (len(followed(scene)), door.status().agreement.note) == (2, None)


@pytest.mark.parametrize("delay", [0, 3])
def test_an_event_labels_the_frame_of_its_moment(simulate, delay):
    scene = simulate(0)
    scene.watch(interval=None, follow=PLC | {"delay": delay})
    verdicts = ["OFF", "ON", "JAM", "ON", "OFF", None, None, None]
    for part in range(8):
        scene.show(blocks(part), 0.5, step=0.25)
        if part >= delay and verdicts[part - delay]:
            scene.wire.say("reed", verdicts[part - delay])
        scene.show(blocks(part), 0.5, step=0.25)
    labels = {0: "bars", 1: "ring", 3: "ring", 4: "bars"}
    assert followed(scene) == [(label, blocks(part)) for part, label in labels.items()]


def test_an_event_from_a_time_without_frames_teaches_nothing(simulate):
    scene = simulate(0)
    door = scene.watch(follow=PLC | {"delay": 30})
    scene.show(BARS, 5)
    scene.wire.say("reed", "OFF")
    scene.show(BARS)
    assert (followed(scene), "no frame" in door.status().agreement.note) == ([], True)


def test_agreement_is_counted_before_learning_and_only_mistakes_are_kept(scene):
    scene.watch(follow=PLC)
    for picture, said in (BARS, "OFF"), (RING, "ON"), (BARS, "OFF"), (drawn("dots"), "ON"):
        scene.show(picture)
        scene.wire.say("reed", said)
        scene.show(picture)
    assert followed(scene) == [("ring", drawn("dots"))]
    scene.restart()
    assert scene.watches.get("door").status().agreement.model_dump(exclude={"note"}) == {
        "checks": 4,
        "agreed": 3,
        "share": 0.75,
        "taught": 1,
        "labels": {"bars": {"checks": 2, "agreed": 2}, "ring": {"checks": 2, "agreed": 1}},
    }


def test_a_sensor_does_not_overrule_a_person(scene):
    door = scene.watch(follow=PLC)
    scene.show(BARS)
    example = door.capture("bars").id
    scene.wire.say("reed", "ON")
    scene.show(BARS)
    assert [(e.id, e.label) for e in scene.task.examples.search()[24:]] == [(example, "bars")]


def test_a_deleted_watch_stops_following(scene):
    scene.watch(follow=PLC)
    scene.show(drawn("dots"))
    scene.wire.say("reed", "ON")
    scene.watches.delete("door")
    scene.show(drawn("dots"))
    assert (followed(scene), scene.wire.handlers) == ([], [])


def test_a_month_of_ever_new_frames_stays_within_its_budget(simulate, monkeypatch):
    # Their cached features are bounded by the examples, but come whenever a refit happens to run.
    monkeypatch.setattr(Recipe, "learns_copies", False)
    daily = 0.04 * MEGABYTE
    scene = simulate(2, daily_mb=0.04, per_label=20)
    scene.watch(interval=None, follow=PLC)
    scene.task.configure(sensitivity=1)
    kept, sizes = {}, []
    for number in range(30 * 12):
        if number == 100:
            scene.restart()
        scene.show(blocks(number), DAY / 12, step=DAY / 12)
        # The rare label comes late in the day.
        scene.wire.say("reed", "ON" if number % 12 == 11 else "OFF")
        scene.step()
        for example in scene.task.examples.search(origin="follow", newest_first=True, limit=1):
            kept.setdefault(example.id, (example.time, len(blocks(number)) + 4 * 1536))
        sizes.append(scene.store.size())

    spent = [
        sum(size for t, size in kept.values() if 0 <= end - t < DAY) for end, _ in kept.values()
    ]
    assert daily / 2 < max(spent) <= daily
    assert len(kept) > 60
    assert Counter(e.label for e in scene.task.examples.search(origin="follow")) == {
        "bars": 20,
        "ring": 20,
    }
    assert len(scene.task.examples.search(origin="http")) == 4
    assert max(sizes[-12:]) - max(sizes[-72:-60]) < daily


def test_following_leaves_room_under_a_quota(simulate):
    scene = simulate(0, quota_mb=0.5)
    door = scene.watch(interval=None, follow=PLC)
    for number in range(60):
        scene.show(blocks(number))
        scene.wire.say("reed", ("ON", "OFF")[number % 2])
        scene.step()
    assert "nearly full" in door.status().agreement.note
    scene.rest()  # The copies' features come with the refit.
    for number in range(5):
        scene.teach(drawn("bars", number), "bars")


def test_at_the_cap_a_refused_frame_costs_neither_an_example_nor_budget(simulate, monkeypatch):
    def refuse(*_):
        raise RefusedError("storage_full", "The card is full.")

    # The day's budget has room for two examples of a label.
    scene = simulate(0, per_label=1, daily_mb=5 * (len(blocks(0)) + 4 * 1536) / MEGABYTE)
    door = scene.watch(interval=None, follow=PLC)

    def sense(number):
        scene.show(blocks(number))
        scene.wire.say("reed", "ON")
        scene.step()

    sense(0)
    with monkeypatch.context() as patch:
        patch.setattr(Transaction, "add_example", refuse)
        sense(1)
    assert (followed(scene), door.status().agreement.note) == (
        [("ring", blocks(0))],
        "The card is full.",
    )
    sense(2)
    assert followed(scene) == [("ring", blocks(2))]


def test_the_status_counts_what_the_sensor_has_taught_and_gives_the_frames_age(simulate):
    scene = simulate(0)
    door, other = scene.watch(follow=REED), scene.watch("other", follow=REED | {"topic": "silent"})
    scene.show(BARS, 10)
    scene.wire.say("reed", "OFF")
    scene.show(BARS, 10)
    assert (door.status().agreement.taught, other.status().agreement.taught) == (1, 0)
    scene.task.forget_unchanged(scene.task.examples.search(origin="follow"))
    scene.clock.advance(7)
    assert (door.status().agreement.taught, door.status().age) == (0, 7)
