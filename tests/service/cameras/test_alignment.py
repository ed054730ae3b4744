"""Where regions go when a camera moves, and that they stay when anything else does."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from service import pictures
from service.cameras.alignment import Alignment, SavedAlignment
from service.cameras.source import Frame
from tests.support.clock import FakeClock
from tests.support.knocks import infrared, jpeg, knocked, middle, middle_after, noisy, yard

REGION = (0.55, 0.3, 0.75, 0.6)
KNOCK = (0.04, -0.03, 2.5)
YARD = yard()


class Rig:
    def __init__(self, first, region=REGION):
        self.clock, self.region, self.size, self.checks = FakeClock(), region, first.size, 0
        self._open(SavedAlignment())
        self.show(first)

    def _open(self, stored):
        self.alignment = Alignment(stored, self.clock, self._note)
        self.alignment.follow([self.region])

    def _note(self):
        self.checks += 1

    def restart(self):
        self._open(SavedAlignment.model_validate_json(self.alignment.saved().model_dump_json()))

    def show(self, image, seconds=1):
        data = jpeg(image)
        small = pictures.decode(data, min_side=min(image.size) // 4)
        for _ in range(seconds):
            self.clock.advance(1)
            self.frame = Frame.now(data, self.clock)
            self.alignment.observe(self.frame, lambda _: small)
        return self.location.view

    @property
    def location(self):
        return self.alignment.locate(self.region)

    def error(self, *knock):
        """In pixels of the first frame."""
        assert self.location.view == "known"
        found = middle(self.location.place, self.size)
        return abs(found - middle_after(self.region, self.size, *knock))


@pytest.fixture(scope="module")
def lot(data):
    return [Image.open(path) for path in sorted((data / "pklot-frames").glob("*.jpg"))]


@pytest.mark.parametrize("knock", [KNOCK, (-0.05, 0.05, -3), (0.003, 0, 0), (0, 0, 0.5)])
def test_a_knock_is_followed_in_its_first_frame(lot, knock):
    rig = Rig(lot[0])
    rig.show(knocked(lot[1], *knock))
    assert rig.error(*knock) < 1
    shift = rig.alignment.shift(REGION)
    assert (shift.x, shift.y) == pytest.approx(knock[:2], abs=0.001)
    assert shift.degrees == pytest.approx(knock[2], abs=0.06)
    rig.show(lot[2])
    assert rig.error() < 1


def test_a_meter_is_cut_as_it_was_before_a_knock(data):
    first, *_, last = map(Image.open, sorted((data / "water-meter-frames/train").iterdir()))
    dial = (0.534, 0.606, 0.684, 0.756)
    for knock in (0.006, -0.003, 0), (0.03, 0.02, -3):
        rig = Rig(first, dial)
        rig.show(knocked(last, *knock))
        assert rig.error(*knock) < 0.5
        after = rig.frame.data
        before, followed, stayed = (
            np.asarray(pictures.decode(data, place), float)[:46, :46]
            for data, place in [(jpeg(last), dial), (after, rig.location.place), (after, dial)]
        )
        assert np.abs(followed - before).mean() < np.abs(stayed - before).mean() / 2


def test_other_days_and_weather_lose_nothing(lot):
    rig = Rig(lot[0])
    for frame in lot[3::3]:
        rig.show(frame, 2)
        # This camera does wander by a few pixels between days.
        assert rig.error() < 8
    rig.show(lot[0])
    assert rig.error() < 1.5


def test_slow_creep_adds_up():
    rig = Rig(YARD)
    for step in range(1, 21):
        rig.show(knocked(YARD, step * 0.0004))
    assert rig.error(0.008) < 1


@pytest.mark.parametrize(
    "night", [infrared, lambda view, seed=0: noisy(view, 7, 0.12, seed)], ids=["infrared", "dark"]
)
def test_nightfall_is_no_knock_and_a_knock_at_night_is_followed(lot, night):
    rig = Rig(lot[0])
    rig.show(night(lot[0]), 15)
    assert rig.location.place == REGION
    rig.show(night(knocked(lot[0], *KNOCK), 1))
    assert rig.error(*KNOCK) < 2


def test_a_night_that_shares_nothing_with_the_day_keeps_the_shift_and_is_then_a_reference():
    rig, lamps, further = Rig(YARD), infrared(yard(1)), (0.06, -0.03, 2.5)
    rig.show(knocked(YARD, *KNOCK))
    rig.show(knocked(lamps, *KNOCK), 15)
    assert rig.error(*KNOCK) < 1
    rig.restart()
    rig.show(knocked(lamps, *further))
    assert rig.error(*further) < 1
    rig.show(Image.new("RGB", YARD.size), 40)
    assert rig.error(*further) < 1


@pytest.mark.parametrize("slide", [0.004, 0.03])
@pytest.mark.parametrize(("width", "region"), [(0.6, REGION), (0.9, (0, 0, 0.9, 1))])
def test_a_door_that_fills_most_of_the_view_is_no_knock(slide, width, region):
    rig = Rig(YARD, region)
    for step in range(1, 5):
        view = YARD.copy()
        view.paste(knocked(YARD, 0, step * slide).crop((0, 0, width * 640, 360)))
        assert rig.show(view, 4) == "known"
        assert rig.location.place == region


def test_a_lorry_that_parks_and_rolls_on_is_no_knock(lot):
    rig, lorry = Rig(lot[0]), yard(2, (700, 720))
    for left in 0, 4, 30, 500:
        view = lot[0].copy()
        view.paste(lorry, (left, 0))
        assert rig.show(view, 12) == "known"
        assert rig.location.place == REGION


def test_a_region_that_covers_nearly_all_still_follows():
    rig = Rig(YARD, (0.02, 0.02, 0.98, 0.98))
    rig.show(knocked(YARD, *KNOCK))
    assert rig.error(*KNOCK) < 1
    assert 0 < rig.location.outside < 0.1


def test_a_caption_neither_holds_the_regions_nor_hides_a_loss():
    def captioned(view):
        view = view.copy()
        ImageDraw.Draw(view).text((10, 10), "2031-05-06 07:08:09 Tuesday  Yard", font_size=24)
        return view

    rig = Rig(captioned(yard(things=50)))
    rig.show(captioned(knocked(yard(things=50), *KNOCK)))
    assert rig.error(*KNOCK) < 1
    assert rig.show(captioned(yard(3)), 12) == "lost"


def test_a_plain_scene_is_never_moved_or_lost():
    def wall(seed, level, mug):
        view = Image.new("RGB", (320, 240), (level, level, level - 10))
        ImageDraw.Draw(view).ellipse((mug, 150, mug + 50, 200), "navy")
        return noisy(view, 8, seed=seed)

    rig = Rig(wall(0, 150, 30))
    for seed, (level, mug) in enumerate([(150, 36), (150, 50), (90, 200), (220, 400)], 1):
        assert rig.show(wall(seed, level, mug), 12) == "known"
        assert rig.location.place == REGION
    assert rig.show(yard(size=(320, 240)), 12) == "known"


def test_cats_that_fill_the_view_are_no_loss(data):
    cats = sorted((data / "catflap/test/head").iterdir())[:240:8]
    rig = Rig(Image.open(cats[0]))
    views = [rig.show(Image.open(cat)) for cat in cats[1:]]
    assert "lost" not in views
    # Only the first visit raises a doubt.
    assert set(views[3:]) == {"known"}


@pytest.mark.parametrize(
    "elsewhere",
    [yard(5), knocked(YARD, degrees=30), noisy(Image.new("RGB", YARD.size, "grey"))],
    ids=["another scene", "turned far", "covered"],
)
def test_a_view_is_lost_once_another_has_lasted_and_is_found_again(elsewhere):
    rig = Rig(YARD)
    assert rig.show(elsewhere, 9) == "doubtful"
    assert rig.show(elsewhere, 3) == "lost"
    rig.restart()
    assert rig.location.view == "lost"
    assert rig.show(Image.new("RGB", YARD.size), 2) == "lost"
    rig.show(knocked(YARD, *KNOCK))
    assert rig.error(*KNOCK) < 1


def test_an_accepted_view_is_followed_and_can_be_lost_in_its_turn():
    rig = Rig(YARD)
    rig.show(knocked(YARD, *KNOCK))
    assert rig.show(yard(5), 12) == "lost"
    rig.alignment.accept()
    rig.show(yard(5), 12)
    assert rig.error() == 0
    rig.show(knocked(yard(5), *KNOCK))
    assert rig.error(*KNOCK) < 1
    assert rig.show(yard(6), 12) == "lost"


def test_another_resolution_changes_nothing(lot):
    rig = Rig(lot[0])
    for size in (640, 360), (1920, 1080), (640, 480):
        assert rig.show(lot[0].resize(size)) == "known"
        assert rig.location.place == REGION
    rig.show(knocked(lot[0], *KNOCK).resize((640, 360)))
    assert rig.error(*KNOCK) < 1


def test_an_earlier_frame_keeps_its_own_place():
    rig = Rig(YARD)
    earlier = rig.frame
    rig.show(knocked(YARD, *KNOCK))
    assert rig.alignment.locate(REGION, earlier).place == REGION != rig.location.place


def test_a_frame_that_was_skipped_is_placed_when_it_is_asked_for():
    rig, skipped = Rig(YARD), []
    for view in YARD, knocked(YARD, *KNOCK):
        rig.clock.advance(1)
        skipped.append(Frame.now(jpeg(view), rig.clock))
    rig.show(knocked(YARD, *KNOCK))
    for frame in skipped:
        rig.alignment.observe(frame, None)
    places = [rig.alignment.locate(REGION, frame).place for frame in skipped]
    assert places == [REGION, rig.location.place]


def test_a_backup_s_region_joins_those_that_were_drawn_after_a_knock():
    backup, rig = Rig(YARD), Rig(knocked(YARD, *KNOCK), (0.1, 0.1, 0.2, 0.2))
    rig.show(knocked(YARD, 0.01))
    rig.alignment.adopt(backup.alignment.saved(), [REGION])
    rig.region = REGION
    assert rig.error(0.01) < 1


def test_noise_changes_nothing_and_is_seldom_checked(lot, monkeypatch):
    rig, checks = Rig(lot[0]), []
    decode = pictures.decode
    views = [noisy(lot[0], 6, seed=seed) for seed in range(3)]
    monkeypatch.setattr(
        pictures,
        "decode",
        lambda data, min_side: checks.append(min_side == 216) or decode(data, min_side=min_side),
    )
    for view in views * 4:
        rig.show(view, 6)
    assert (sum(checks), rig.checks) == (2, 3)
