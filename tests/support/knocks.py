"""Views of a fixed camera, and what happens to them in the field."""

import cmath
import io
import math

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

# Where `yard_with` puts its sign.
SIGN = (0.5, 0.4, 0.6, 208 / 360)


def yard(seed=0, size=(640, 360), things=150):
    """Boxes and discs of many colours on a plain ground."""
    random, image = np.random.RandomState(seed), Image.new("RGB", size, (130, 125, 110))
    draw = ImageDraw.Draw(image)
    for number in range(things):
        corner = random.uniform(-0.05, 1, 2) * size
        box = [*corner, *(corner + random.uniform(0.02, 0.1, 2) * size[0])]
        (draw.rectangle if number % 2 else draw.ellipse)(box, tuple(random.randint(30, 230, 3)))
    return image


def yard_with(sign, seed=0, left=320):
    image = yard(seed)
    image.paste(Image.open(io.BytesIO(sign)).resize((64, 64)), (left, 144))
    return image


def knocked(image, x=0.0, y=0.0, degrees=0.0):
    """Turned clockwise about its middle, then moved by fractions of its width and height."""
    move = x * image.width, y * image.height
    return image.rotate(-degrees, Image.Resampling.BICUBIC, translate=move)


def middle_after(region, size, x=0.0, y=0.0, degrees=0.0):
    """Where `knocked` puts a region's middle, in pixels."""
    offset = middle(region, size) - complex(*size) / 2
    turned = offset * cmath.rect(1, math.radians(degrees))
    return turned + complex((0.5 + x) * size[0], (0.5 + y) * size[1])


def middle(region, size):
    return complex((region[0] + region[2]) * size[0], (region[1] + region[3]) * size[1]) / 2


def noisy(image, noise=4, light=1.0, seed=0):
    values = np.asarray(image, np.float32) * light
    values += noise * np.random.default_rng(seed).standard_normal(values.shape, np.float32)
    return Image.fromarray(values.clip(0, 255).astype(np.uint8))


def infrared(image, seed=0):
    """Grey, soft and noisy, lit from the middle, with plants light and blue things dark."""
    grey = (np.asarray(image, np.float32) @ [0.5, 1.3, -0.8]).clip(0, 255)
    y, x = np.ogrid[-1 : 1 : 1j * image.height, -1 : 1 : 1j * image.width]
    lit = Image.fromarray((grey * np.exp(-(x**2) - y**2)).astype(np.uint8))
    return noisy(lit.filter(ImageFilter.GaussianBlur(1)), 9, 1.3, seed).convert("RGB")


def jpeg(image):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=85)
    return file.getvalue()
