"""Drawn pictures, for tests that need labels to learn but no real photographs."""

import io

import numpy as np
from PIL import Image, ImageDraw

SHAPES = ("bars", "ring", "cross", "dots")


def drawn(shape, seed=0, *, side=64, kind="JPEG"):
    """One of `SHAPES`, in a place, light and noise of this seed's own."""
    random = np.random.RandomState([seed, SHAPES.index(shape)])
    image = Image.new("RGB", (64, 64), tuple(random.randint(150, 230, 3)))
    pen, ink = ImageDraw.Draw(image), tuple(random.randint(0, 70, 3))
    x, y = random.randint(29, 36, 2)
    if shape == "bars":
        for row in -16, 0, 16:
            pen.line([x - 24, y + row, x + 24, y + row], ink, 6)
    elif shape == "ring":
        pen.ellipse([x - 22, y - 22, x + 22, y + 22], outline=ink, width=6)
    elif shape == "cross":
        pen.line([x - 22, y - 22, x + 22, y + 22], ink, 6)
        pen.line([x - 22, y + 22, x + 22, y - 22], ink, 6)
    else:
        for dx, dy in (-15, -15), (15, -15), (-15, 15), (15, 15):
            pen.circle([x + dx, y + dy], 5, ink)
    noisy = np.asarray(image) + random.normal(0, 4, (64, 64, 3))
    return encoded(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).resize((side, side)), kind)


def lessons(each, shapes=SHAPES[:2], *, first=0):
    """(id, label, picture) for `each` pictures of every shape, the shapes taking turns."""
    seeds = range(first, first + each)
    return [(f"{shape}-{seed}", shape, drawn(shape, seed)) for seed in seeds for shape in shapes]


def encoded(image, kind="JPEG"):
    file = io.BytesIO()
    image.save(file, kind, quality=90)
    return file.getvalue()
