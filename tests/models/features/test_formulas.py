import hashlib

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from models.features.edges import edges, filters
from models.features.extractor import unit_length
from models.features.pixels import pixels
from models.features.registry import (
    FEATURES,
    FORMAT_1_FEATURES,
    NEEDLE_FEATURES,
    NUMBER_FEATURES,
    WIDTHS,
)
from models.kinds.flaw.kind import FlawKind
from models.recipe import Recipe


def stroke(line, ink=200, paper=40):
    picture = Image.new("RGB", (64, 64), (paper,) * 3)
    ImageDraw.Draw(picture).line(line, (ink,) * 3, width=6)
    return picture


def test_the_seeded_filters_never_change():
    # Stored features depend on them. Rounded, as the last bits vary between processors.
    rounded = np.rint(filters().astype(float) * 1000).astype("<i2")
    assert hashlib.sha256(rounded.tobytes()).hexdigest()[:16] == "520cee93e282882b"
    np.testing.assert_allclose(filters().sum(axis=0), 0, atol=1e-6)


@pytest.mark.parametrize("colour", ["black", "white", (17, 130, 201)])
@pytest.mark.parametrize("size", [(1, 1), (640, 480), (1001, 37)])
def test_a_flat_frame_has_no_edges(colour, size):
    assert not edges(Image.new("RGB", size, colour)).any()


def test_edges_see_shape_and_not_light():
    upright = stroke((32, 8, 32, 56))
    assert edges(upright) @ edges(stroke((32, 8, 32, 56), ink=130, paper=90)) > 0.99
    assert edges(upright) @ edges(ImageOps.invert(upright)) > 0.99
    assert edges(upright) @ edges(stroke((34, 8, 34, 56))) > 0.9
    assert edges(upright) @ edges(stroke((8, 32, 56, 32))) < 0.5


def test_pixels_are_rows_of_rgb_from_0_to_1():
    values = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)
    np.testing.assert_allclose(pixels(Image.fromarray(values)), values.ravel() / 255, rtol=1e-6)


@pytest.mark.parametrize("value", [0, np.nan, np.inf])
def test_no_signal_gives_zeros(value):
    assert unit_length(np.full(4, value)).tolist() == [0, 0, 0, 0]


def test_recipes_offer_every_block_and_no_other():
    offered = (
        *FEATURES.values(),
        *NUMBER_FEATURES.values(),
        *NEEDLE_FEATURES.values(),
        *FORMAT_1_FEATURES.values(),
        FlawKind().blocks(Recipe()),
    )
    assert {block for blocks in offered for block in blocks} == set(WIDTHS)
