"""Drawn instruments, for tasks that answer with a number."""

import cmath
import io
import math

from PIL import Image, ImageDraw

from device.demo.gauge import SCALE, gauge
from device.demo.meter import counter

GAUGE = SCALE
TANK = {"min": 0, "max": 100, "unit": "%"}
# Quick to extract and to fit, and it needs no weights.
QUICK = {"features": "edges", "hidden": 512}


def _png(picture):
    file = io.BytesIO()
    picture.save(file, "PNG")
    return file.getvalue()


def tank(percent):
    picture = Image.new("RGB", (200, 400), "#8d8f86")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((40, 20, 160, 380), "#dcdcd0", "#4b4f55", 6)
    pen.rectangle((46, 370 - 3.4 * percent, 154, 374), "#a9793c")
    return _png(picture.reduce(5))


def dial(bar):
    """Its pivot is not in the middle."""
    picture, face = Image.new("RGB", (80, 70), "#8d8f86"), gauge(bar, 62)
    picture.paste(face, (14, 2), face)
    return _png(picture)


def raised_pointer(value):
    """A meter's dial from aside: its stout pointer turns about a point beside the rim's middle."""
    picture, hub, turn = Image.new("RGB", (240, 240), "#b9bdb8"), 133 + 124j, value * math.pi / 5
    pen = ImageDraw.Draw(picture)
    for radius in 110, 95:
        pen.circle((120, 120), radius, "#d4d6d0", "#55595c", 6)
    pen.pieslice((55, 55, 185, 185), 100, 220, "#6a6a6e")
    outline = -80j, 26 - 10j, 20 + 65j, -20 + 65j, -26 - 10j
    points = [hub + point * cmath.rect(1, turn) for point in outline]
    pen.polygon([(point.real, point.imag) for point in points], "#b02c28")
    return _png(picture.reduce(4))


def number_task(service, name, scale, draw=None, values=()):
    fields = {"kind": "number", "scale": scale, "recipe": QUICK}
    service.call("PUT", f"/v1/tasks/{name}", json=fields)
    for value in values:
        service.teach(name, draw(value), str(value), id=f"at{value}")
    return service.settled(name)


WHEEL = {"min": 0, "max": 10, "wraps": True}


def meter(steps, wheels=4):
    return _png(counter(steps, wheels))


def row_of(count):
    """Parts that fill a frame, from left to right."""
    return [{"region": [n / count, 0, (n + 1) / count, 1]} for n in range(count)]


def side_by_side(pictures):
    images = [Image.open(io.BytesIO(picture)) for picture in pictures]
    width, height = images[0].size
    frame = Image.new("RGB", (len(images) * width, height))
    for number, image in enumerate(images):
        frame.paste(image, (number * width, 0))
    return _png(frame)
