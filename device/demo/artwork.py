"""The garage's layers in plain daylight. Each is drawn once, on a clear sheet of `SIZE`."""

import functools
import random
from collections.abc import Callable, Sequence

from PIL import Image, ImageDraw, ImageFilter

SIZE = 960, 540
DOORWAY = 310, 218, 650, 420
LAMPS = (279, 246), (681, 246)
WINDOW = 790, 270, 900, 345

_GROUND = DOORWAY[3]
# Pillow draws without smoothing, so sheets are drawn larger and then shrunk.
_SCALE = 2
_TRIM = "#f7f4ec"


class Sheet:
    def __init__(self) -> None:
        self.image = Image.new("RGBA", (SIZE[0] * _SCALE, SIZE[1] * _SCALE))
        self._pen = ImageDraw.Draw(self.image)

    def box(self, colour: str, *corners: float, radius: float = 0) -> None:
        self._pen.rounded_rectangle(_scaled(corners), radius * _SCALE, colour)

    def oval(self, colour: str, *corners: float) -> None:
        self._pen.ellipse(_scaled(corners), colour)

    def disc(self, colour: str, x: float, y: float, radius: float) -> None:
        self.oval(colour, x - radius, y - radius, x + radius, y + radius)

    def shape(self, colour: str, *points: float) -> None:
        self._pen.polygon(_scaled(points), colour)

    def line(self, colour: str, *points: float, width: float = 1) -> None:
        self._pen.line(_scaled(points), colour, round(width * _SCALE), joint="curve")

    def shadow(self, *points: float, depth: int = 70, blur: float = 4) -> None:
        mask = Image.new("L", SIZE)
        ImageDraw.Draw(mask).polygon(points, depth)
        shade = Image.new("RGBA", self.image.size, "#101828")
        shade.putalpha(mask.filter(ImageFilter.GaussianBlur(blur)).resize(self.image.size))
        self.image.alpha_composite(shade)

    def foliage(self, x: float, y: float, wide: float, high: float, greens: Sequence[str]) -> None:
        """Leaves in clumps, darkest first, with the lighter ones towards the sun."""
        chance = random.Random(int(x))
        for tone, green in enumerate(greens):
            for _ in range(46):
                spread = 1 - tone / 5
                dx, dy = (chance.triangular(-1, 1) * spread - tone / 9 for _ in "xy")
                radius = chance.uniform(0.14, 0.3) * min(wide, high) * spread
                self.disc(green, x + dx * wide, y + dy * high, radius)


def _scaled(values: Sequence[float]) -> list[float]:
    return [value * _SCALE for value in values]


def _layer(draw: Callable[[Sheet], None]) -> Callable[[], Image.Image]:
    @functools.cache
    def drawn() -> Image.Image:
        draw(sheet := Sheet())
        return sheet.image.reduce(_SCALE)

    return drawn


@_layer
def clouds(sheet: Sheet) -> None:
    for x, y, size in (120, 70, 1.0), (470, 34, 0.6), (760, 72, 1.2):
        for dx, radius in (-42, 14), (-18, 24), (14, 19), (42, 12):
            sheet.disc("#ffffffc8", x + dx * size, y - radius * size, radius * size)
        sheet.box("#ffffffc8", x - 42 * size, y - 14 * size, x + 42 * size, y)


@_layer
def grounds(sheet: Sheet) -> None:
    """All that stands still, with a hole for the doorway."""
    _garden(sheet)
    _house(sheet)
    _garage(sheet)
    greens = "#2c5a36", "#3b7340", "#58944d"
    for x, y, wide, high in (228, 402, 46, 34), (850, 404, 74, 30), (945, 398, 40, 40):
        sheet.shadow(x - wide * 0.7, 420, x + wide * 0.7, 420, x + wide, 434, x - wide / 2, 434)
        sheet.foliage(x, y, wide, high, greens)
    chance = random.Random(3)
    for _ in range(34):
        colour = chance.choice(["#f6c6d8", "#fff3c4", "#ef8fae"])
        sheet.disc(colour, chance.uniform(800, 895), chance.uniform(388, 414), 2)
    sheet.box("#00000000", *DOORWAY)


