import io
import random
import re
import struct
import sys
import zlib

import pytest
from PIL import Image

from service.errors import RefusedError
from service.pictures import MAX_BYTES, decode, describe

pytestmark = pytest.mark.filterwarnings("ignore:::PIL.TiffImagePlugin")

NOISE = Image.frombytes("RGB", (48, 40), random.Random(0).randbytes(48 * 40 * 3))
KINDS = ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF"]


def saved(kind, image=NOISE, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def refusal(content, *region, read=decode):
    with pytest.raises(RefusedError) as caught:
        read(content, *region)
    return caught.value


def png_claiming(width, height):
    content = saved("PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def test_an_empty_body():
    assert refusal(b"").code == "empty_picture"


@pytest.mark.parametrize(
    ("content", "guess"),
    [
        (b"BMW parts, a list\n", "text"),
        ("Größe".encode(), "text"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "HTML"),
        (b'{"error": "no camera"}', "JSON"),
        (b'<?xml version="1.0"?><svg/>', "SVG"),
        (b"http://camera.example/still.jpg", "link"),
        (b"--frame\r\nContent-Type: image/jpeg\r\n\r\n\xff\xd8\xff", "MJPEG"),
        (b"\0\0\0\x18ftypisom\0\0\0\0", "video"),
        (saved("JPEG").decode(errors="replace").encode(), "sent as text"),
        (saved("EPS"), "PostScript"),
        (saved("TGA"), "no known picture"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_files_are_named(content, guess):
    error = refusal(content)
    assert error.code == "bad_picture"
    assert guess in str(error)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("keep", [30, 200, 0.5, 0.9, -12])
def test_a_cut_off_file(kind, keep):
    content = saved(kind)
    end = int(keep * len(content)) if isinstance(keep, float) else keep
    assert refusal(content[:end]).code == "truncated_picture"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimize": True},
        {"progressive": True},
        {"restart_marker_blocks": 1},
        {"progressive": True, "restart_marker_rows": 1},
    ],
    ids=str,
)
def test_a_jpeg_may_lack_its_end_marker_but_none_of_its_picture(options):
    # The thumbnail's end marker must not pass for the picture's.
    content = saved("JPEG", exif=b"Exif\0\0" + saved("JPEG"), **options)
    for end in (b"", b"\xff", b"\r\n", bytes(5000)):
        assert decode(content[:-2] + end).tobytes() == decode(content).tobytes()
    # Between scans and before restart markers, a decoder misses nothing.
    markers = [found.start() for found in re.finditer(rb"\xff[\xc4\xd0-\xd7\xda]", content)]
    cuts = [content[:end] for end in [*range(-40, -3), *markers]]
    for cut in [*cuts, content[:-300] + bytes(5000)]:
        assert refusal(cut).code == refusal(cut, read=describe).code == "truncated_picture"


def test_heic_cut_off_and_without_its_extra(data, monkeypatch):
    content = (data / "formats/heif/RGB_8__128x128.heif").read_bytes()
    assert refusal(content[:-10]).code == "truncated_picture"
    monkeypatch.setitem(sys.modules, "pillow_heif.as_plugin", None)
    error = refusal(content)
    assert error.code == "missing_extra"
    assert ".[heic]" in str(error)


@pytest.mark.parametrize("size", [(9000, 9000), (10_000, 10_000), (60_000, 60_000), (1, 70_000)])
def test_too_many_pixels_are_refused_from_the_header(size):
    assert refusal(png_claiming(*size)).code == "too_large"
    assert describe(png_claiming(9248, 6944)).width == 9248


def test_too_many_bytes():
    content = saved("JPEG").ljust(MAX_BYTES, b"\0")
    assert decode(content).size == NOISE.size
    assert refusal(content + b"\0").code == "too_large"


def test_jpegs_that_would_take_for_ever():
    content = saved("JPEG", progressive=True)
    last_scan = content[content.rindex(b"\xff\xda") : -2]
    assert refusal(content[:-2] + last_scan * 200 + content[-2:]).code == "bad_picture"
    assert refusal(content[:2] + b"\xff\xe5\0\2" * 100_000 + content[2:]).code == "bad_picture"


def test_values_without_a_fixed_white():
    assert "8 or 16 bits" in str(refusal(saved("TIFF", Image.new("F", (4, 4), 0.5))))


@pytest.mark.parametrize("region", [(0.6, 0, 0.4, 1), (0, 0, 1, 1.1), (float("nan"), 0, 1, 1)])
def test_impossible_regions(region):
    assert refusal(saved("PNG"), region).code == "bad_region"


def mutate(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        # Mostly in the header, where a byte matters most.
        place = rng.randrange(min(len(content), rng.choice([40, 300, len(content)])))
        length = rng.choice([1, 1, 2, 4])
        content[place : place + length] = rng.randbytes(rng.choice([length, length, 0, 9]))
    return bytes(content)


def assert_decoded_or_refused(original, rounds):
    rng = random.Random(0)
    refused = 0
    for _ in range(rounds):
        content = mutate(original, rng)
        try:
            describe(content)
            picture = decode(content, rng.choice([None, (0.2, 0.3, 0.7, 0.9)]))
        except RefusedError:
            refused += 1
        else:
            assert picture.mode == "RGB"
            assert min(picture.size) >= 1
    assert refused


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_file_is_decoded_or_refused(kind):
    assert_decoded_or_refused(saved(kind, exif=b"Exif\0\0" + saved("TIFF")[:130]), 200)


def test_a_damaged_heic_is_decoded_or_refused(data):
    assert_decoded_or_refused((data / "formats/heif/RGB_8__128x128.heif").read_bytes(), 100)
