"""A task's examples made of plain arrays, in which chosen blocks tell the labels apart."""

import zlib

import numpy as np

from models.examples import Examples
from models.features.registry import WIDTHS

BLOCKS = ("resnet3", "resnet4")


def scene(labels, *, seed=0, telling=BLOCKS, signal=0.5):
    """Blocks for these labels. Like a camera's, they vary along a few directions of their own."""
    random, blocks = np.random.RandomState(seed), {}
    for name in BLOCKS:
        fixed = np.random.RandomState(WIDTHS[name]).standard_normal((40, WIDTHS[name]))
        rows = fixed[0] + 0.15 * random.standard_normal((len(labels), 8)) @ fixed[1:9]
        rows += 0.1 * random.standard_normal(rows.shape)
        if name in telling:
            rows += signal * fixed[[ord(label) - ord("a") + 9 for label in labels]]
        blocks[name] = (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)
    return blocks


def examples_of(labels, blocks, groups=None):
    numbers = np.arange(len(labels)) if groups is None else np.asarray(groups)

    def read(some, names):
        return {name: blocks[name][some] for name in names}

    def read_copies(some, alteration, names):
        """Each alteration moves every block in a direction of its own."""
        moves = np.random.RandomState(zlib.crc32(alteration.encode())).normal(0, 0.02, 4096)
        return {name: rows + moves[: rows.shape[1]] for name, rows in read(some, names).items()}

    keys = [row.tobytes().hex()[:32] for row in next(iter(blocks.values()))]
    return Examples(list(labels), lambda codes=None: numbers, read, keys, read_copies)