def _garden(sheet: Sheet) -> None:
    sheet.oval("#9dbfa6", -260, 286, 420, 560)
    sheet.oval("#7fae84", -120, 330, 620, 560)
    for x in range(-4, 240, 15):
        sheet.shape("#efe9db", x, 420, x, 366, x + 5, 359, x + 10, 366, x + 10, 420)
    for y in 376, 404:
        sheet.line("#d9d1bf", 0, y, 240, y, width=4)
    for y in range(_GROUND, SIZE[1], 2):
        sheet.box(f"hsl(98, 38%, {47 - (y - _GROUND) / 14:.1f}%)", 0, y, SIZE[0], y + 2)
    chance = random.Random(1)
    for _ in range(900):
        x, y = chance.randrange(SIZE[0]), chance.randrange(_GROUND + 6, SIZE[1])
        sheet.line(chance.choice(["#7fb55c", "#4c8238"]), x, y, x + chance.uniform(-2, 2), y - 4)
    sheet.shadow(40, 442, 130, 434, 230, 450, 130, 466, depth=60, blur=7)
    sheet.shape("#5d4330", 86, 448, 93, 400, 94, 260, 108, 260, 109, 400, 118, 448)
    sheet.line("#5d4330", 101, 330, 62, 268, width=7)
    sheet.line("#5d4330", 101, 312, 140, 256, width=6)
    sheet.foliage(104, 214, 112, 104, ["#2c5a36", "#3b7340", "#58944d", "#7db35e"])
    sheet.shape("#9d998f", 286, _GROUND, 770, _GROUND, 912, 540, 170, 540)
    sheet.shape("#c6c2b8", 292, _GROUND, 764, _GROUND, 900, 540, 182, 540)
    for y in 436, 460, 494:
        widening = (y - _GROUND) / 120
        sheet.line("#aeaaa0", 292 - 110 * widening, y, 764 + 136 * widening, y)
    for part in 0.2, 0.4, 0.6, 0.8:
        sheet.line("#aeaaa0", 292 + 472 * part, _GROUND, 182 + 718 * part, 540)


def _house(sheet: Sheet) -> None:
    sheet.box("#b7a593", 700, 215, 960, _GROUND)
    chance = random.Random(2)
    for row, y in enumerate(range(216, _GROUND - 4, 9)):
        for x in range(690 + row % 2 * 11, 960, 22):
            sheet.box(f"hsl(14, 42%, {chance.uniform(45, 54):.0f}%)", x, y, x + 20, y + 7)
    sheet.box("#9a5a44", 862, 96, 896, 150)
    sheet.box("#4a5260", 857, 89, 901, 97)
    sheet.shape("#4a5260", 620, 132, 960, 132, 960, 220, 620, 220)
    for row, y in enumerate(range(143, 220, 11)):
        sheet.line("#3b424e", 620, y, 960, y)
        for x in range(620 + row % 2 * 12, 960, 24):
            sheet.line("#3f4753", x, y - 11, x, y)
    sheet.shadow(716, 220, 960, 220, 960, 238, 738, 238, 738, _GROUND, 716, _GROUND)
    sheet.box(_TRIM, 700, 216, 960, 223)
    left, top, right, bottom = WINDOW
    sheet.box(_TRIM, left - 6, top - 6, right + 6, bottom + 6)
    sheet.box("#5f86a6", *WINDOW)
    sheet.shape("#7fa3bf", left + 20, bottom, left + 62, top, left + 84, top, left + 42, bottom)
    sheet.line(_TRIM, (left + right) / 2, top, (left + right) / 2, bottom, width=4)
    sheet.line(_TRIM, left, top + 26, right, top + 26, width=3)
    sheet.box("#ddd7c8", left - 11, bottom + 5, right + 11, bottom + 11)


def _garage(sheet: Sheet) -> None:
    left, top, right, _ = DOORWAY
    sheet.shape("#e6dcc6", 244, _GROUND, 244, 188, 480, 82, 716, 188, 716, _GROUND)
    for y in range(102, _GROUND, 13):
        half = min(236, (y - 82) * 236 / 106)
        sheet.line("#cfc3a9", 480 - half, y, 480 + half, y, width=1.5)
    sheet.box("#8f8b83", 244, 404, 716, _GROUND)
    for x in 244, 707:
        sheet.box(_TRIM, x, 188, x + 9, 404)
    sheet.shadow(246, 190, 480, 86, 714, 190, 714, 208, 480, 108, 246, 208)
    sheet.line(_TRIM, 224, 201, 480, 85, 736, 201, width=12)
    sheet.line("#3b424e", 218, 194, 480, 75, 742, 194, width=11)
    sheet.disc(_TRIM, 480, 152, 23)
    sheet.disc("#55606e", 480, 152, 18)
    for dy, half in (-10, 14), (-3, 18), (4, 18), (11, 14):
        sheet.line("#d8d3c6", 480 - half, 152 + dy, 480 + half, 152 + dy, width=2.5)
    sheet.box(_TRIM, left - 11, top - 12, right + 11, _GROUND)
    for x, y in LAMPS:
        sheet.shape(
            "#2b2f36", x - 11, y - 10, x, y - 19, x + 11, y - 10, x + 7, y + 14, x - 7, y + 14
        )
        sheet.shape("#ffeab0", x - 7, y - 8, x + 7, y - 8, x + 4, y + 11, x - 4, y + 11)


