"""Carries and rising values, with the parts' answers given and no pictures."""

import random
from decimal import Decimal
from types import SimpleNamespace

import pytest

from device.demo.meter import positions
from models.kinds.number.scale import Scale
from service.cameras.source import Frame
from service.errors import RefusedError
from service.messages import PartAnswer, Prediction
from service.watches.dead_band import DeadBand
from service.watches.readings.definition import Digits, Part
from service.watches.readings.digits import Meter
from service.watches.readings.rising import RisingState
from service.watches.state import HeldState
from service.watches.status import SavedState

WHOLE = 0, 0, 1, 1


def task(**scale):
    options = SimpleNamespace(scale=Scale(min=0, max=10, wraps=True, **scale))
    return SimpleNamespace(
        kind=SimpleNamespace(discrete=False), record=SimpleNamespace(options=options)
    )


# Wheel, dial, label.
TASKS = SimpleNamespace(find={"w": task(), "d": task(degrees=360), "l": None}.get)


class Scene:
    """A meter whose parts are named by letters, looked at once a minute."""

    def __init__(self, kinds="wwwwww", **fields):
        self.kinds, self.reading, self.now = kinds, Digits(kind="digits", **fields), 0
        self.meter = Meter(self.reading, [Part(region=WHOLE)] * len(kinds), kinds, TASKS)
        self.held = RisingState(SavedState(), self.reading, len(kinds))

    def read(self, found, doubtful=()):
        parts = [
            PartAnswer(
                region=WHOLE,
                task=kind,
                region_now=None,
                state="read",
                label=f"{position:g}",
                value=None if kind == "l" else position % 10,
                verdict="unsure" if number in doubtful else "sure",
            )
            for number, (kind, position) in enumerate(zip(self.kinds, found, strict=True))
        ]
        answer = self.meter.read(parts, self.held.state)
        return Prediction(**dict(answer), task="w", revision=0, parts=parts)

    def show(self, found, frames=1, doubtful=()):
        found = found if isinstance(found, list) else positions(found, len(self.kinds))
        for _ in range(frames):
            self.now += 60
            frame = Frame(b"", time=self.now, monotonic=self.now)
            self.held.read(self.read(found, doubtful), frame, 2)
        return self.held.state

    def restart(self, *, after):
        saved = SavedState(state=self.held.state, last_known=self.held.last_known)
        self.held, self.now = RisingState(saved, self.reading, len(self.kinds)), self.now + after


def geared(steps, count):
    return [steps / 10**place % 10 for place in reversed(range(count))]


@pytest.mark.parametrize(
    ("kinds", "shown"),
    [
        ("wwwwww", lambda steps: positions(steps, 6)),
        ("dddddd", lambda steps: geared(steps, 6)),
        ("wwwwww", lambda steps: geared(steps, 6)),
        ("wwwddd", lambda steps: [*positions(steps / 100, 4)[:3], *geared(steps, 3)]),
    ],
    ids=["wheels", "dials", "geared wheels", "wheels over dials"],
)
def test_noisy_parts_read_right_through_a_carry(kinds, shown):
    scene, noise = Scene(kinds), random.Random(0)
    for tenths in range(129_450, 130_200):
        found = [position + noise.uniform(-0.2, 0.2) for position in shown(tenths / 10)]
        assert scene.read(found).value == pytest.approx(tenths / 10, abs=0.21)


def test_a_dial_whose_error_grows_past_half_a_digit_is_still_read_right():
    scene = Scene("ddd")
    for steps in range(100, 165):
        hundreds, tens, ones = geared(steps, 3)
        answer = scene.read([hundreds, tens + (steps - 100) / 100, ones])
        assert answer.value == steps
    assert answer.verdict == "unsure"


def test_a_last_wheel_at_rest_shows_its_digit_and_all_zeros_are_zero():
    scene = Scene("www", decimals=2)
    labels = [scene.read([1, 2, last]).label for last in (2.85, 3, 3.5)]
    assert labels == ["1.23"] * 3
    assert (answer := scene.read([9.95, 0, 9.9])).label == "0.00"
    assert answer.value == 0


def test_a_part_that_does_not_fit_or_is_no_digit_is_not_sure():
    assert Scene("ww").read([3.4, 5]).verdict == "unsure"
    assert Scene("ll").read([-1, 5]).verdict == "unknown"


