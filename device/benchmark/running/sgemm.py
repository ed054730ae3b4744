"""The machine's rate at multiplying float32 matrices, which bounds every closed-form model."""

import time

import numpy as np

_SIDES = (256, 512, 1024, 2048)
_LONGEST_PRODUCT_SECONDS = 0.5


def sgemm_gflops(seconds: float = 1.0) -> float:
    """The rate kept up for `seconds`, on matrices as large as the machine multiplies quickly.

    The best single product would flatter any machine whose clock or neighbours vary.
    """
    for side in _SIDES:
        left, right = np.random.default_rng(0).random((2, side, side), dtype=np.float32)
        product = left @ right
        start = time.perf_counter()
        np.matmul(left, right, out=product)
        # The next size takes eight times as long.
        if 8 * (time.perf_counter() - start) > _LONGEST_PRODUCT_SECONDS:
            break
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or not count:
        np.matmul(left, right, out=product)
        count += 1
    return round(count * 2 * side**3 / elapsed / 1e9, 2)
