"""The laws for a number's model, with and without turned copies, and the reading of its labels."""

import numpy as np
import pytest

from models.errors import LabelError
from models.examples import Examples
from models.features.movements import TURNS
from models.features.registry import WIDTHS
from models.kinds.number.kind import NumberKind
from models.kinds.number.scale import Scale
from models.recipe import Recipe

BLOCKS = ("washes",)
WAVES = np.random.RandomState(0).normal(0, 0.05, (6, WIDTHS["washes"]))
VALUES = np.random.RandomState(1).uniform(0, 10, 12).round(2)
DIAL = Scale(min=0, max=10, wraps=True, degrees=360)


def blocks_of(values):
    angles = np.outer(values, [1, 2, 3]) * 2 * np.pi / 10
    return {"washes": (np.hstack([np.cos(angles), np.sin(angles)]) @ WAVES).astype(np.float32)}


def examples_of(shown, labels=None):
    def read_copies(some, alteration, _):
        return blocks_of(shown[some] + 10 * TURNS.get(alteration, 0.001))

    return Examples(
        list(map(str, shown if labels is None else labels)),
        lambda _: np.arange(len(shown)),
        lambda some, _: blocks_of(shown[some]),
        list(map(str, shown)),
        read_copies,
    )


def curves(model):
    return model.activations(blocks_of(np.linspace(0, 10, 7))) @ model.readout.beta


@pytest.mark.parametrize("hidden", [0, 12, 1500])
@pytest.mark.parametrize("scale", [DIAL, Scale()], ids=["turned", "moved"])
def test_forgetting_and_correcting_take_the_copies_along(scale, hidden):
    kind, recipe = NumberKind(scale), Recipe(hidden=hidden, ridge=0.01)
    model = kind.fit(recipe, BLOCKS, examples_of(VALUES))
    assert model.settings.copies
    model.change(model.activations(blocks_of(VALUES[:1])), forget=str(VALUES[0]))
    model.change(model.activations(blocks_of(VALUES[1:2])), forget=str(VALUES[1]), learn="5")
    batch = kind.restore(recipe, model.settings, None, examples_of(VALUES[1:], [5, *VALUES[2:]]))
    np.testing.assert_allclose(curves(model), curves(batch), atol=1e-4)


@pytest.mark.parametrize("hidden", [12, 1500])
def test_one_by_one_in_any_order_equals_a_batch(hidden):
    kind, recipe = NumberKind(DIAL), Recipe(hidden=hidden, ridge=0.01)
    settings = kind.fit(recipe, BLOCKS, examples_of(VALUES)).settings
    settings = settings.model_copy(update={"copies": ()})
    model = kind.restore(recipe, settings, None, examples_of(VALUES[-1:]))
    # The same picture under another value, for a while.
    twin = model.activations(blocks_of(VALUES[-1:]))
    model.change(twin, learn="1")
    for value in VALUES[-2::-1]:
        model.change(model.activations(blocks_of([value])), learn=str(value))
    model.change(twin, forget="1")
    batch = kind.restore(recipe, settings, None, examples_of(VALUES))
    np.testing.assert_allclose(curves(model), curves(batch), atol=1e-4)


def test_held_out_equals_a_fit_without_the_example_and_its_copies():
    kind, recipe, examples = NumberKind(DIAL), Recipe(hidden=300), examples_of(VALUES)
    model = kind.fit(recipe, BLOCKS, examples)
    peaks = model.held_out(examples, np.arange(12), np.arange(12)).peaks
    others, first = examples_of(VALUES[1:]), blocks_of(VALUES[:1])
    without = kind.restore(recipe, model.settings, None, others)
    scores = without.activations(first) @ without.readout.beta
    height = without.axis.peaks(scores, model.chosen.harmonics).heights[0]
    assert peaks.heights[0] == pytest.approx(height, abs=1e-5)


def test_examples_in_close_pairs_get_a_bump_that_spans_their_gaps():
    # Each looks like its twin alone, so held-out errors favour the narrowest bump.
    values = np.array([6, 6.2, 19, 19.2, 36, 36.2, 70, 70.2, 97, 97.2])
    looks = np.random.RandomState(0).normal(0, 0.07, (5, WIDTHS["washes"])).repeat(2, axis=0)
    looks = (looks + looks[::-1].cumsum(axis=0) / 10).astype(np.float32)
    examples = Examples(
        list(map(str, values)),
        lambda _: np.arange(10),
        lambda some, _: {"washes": looks[some]},
        list(map(str, values)),
        lambda some, *_: {"washes": looks[some]},
    )
    model = NumberKind(Scale()).fit(Recipe(hidden=0), BLOCKS, examples)
    assert model.axis.bump(np.array([17.0]), model.chosen.harmonics)[0] > 0.5


def test_a_scale_that_wraps_joins_its_ends():
    model = NumberKind(DIAL).fit(Recipe(hidden=0), BLOCKS, examples_of(VALUES))
    for shown, label in (9.9, "9.9"), (9.9999, "0"), (0.1, "0.1"):
        blocks = blocks_of([shown])
        assert model.answer(blocks, model.activations(blocks), 0.5).label == label


@pytest.mark.parametrize(
    ("given", "stored"),
    {
        "007": "7",
        "-0": "0",
        "\u22121,5": "-1.5",
        ".5": "0.5",
        "1.000": "1",
        "1234,567": "1234.567",
        "1,000,000": "1000000",
        "1,000.25": "1000.25",
        "12'345": "12345",
        "1e-7": "0.0000001",
        "0.30000000000000004": "0.3",
        "\uff11\uff12": "12",
    }.items(),
)
def test_a_number_is_stored_in_one_spelling(given, stored):
    assert NumberKind(Scale()).label(given) == stored


@pytest.mark.parametrize(
    "given", ["-12,500", "1,2,3", "1_0", "inf", "1e999", "5²", "--1", "1 2", "0x10", "3 bar", "."]
)
def test_other_text_is_refused(given):
    with pytest.raises(LabelError):
        NumberKind(Scale()).label(given)
