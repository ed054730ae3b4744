import csv
import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from service.pictures import PictureInfo, batches, decode, decode_regions, describe, thumbnail


def saved(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def scene(width, height):
    """Smooth colours that look different under every turn and flip."""
    corners = np.random.default_rng(0).integers(0, 256, (3, 4, 3), dtype=np.uint8)
    return Image.fromarray(corners).resize((width, height), Image.Resampling.BILINEAR)


def difference(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b.resize(a.size), float)).mean()


def turned(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def test_every_sample_file_is_read_at_its_upright_size(data):
    with (data / "formats/MANIFEST.tsv").open() as manifest:
        rows = list(csv.DictReader(manifest, delimiter="\t"))
    assert len(rows) > 50
    for row in rows:
        content = (data / "formats" / row["path"]).read_bytes()
        size = int(row["width"]), int(row["height"])
        size = size[::-1] if row["exif_orientation"] in ("5", "6", "7", "8") else size
        info, picture = describe(content), decode(content)
        assert (info.width, info.height) == size, row
        assert picture.mode == "RGB", row
        assert picture.width / picture.height == pytest.approx(size[0] / size[1], rel=0.01), row
        assert np.asarray(picture).any(), row


@pytest.mark.parametrize(
    ("first", "others"),
    [
        ("exif/Landscape_1.jpg", "exif/Landscape_*"),
        ("exif/Landscape_1.jpg", "derived/*"),
        ("exif/Portrait_1.jpg", "exif/Portrait_6.jpg"),
        ("pillow/hopper.bmp", "pillow/hopper.*"),
        ("pillow/hopper.bmp", "pillow/hopper_orientation_6.webp"),
        ("pillow/pil_sample_rgb.jpg", "pillow/pil_sample_cmyk.jpg"),
        ("pillow/rgb24.bmp", "pillow/rgb*.bmp"),
    ],
)
def test_one_photo_looks_the_same_in_every_form(data, first, others):
    expected = decode((data / "formats" / first).read_bytes())
    files = (data / "formats").glob(others)
    assert max(difference(decode(file.read_bytes()), expected) for file in files) < 10


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_is_of_the_upright_frame(kind, orientation):
    stored = scene(120, 80)
    content = saved(stored, kind, exif=turned(orientation))
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(stored)
    width, height = upright.size
    expected = upright.crop((width // 10, height // 4, width // 2, height))
    found = decode(content, (0.1, 0.25, 0.5, 1))
    assert found.size == expected.size
    assert difference(found, expected) < 4
    assert (describe(content).width, describe(content).height) == upright.size


def test_damaged_metadata_does_not_cost_the_picture():
    for exif in (b"Exif\0\0nonsense", turned(77)):
        assert decode(saved(scene(30, 20), "JPEG", exif=exif)).size == (30, 20)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_16_bit_grey_is_scaled_and_not_clipped(kind):
    deep = Image.fromarray(np.array([[0, 257, 32896, 65535]], np.uint16))
    assert np.asarray(decode(saved(deep, kind)))[0, :, 1].tolist() == [0, 1, 128, 255]


@pytest.mark.parametrize(
    ("image", "options", "expected"),
    [
        (Image.new("RGBA", (2, 2), (255, 0, 0, 0)), {}, (255, 255, 255)),
        (Image.new("RGBA", (2, 2), (255, 0, 0, 128)), {}, (255, 127, 127)),
        (Image.new("LA", (2, 2), (0, 0)), {}, (255, 255, 255)),
        (Image.new("P", (2, 2), 0), {"transparency": 0}, (255, 255, 255)),
        (Image.new("RGB", (2, 2), (1, 2, 3)), {"transparency": (1, 2, 3)}, (255, 255, 255)),
        (Image.new("I;16", (2, 2), 900), {"transparency": 900}, (255, 255, 255)),
    ],
)
def test_transparent_parts_are_white(image, options, expected):
    assert decode(saved(image, "PNG", **options)).getpixel((0, 0)) == expected


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
def test_regions_keep_224_pixels_and_are_the_same_together_as_alone(kind):
    original = scene(2401, 1803)
    content = saved(original, kind)
    sizes = {
        None: (301, 226),
        (0, 0, 0.5, 0.5): (300, 226),
        (0.5, 0.5, 0.6, 0.6): (241, 180),
        (0, 0, 1, 0.25): (1201, 226),
        (1, 1, 1, 1): (1, 1),
        (0, 0, 1e-9, 1e-9): (1, 1),
    }
    for (region, size), picture in zip(sizes.items(), decode_regions(content, sizes), strict=True):
        assert picture.size == size
        assert picture.tobytes() == decode(content, region).tobytes()
        if size != (1, 1):
            box = np.multiply(region or (0, 0, 1, 1), original.size * 2)
            assert difference(picture, original.crop(tuple(box))) < 2
    assert decode(content, min_side=800).size == (1201, 902)
    assert decode_regions(content, []) == []


def test_a_50_megapixel_photo_is_never_held_whole(tmp_path):
    Image.new("RGB", (8160, 6120), "teal").save(tmp_path / "photo.jpg")
    script = """
import pathlib, re, sys
from service.pictures import decode

print(*decode(pathlib.Path(sys.argv[1]).read_bytes()).size)
print(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1])
"""
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "photo.jpg"])
    width, height, peak_kib = map(int, output.split())
    assert (width, height) == (1020, 765)
    assert peak_kib * 1024 < 8160 * 6120 * 3


def test_padding_after_a_jpeg_is_harmless():
    content = saved(scene(40, 30), "JPEG")
    assert decode(content + bytes(1000)).tobytes() == decode(content).tobytes()


def test_a_thumbnail_shrinks_never_enlarges_and_drops_metadata():
    content = saved(scene(400, 100), "JPEG", comment="secret", exif=turned(6))
    assert describe(thumbnail(content, None, 200)) == PictureInfo(50, 200, "image/jpeg", "jpg")
    assert describe(thumbnail(content, None, 999)) == PictureInfo(100, 400, "image/jpeg", "jpg")
    assert describe(thumbnail(content, None, 1)) == PictureInfo(1, 1, "image/jpeg", "jpg")
    assert b"secret" not in thumbnail(content, None, 999)


@pytest.mark.parametrize("kind", ["JPEG", "BMP"])
@pytest.mark.parametrize("side", [40, 300])
@pytest.mark.parametrize("region", [(0.1, 0.25, 0.5, 1), (0.1, 0.1, 0.5, 0.9, 3.0)])
def test_a_thumbnail_shows_its_region(kind, side, region):
    content = saved(scene(1601, 1203), kind)
    shown = decode(thumbnail(content, region, side))
    assert shown.height == side
    assert difference(shown, decode(content, region)) < 3


@pytest.mark.parametrize(
    ("size", "decoded"),
    [((65000, 447), (8125, 56)), ((65000, 3), (8125, 1)), ((8000, 400), (8000, 400))],
)
def test_a_long_strip_is_shrunk_by_its_length(size, decoded):
    assert decode(saved(Image.new("L", size), "JPEG")).size == decoded


def test_large_regions_are_not_all_held_at_once():
    content = saved(scene(1280, 720), "JPEG")
    regions = [(step / 2000, 0, 1, 0.6) for step in range(256)]
    found = list(batches(content, regions))
    assert [region for batch in found for region in batch] == regions
    assert max(map(len, found)) == 8
    assert len(list(batches(content, [(0, 0, 0.1, 0.1)] * 256))) == 1
