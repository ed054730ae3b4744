"""The product that goes round numpy gives what numpy's would, whatever the arrays' layout."""

import numpy as np
import pytest

from models.lapack import multiply

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda a: np.repeat(a, 2, axis=1)[::-1, ::2][::-1],
    "float32": lambda a: a.astype(np.float32),
}


@pytest.mark.parametrize("shape", [(7, 5, 3), (1, 5, 3), (7, 1, 3), (7, 5, 1), (0, 5, 3)])
@pytest.mark.parametrize("second", LAYOUTS)
@pytest.mark.parametrize("first", LAYOUTS)
def test_a_product_is_numpys(first, second, shape):
    count, inner, width = shape
    random = np.random.RandomState(0)
    left = LAYOUTS[first](random.rand(count, inner))
    right = LAYOUTS[second](random.rand(inner, width))
    np.testing.assert_allclose(multiply(left, right), left @ right, rtol=1e-5, strict=True)


def test_a_product_fills_its_columns_and_no_others():
    left, right = np.random.RandomState(0).rand(2, 4, 4)
    wide = np.full((4, 6), -1, np.float32)
    multiply(left, right, wide[:, 1:5])
    np.testing.assert_allclose(wide[:, 1:5], left @ right, rtol=1e-5)
    assert (wide[:, [0, 5]] == -1).all()


def test_shapes_that_do_not_match_are_refused():
    with pytest.raises(ValueError, match="mismatch"):
        multiply(np.ones((3, 4)), np.ones((5, 3)))
