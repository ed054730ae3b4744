"""The machine's rate at multiplying float32 matrices, which bounds every closed-form model."""

import time

import numpy as np

_SIDES = (256, 512, 1024, 2048)
_LONG_ENOUGH_SECONDS = 0.25
_TRIES = 4


def sgemm_gflops() -> float:
    """The best of a few products, on matrices as large as the machine multiplies quickly."""
    best = 0.0
    for side in _SIDES:
        left, right = np.random.default_rng(0).random((2, side, side), dtype=np.float32)
        product = np.empty_like(left)
        seconds = float("inf")
        for _ in range(_TRIES):
            start = time.perf_counter()
            np.matmul(left, right, out=product)
            seconds = min(seconds, time.perf_counter() - start)
        best = max(best, 2 * side**3 / seconds / 1e9)
        # The next size takes eight times as long.
        if 4 * seconds > _LONG_ENOUGH_SECONDS:
            break
    return round(best, 2)
