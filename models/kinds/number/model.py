"""A number task's model: its recipe and settings, fitted to its examples and their copies."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from models.arrays import Floats, Indices, slices
from models.examples import Blocks, Examples
from models.features.movements import TURNS
from models.hidden.layer import Layer
from models.inputs import Inputs
from models.kinds.kind import Answer, Influence
from models.kinds.number.axis import HARMONICS, Axis, Peaks
from models.kinds.number.rows import Rows, values_of
from models.kinds.number.scale import Scale
from models.kinds.number.text import spelled
from models.kinds.number.tolerance import COVERAGE, remoteness, tolerances
from models.learners.base import checked
from models.learners.elm import Elm, is_few
from models.readout.base import Batches, OnlineReadout
from models.readout.dual import Dual
from models.readout.primal import Primal
from models.settings import NumberSettings, Settings
from models.trust.held_out import held_out
from models.trust.verdict import HIGH_NOVELTY, Verdict, novelty

FEWEST_TO_JUDGE = 3
# `confidence` is the chance of being within this share of the scale.
NEAR = 0.05
# A stretch of the scale that is wider than this share of it, and has no example, is not taught.
_WIDEST_GAP = 1 / 3
# Up to so many examples, each one's turned copies change the answers too much to wait for.
_FEW_TURNED = 5
# Novelty is also 1 where the peak has only this share of its usual height.
_LOWEST_PEAK = 0.3
# At this many times their leverage, the examples' errors say little of a picture's.
_UNUSUAL = 8


class HeldOutNumbers(NamedTuple):
    peaks: Peaks
    remoteness: Floats
    leverage: Floats


class NumberModel:
    """See `Model`. An example's copies leave with it at once, and a new one's come with a refit."""

    def __init__(
        self, inputs: Inputs, settings: Settings, scale: Scale, examples: Examples
    ) -> None:
        self.recipe, self.inputs, self.settings, self.scale = inputs.recipe, inputs, settings, scale
        self.axis = Axis(self.chosen.low, self.chosen.high, self.chosen.period, scale.wraps)
        self.layer = draw_layer(inputs, examples)
        self.examples = len(examples.labels)
        values = values_of(examples)
        self._taught = Counter(values.tolist())
        self.stale = not self.axis.low <= values.min() <= values.max() <= self.axis.high

        rows = Rows.of(examples, settings.copies, scale, self.axis)
        rows = rows.rolled(self.chosen.roll * self.axis.period)
        self._copies = copies = rows[rows.are_copies]
        self._copy_keys = [examples.keys[owner] for owner in copies.owners]
        self._copy_h = np.empty((len(copies), self.layer.width), np.float32)
        for part in slices(len(copies), 128):
            self._copy_h[part] = self.activations(copies[part].read(examples, settings.mix))
        # Each copy's example, by its value and a fingerprint of its activations. NaN: forgotten.
        self._owner_values = values[copies.owners]
        self._probes = np.random.RandomState(0).standard_normal((self.layer.width, 4))
        prints = np.empty((self.examples, 4))

        def batches() -> Batches:
            for part in slices(self.examples, 256):
                h = self.activations(rows[part].read(examples, settings.mix))
                prints[part] = h @ self._probes
                yield h, self.axis.targets(values[part]), np.ones(len(h))
            if len(copies):
                yield self._copy_batch(np.arange(len(copies)))

        form = Dual if is_few(len(rows), self.layer) else Primal
        self.readout: OnlineReadout = form(
            self.layer.width, 2 * HARMONICS, settings.ridge, batches()
        )
        self._owner_prints = prints[copies.owners]

    @property
    def chosen(self) -> NumberSettings:
        assert self.settings.number
        return self.settings.number

    @property
    def is_turned(self) -> bool:
        return not TURNS.keys().isdisjoint(self.settings.copies)

    @property
    def span(self) -> float:
        """The scale's length, or else that of the taught values."""
        low, high = self.scale.min, self.scale.max
        return self.axis.period / 2 if low is None or high is None else high - low

    def arrays(self) -> None:
        return None

    def activations(self, blocks: Blocks) -> Floats:
        return self.layer(checked(self.inputs(blocks))).astype(np.float64)

    def answer(self, blocks: Blocks, h: Floats, sensitivity: float) -> Answer:
        peaks = self._peaks(h)
        value, taught = self._value(peaks), np.fromiter(self._taught, float)
        remote = self._remoteness(taught[None] - value)
        tolerance = float(tolerances(peaks, remote, self.axis, self.chosen)[0])
        calibration, leverage = self.settings.calibration, float(self.readout.leverage(h)[0])
        flatness = _LOWEST_PEAK * self.chosen.usual_height / float(peaks.heights[0])
        # A blank picture's features are zeros, which have no leverage.
        if sum(share for name, share in self.settings.mix.items() if blocks[name].any()) < 0.5:
            flatness = math.inf
        limit = calibration.novelty_limit or 0.0
        found = novelty(max(leverage, min(flatness, 10) * limit), calibration, sensitivity)
        usual = (calibration.usual_novelty or 0) * limit
        if usual and leverage > _UNUSUAL * usual:
            tolerance = min(tolerance * (leverage / (_UNUSUAL * usual)) ** 2, self.span)
        # As if errors fell off exponentially, with nine in ten inside the tolerance.
        confidence = 1 - (1 - COVERAGE) ** (NEAR * self.span / tolerance)
        if self.chosen.tolerance is None:
            # One value, and no scale, says nothing of how far others lie.
            unbounded = len(self._taught) == 1 and None in (self.scale.min, self.scale.max)
            span = max(abs(value), 1) if unbounded else self.span / (1 + self.scale.wraps)
            confidence, tolerance = 0.0, max(tolerance, span)

        verdict: Verdict = "unsure"
        if found is not None and found > 1:
            verdict = "unknown"
        elif found is not None and found <= HIGH_NOVELTY and confidence >= COVERAGE:
            is_taught = self._is_taught(value, tolerance, leverage <= usual)
            verdict = "sure" if is_taught and leverage <= _UNUSUAL * usual else "unsure"
        label, digits = self.rounded(value), self._decimals + 2
        return Answer(
            label=label,
            confidence=confidence,
            scores={label: confidence},
            verdict=verdict,
            novelty=found,
            value=self._on_scale(round(value, digits)),
            tolerance=float(f"{tolerance:.3g}"),
        )

    def guess(self, blocks: Blocks, h: Floats) -> str:
        return self.rounded(self._value(self._peaks(h)))

    def rounded(self, value: float) -> str:
        return spelled(self._on_scale(round(value, self._decimals)))

    def influence(self, h: Floats, label: str) -> Influence:
        # The curve is a sum of one bump for each row, scaled by hᵢᵀ(HᵀH + λI)⁻¹h.
        solved, of_copies = self.readout.solve(h)[0], defaultdict[str, float](float)

        def bumps(values: Floats) -> Floats:
            return np.maximum(self.axis.bump(values - float(label), self.chosen.harmonics), 0)

        pushes = self._copy_h @ solved * bumps(self._owner_values + self._copies.offsets)
        for key, push in zip(self._copy_keys, np.nan_to_num(pushes).tolist(), strict=True):
            of_copies[key] += push
        return Influence(solved, of_copies, lambda other: bumps(np.array([float(other)])).item())

    def change(self, h: Floats, *, learn: str | None = None, forget: str | None = None) -> None:
        copies, one = np.zeros(0, np.intp), np.ones(1)
        if forget is not None:
            value, copies = float(forget), self._copies_of(h, float(forget))
            self.readout.remove(h, self.axis.targets(np.array([value])), one)
            self.readout.remove(*self._copy_batch(copies))
            self._owner_values[copies] = np.nan
            self._taught -= Counter([value])
            self.examples -= 1
        if learn is not None:
            value, readout = float(learn), self.readout
            rows = self.examples + len(self._copies)
            if isinstance(readout, Dual) and not is_few(rows * 2 // 3, self.layer):
                ridge = self.settings.ridge
                self.readout = Primal(self.layer.width, 2 * HARMONICS, ridge, readout.batches())
            self._owner_values[copies] = value
            self.readout.add(h, self.axis.targets(np.array([value])), one)
            self.readout.add(*self._copy_batch(copies))
            self._taught[value] += 1
            self.examples += 1
            self.stale |= not self.axis.low <= value <= self.axis.high
        self.stale |= bool(self.scale.degrees) and self.examples <= _FEW_TURNED

    def rounding_error(self) -> float:
        return self.readout.drift()

    def is_outgrown(self, counts: Mapping[str, int], changes: int) -> bool:
        return 4 * changes > self.settings.examples

    def held_out(self, examples: Examples, some: Indices, groups: Indices) -> HeldOutNumbers:
        """For whole groups of the fitted examples, each without its copies too."""
        copies = np.flatnonzero(np.isin(self._copies.owners, some))
        copy_h, copy_targets, _ = self._copy_batch(copies)

        def activations(rows: Indices) -> Floats:
            h, real = np.empty((len(rows), self.layer.width)), rows < len(some)
            h[real] = self.activations(examples.read(some[rows[real]], self.settings.mix))
            h[~real] = copy_h[rows[~real] - len(some)]
            return h

        targets = np.vstack([self.axis.targets(values_of(examples)[some]), copy_targets])
        owners = np.concatenate([some, self._copies.owners[copies]])
        held = held_out(self.readout, activations, targets, np.ones(len(owners)), groups[owners])
        values, peaks, remote = values_of(examples), [], []
        others = np.argsort(values, kind="stable")[:: len(values) // 1000 + 1]
        for part in slices(len(some), 256):
            peaks.append(self.axis.peaks(held.scores[part], self.chosen.harmonics))
            away = values[others] - peaks[-1].values[:, None]
            away[groups[others] == groups[some[part], None]] = np.nan
            remote.append(self._remoteness(away))
        joined = Peaks(*map(np.concatenate, zip(*peaks, strict=True)))
        return HeldOutNumbers(joined, np.concatenate(remote), held.leverage[: len(some)])

    def _remoteness(self, away: Floats) -> Floats:
        if self.is_turned:
            return np.ones(len(away))
        below, above = self.axis.neighbours(away)
        return remoteness(below / self.axis.period, above / self.axis.period)

    def _peaks(self, h: Floats) -> Peaks:
        return self.axis.peaks(h @ self.readout.beta, self.chosen.harmonics)

    def _value(self, peaks: Peaks) -> float:
        alone = len(self._taught) == 1 and not self.is_turned
        return next(iter(self._taught)) if alone else float(peaks.values[0])

    @property
    def _decimals(self) -> int:
        """Down to the first digit that the tolerance leaves in doubt."""
        span = min(self.span, self.axis.period)
        step = np.clip(self.chosen.tolerance or span, span / 1000, span / 50)
        return -math.floor(math.log10(step))

    def _on_scale(self, value: float) -> float:
        """Rounding must not take an answer past an end."""
        low, high = self.scale.min, self.scale.max
        if low is not None and (value < low or (self.scale.wraps and value >= self.axis.high)):
            return low
        return value + 0.0 if high is None else min(value + 0.0, high)

    def _is_taught(self, value: float, tolerance: float, is_usual: bool) -> bool:
        """Whether examples lie on both sides of the value, and not too far apart.

        A picture from beyond the last example reads as a value just short of it. So near an end of
        what was taught, or of a wide gap, it must also be as like the examples as they usually are.
        """
        if self.stale or self.examples < FEWEST_TO_JUDGE or len(self._taught) < 2:
            return False
        if self.is_turned:
            return True
        away = np.fromiter(self._taught, float) - value
        if self.scale.wraps:
            away = np.concatenate([away % self.axis.period, away % -self.axis.period])
        slack = min(tolerance, self.axis.period / 200)
        above, below = away[away >= -slack], -away[away <= slack]
        if not (len(above) and len(below)):
            return False
        widest = _WIDEST_GAP * self.axis.period / (1 if self.scale.wraps else 2)
        if above.min() + below.min() > widest and abs(away).min() > tolerance:
            return False
        ends = (above, self.scale.max), (below, self.scale.min)
        return is_usual or all(
            ((side > tolerance) & (side < widest)).any()
            or (not self.scale.wraps and end is not None and abs(end - value) <= 2 * tolerance)
            for side, end in ends
        )

    def _copies_of(self, h: Floats, value: float) -> Indices:
        """Activations differ in their last bits from call to call, so a hash would not do."""
        wanted = h[0] @ self._probes
        near = np.linalg.norm(self._owner_prints - wanted, axis=1) <= 1e-4 * np.linalg.norm(wanted)
        owners = self._copies.owners[near & (self._owner_values == value)]
        return np.flatnonzero(np.isin(self._copies.owners, owners[:1]))

    def _copy_batch(self, some: Indices) -> tuple[Floats, Floats, Floats]:
        values = self._owner_values[some] + self._copies.offsets[some]
        return self._copy_h[some].astype(np.float64), self.axis.targets(values), np.ones(len(some))


def draw_layer(inputs: Inputs, examples: Examples) -> Layer:
    """Random weights depend on the rows' width alone."""
    first = np.zeros(1, np.intp)
    return Elm(**inputs.learner_options()).draw_layer(inputs.rows(examples, first), first)