@_layer
def inside(sheet: Sheet) -> None:
    left, top, right, bottom = DOORWAY
    sheet.box("#3a3d45", left - 2, top - 2, right + 2, bottom + 2)
    sheet.shape("#2a2c33", left, top, right, top, 610, 246, 350, 246)
    sheet.box("#4a4e58", 350, 246, 610, 376)
    sheet.shape("#6b6a68", 350, 376, 610, 376, right + 2, bottom + 2, left - 2, bottom + 2)
    sheet.box("#f4efd8", 446, 230, 514, 234, radius=2)
    chance = random.Random(5)
    for y in 282, 314, 346:
        sheet.box("#8a6c48", 356, y, 440, y + 4)
        for x in range(359, 430, 20):
            colour = chance.choice(["#a8814f", "#4f7392", "#9a4b40", "#b9b29f", "#5f8058"])
            sheet.box(colour, x, y - chance.uniform(11, 23), x + 16, y, radius=1)
    sheet.box("#7a6648", 520, 262, 600, 312)
    for x in range(530, 596, 12):
        sheet.line("#c3c7cc", x, 269, x, chance.uniform(286, 304), width=3)
    sheet.box("#8a6c48", 514, 332, 606, 338)
    sheet.box("#8e3a34", 562, 338, 602, 378, radius=2)


@_layer
def car(sheet: Sheet) -> None:
    sheet.shadow(388, 398, 572, 398, 582, 414, 378, 414, depth=170)
    for x in 400, 534:
        sheet.box("#15161a", x, 372, x + 26, 409, radius=6)
    for x in 390, 554:
        sheet.box("#a82f29", x, 322, x + 16, 333, radius=4)
    sheet.shape("#c43b33", 406, 340, 424, 293, 436, 287, 524, 287, 536, 293, 554, 340)
    sheet.shape("#22303d", 417, 333, 431, 297, 529, 297, 543, 333)
    sheet.shape("#3b5061", 446, 333, 470, 297, 492, 297, 468, 333)
    sheet.box("#d2463c", 394, 335, 566, 392, radius=16)
    sheet.box("#2a2c31", 397, 378, 563, 395, radius=7)
    sheet.box("#1d1f24", 445, 353, 515, 369, radius=6)
    for x in 403, 525:
        sheet.box("#fbf3d5", x, 349, x + 32, 364, radius=7)
    sheet.box("#e9e7df", 461, 380, 499, 390, radius=1)


@_layer
def door(sheet: Sheet) -> None:
    left, top, right, bottom = DOORWAY
    sheet.box("#3f7391", left - 2, top - 2, right + 2, bottom + 2)
    wide, high = (right - left) / 4, (bottom - top) / 4
    for row in range(4):
        y = top + row * high
        sheet.line("#274b61", left, y, right, y, width=2)
        for x in (left + column * wide for column in range(4)):
            sheet.box("#2f5b75", x + 9, y + 10, x + wide - 9, y + high - 9, radius=2)
            face = "#4a82a2" if row else "#b9d6e6"
            sheet.box(face, x + 12, y + 13, x + wide - 11, y + high - 11, radius=2)
    sheet.box("#d9dde0", 466, 366, 494, 372, radius=3)
    sheet.box("#1c232a", left - 2, bottom - 3, right + 2, bottom + 2)


@_layer
def reveal(sheet: Sheet) -> None:
    """The shadow that the doorway's frame throws on whatever is behind it."""
    left, top, right, bottom = DOORWAY
    corners = right, top, right, top + 12, left + 7, top + 12, left + 7, bottom, left, bottom
    sheet.shadow(left, top, *corners, depth=110, blur=3)


@_layer
def wheelie_bin(sheet: Sheet) -> None:
    sheet.shadow(716, 440, 764, 440, 786, 451, 724, 451, depth=110, blur=3)
    for x in 712, 756:
        sheet.box("#1b1d21", x, 428, x + 8, 447, radius=3)
    sheet.shape("#2f6b4a", 711, 368, 765, 368, 758, 445, 718, 445)
    sheet.shape("#3b7f59", 719, 380, 757, 380, 752, 436, 724, 436)
    sheet.box("#e2b93b", 707, 359, 769, 370, radius=4)
    sheet.box("#e2b93b", 728, 355, 748, 361, radius=2)
