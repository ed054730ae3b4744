"""The copies' correction is exactly what learning them would do."""

import numpy as np
import pytest

from models.copies import Correction, to_copy
from models.readout.dual import Dual
from models.readout.primal import Primal
from tests.support.examples import examples_of, scene


@pytest.mark.parametrize("form", [Dual, Primal])
def test_a_correction_equals_a_fit_with_the_rows(form):
    random = np.random.RandomState(0)
    examples, copies = (
        (random.normal(size=(n, 20)), random.normal(size=(n, 3)), random.uniform(0.2, 1, n))
        for n in (12, 7)
    )
    without, both = form(20, 3, 0.5, [examples]), form(20, 3, 0.5, [examples, copies])
    correction, h = Correction(without, *copies), random.normal(size=(1, 20))
    scores, explained = correction.effect(h)
    np.testing.assert_allclose(h @ without.beta + scores, h @ both.beta, atol=1e-4)
    np.testing.assert_allclose(without.leverage(h) - explained, both.leverage(h), atol=1e-4)
    np.testing.assert_allclose(correction.solve(h), both.solve(h), atol=1e-4)


def test_a_rare_label_is_copied_whole_and_a_common_one_in_part():
    labels = ["a"] * 200 + ["b"] * 5
    picked = to_copy(examples_of(labels, scene(labels)), "grey")
    assert len(picked) == 40
    assert set(picked) >= set(range(200, 205))
