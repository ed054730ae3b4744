import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from models.features.mobilenet import PLACES_BLOCK
from models.features.registry import FEATURES, FORMULAS, WIDTHS
from tools.measure.commands.networks import drawn_picture

# From timm's and transformers' own models, as `tools/measure networks` prints them.
PYTORCH = {
    "mobilenet16": {48: -0.34364, 53: 0.29835, 81: -0.20718, 2: -0.19895},
    "mobilenet16_grid": {439: -0.11816, 438: -0.11033, 434: -0.10996, 436: -0.10536},
    "mobilenet32": {114: 0.26913, 828: 0.23849, 241: 0.23558, 885: 0.20295},
    "dinov2_112": {342: 0.15282, 452: 0.13629, 281: -0.1176, 648: 0.11492},
    "resnet3": {182: 0.17926, 207: 0.17207, 58: 0.16941, 178: 0.16694},
    "resnet3_grid": {454: 0.09655, 1606: 0.08743, 716: 0.0866, 1640: 0.0861},
    "resnet4": {400: 0.33039, 6: 0.31241, 102: 0.22129, 266: 0.20068},
    "dinov2": {452: 0.19347, 342: 0.12417, 281: -0.11967, 648: 0.10165},
}


def test_the_networks_agree_with_pytorch(extractors):
    found = extractors.extract(drawn_picture(), PYTORCH)
    for block, reference in PYTORCH.items():
        close = {"rtol": 0.1} if "resnet" in block else {"atol": 1e-4}  # ResNet-18 is in 8 bits.
        np.testing.assert_allclose(found[block][list(reference)], [*reference.values()], **close)


@pytest.mark.parametrize(
    "picture",
    [drawn_picture(), Image.new("RGB", (1, 1)), Image.new("RGB", (3000, 2), "white")],
    ids=["house", "black dot", "white line"],
)
def test_every_block_is_a_finite_vector_of_its_width(extractors, picture):
    for block, vector in extractors.extract(picture, WIDTHS).items():
        assert vector.shape == (WIDTHS[block],)
        assert vector.dtype == np.float32
        assert np.isfinite(vector).all()
        # A formula gives zeros for a flat picture, and the places' block is whole numbers.
        if block not in (*FORMULAS, PLACES_BLOCK):
            assert np.linalg.norm(vector) == pytest.approx(1, abs=1e-5)


def test_a_block_is_the_same_alone_and_among_others(extractors):
    together = extractors.extract(drawn_picture(), FEATURES["auto"])
    assert tuple(together) == FEATURES["auto"]
    for block, vector in together.items():
        np.testing.assert_array_equal(extractors.extract(drawn_picture(), [block])[block], vector)


def test_threads_get_their_own_pictures_features(extractors):
    def extract(angle):
        found = extractors.extract(drawn_picture().rotate(angle), FEATURES["auto"])
        return np.concatenate(list(found.values()))

    angles = range(0, 360, 30)
    with ThreadPoolExecutor(6) as pool:
        np.testing.assert_array_equal(list(pool.map(extract, angles)), list(map(extract, angles)))


def test_versions_tell_extractors_apart(extractors):
    assert (
        len({extractors.version(block) for block in ("pixels", "edges", "resnet4", "dinov2")}) == 4
    )


@pytest.mark.usefixtures("extractors")
def test_a_restart_is_ready_at_once_and_imports_only_what_it_runs():
    script = """
import sys
from PIL import Image
from platformdirs import user_cache_path
from service.features.extractors import Extractors

def heavy():
    return sorted({"huggingface_hub", "onnx", "onnxruntime", "safetensors"} & set(sys.modules))

extractors, picture = Extractors(user_cache_path("elmcam")), Image.new("RGB", (8, 8))
extractors.extract(picture, ["edges"])
print(extractors.available(["resnet3"]), heavy())
extractors.extract(picture, ["resnet3"])
print(heavy())
"""
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    assert lines == ["('resnet3',) []", "['onnxruntime']"]