def test_labels_that_turn_over_one_by_one_never_pass_through_a_false_value():
    scene = Scene("llllll", rising=True)
    states = [
        scene.show([*map(int, digits)], 5)
        for digits in ("012999", "013999", "013099", "012009", "012000", "013000", "013001")
    ]
    assert states == ["12999"] * 4 + ["13000", "13000", "13001"]


@pytest.mark.parametrize(
    ("kinds", "typed", "shares"),
    [
        ("wwww", "129,95", ["1", "2.5", "9.5", "9.5"]),
        ("wwww", "12.3 m³", ["0", "1", "2", "3"]),
        ("dddd", "906.098", ["9.061", "0.61", "6.098", "0.98"]),
        ("llll", "129.97", ["1", "2", "9", "9"]),
    ],
)
def test_a_typed_reading_is_shared_among_the_parts(kinds, typed, shares):
    meter = Scene(kinds, decimals=1, unit="m3").meter
    assert meter.shares(meter.typed(typed)) == shares


@pytest.mark.parametrize("typed", ["0123", "1000.0", "-1", "full", "1,000"])
def test_what_the_meter_cannot_show_is_refused(typed):
    with pytest.raises(RefusedError) as refusal:
        Scene("wwww", decimals=1).meter.typed(typed)
    assert refusal.value.code == "bad_label"


def test_a_running_meter_is_published_two_frames_behind():
    scene = Scene(rising=True)
    assert [scene.show(steps) for steps in (100, 107, 131, 190)] == [None, None, "100", "107"]


def test_a_fall_and_a_jump_are_held_back_and_named():
    scene = Scene(rising=True, max_per_hour=600)
    scene.show(12345, 3)
    for wild, reason in (12045, "fall"), (19345, "jump"):
        assert scene.show(wild, 20) == "12345"
        assert (scene.held.held_back.reason, scene.held.held_back.value) == (reason, wild)
    assert scene.show(12350, 3) == "12350"
    assert scene.held.held_back is None


def test_a_rise_that_was_too_fast_is_published_once_time_allows():
    scene = Scene(rising=True, max_per_hour=600)
    scene.show(12345, 3)
    assert scene.show(12645, 25) == "12345"
    assert scene.show(12645, 10) == "12645"


def test_a_wild_frame_after_a_week_offline_does_not_stick():
    scene = Scene(rising=True, max_per_hour=600)
    scene.show(12345, 3)
    scene.restart(after=7 * 86_400)
    assert scene.show(99345, 2) == "12345"
    assert scene.show(15345, 3) == "15345"


def test_a_doubtful_wheel_follows_the_lower_ones_however_long_it_is_misread():
    scene = Scene(rising=True)
    scene.show(17998, 3)
    assert scene.show([0, 1, 9.6, 0, 0, 4], 500, doubtful={2}) == "18004"
    assert scene.held.held_back.reason == "doubt"


def test_a_wheel_that_has_misled_must_then_last_longer():
    scene = Scene(rising=True)
    scene.show(12345, 3)
    for frames in 2, 4, 6:
        assert scene.show(17345, frames) == scene.show(12345) == "12345"


def test_the_value_counts_on_past_all_nines_and_can_be_set():
    scene = Scene("www", rising=True)
    scene.show(998, 3)
    assert scene.show(2, 3) == "1002"
    assert scene.show(997, 5) == "1002"
    scene.held.set(Decimal(1), scene.now, scene.now)
    assert scene.show(2, 3) == "2"


@pytest.mark.parametrize(
    ("answers", "states"),
    [
        ("50 55 60 65 70", "50 50 55 55 65"),
        ("50 90 50 55 90 55", "50 50 50 50 55 55"),
        ("50 45 55 45 55", "50 50 50 50 50"),
    ],
    ids=["never at rest", "glitches", "noise on both sides"],
)
def test_a_number_gets_through_its_hold_by_leaving_the_state_one_way(answers, states):
    held, found = HeldState(SavedState(), confirmed=True), []
    for second, answer in enumerate(answers.split()):
        held.observe(answer, Frame(b"", second, second), 1, DeadBand(1))
        found.append(held.state)
    assert found == states.split()
