"""Print what each set of blocks costs for a 320×240 picture: median time and resident memory.

    python tools/measure_features.py

Each row keeps what the rows before it loaded, and the first includes Python, numpy and Pillow.
"""

import statistics
import timeit
from contextlib import closing
from functools import partial

import psutil
from PIL import Image
from platformdirs import user_cache_path

from models.features.registry import FEATURES
from service.features.extractors import Extractors

ROWS = {
    "edges": FEATURES["edges"],
    "auto without resnet4": ("edges", "resnet3", "resnet3_grid"),
    "auto": FEATURES["auto"],
    "accurate": FEATURES["accurate"],
}


def main() -> None:
    picture = Image.effect_noise((320, 240), 50).convert("RGB")
    with closing(Extractors(user_cache_path("elmcam"))) as extractors:
        for name, blocks in ROWS.items():
            extractors.available(blocks, wait=900)
            times = timeit.repeat(partial(extractors.extract, picture, blocks), number=1, repeat=50)
            memory = psutil.Process().memory_info().rss
            print(f"{name:22}{statistics.median(times) * 1e3:7.1f} ms{memory / 1e6:6.0f} MB")


if __name__ == "__main__":
    main()
