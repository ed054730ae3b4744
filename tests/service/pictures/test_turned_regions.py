import io

import numpy as np
import pytest
from PIL import Image, ImageFilter

from service import pictures
from tests.support.knocks import jpeg, knocked, yard

VIEW = yard(size=(1600, 1200)).filter(ImageFilter.GaussianBlur(3))


def difference(one, other):
    assert one.size == other.size
    return np.abs(np.asarray(one, float) - np.asarray(other, float)).mean()


@pytest.mark.parametrize("reach", [0.05, 0.25], ids=["whole", "shrunk"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_a_turned_region_is_cut_straight(reach, orientation):
    region = (0.5 - reach, 0.5 - reach, 0.5 + reach, 0.5 + reach)
    stored, file, exif = knocked(VIEW, 0.02, 0, 10), io.BytesIO(), Image.Exif()
    exif[0x112] = orientation
    stored.rotate(90 if orientation == 6 else 0, expand=True).save(file, "JPEG", exif=exif)
    place = (region[0] + 0.02, region[1], region[2] + 0.02, region[3], 10.0)
    cut, upright = pictures.decode_regions(file.getvalue(), [place, place[:4]])
    before = pictures.decode(jpeg(VIEW), region)
    assert difference(cut, before) < 2 < 4 < difference(upright, before)
    assert cut == pictures.decode(file.getvalue(), place)


def test_a_region_over_the_edge_keeps_its_size_and_what_the_frame_has():
    cut = pictures.decode(jpeg(VIEW), (-0.02, 0.9, 0.08, 1.05, 0.0))
    assert cut.size == (160, 180)
    inside = pictures.decode(jpeg(VIEW), (0, 0.9, 0.08, 1))
    assert difference(cut.crop((32, 0, 160, 120)), inside) < 0.2
    assert pictures.decode(jpeg(VIEW), (1.5, -0.9, 1.6, -0.8, 3.0)).size == (160, 120)
