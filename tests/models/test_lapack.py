"""Either library's routines give the same learner, and numpy's spare a process scipy's."""

import subprocess
import sys

import numpy as np
import pytest

from models import Elm, ModelError, lapack


@pytest.fixture(params=["numpy", "scipy"])
def library(request, monkeypatch):
    monkeypatch.setattr(lapack, "_routine", getattr(lapack, f"_of_{request.param}"))


@pytest.mark.parametrize(("hidden", "online"), [(512, True), (32, True), (32, False)])
def test_every_readout_solves_its_ridge(library, hidden, online):
    random = np.random.RandomState(0)
    x, y = random.rand(100, 6), random.randint(3, size=100)
    elm = Elm(hidden=hidden, online=online).fit(x[:40], y[:40]).partial_fit(x[40:], y[40:])
    elm.forget(x[90:], y[90:])
    h = elm.layer(x[:90].astype(np.float32)).astype(np.float64)
    beta = np.linalg.solve(h.T @ h + elm.ridge * np.eye(hidden + 1), h.T @ np.eye(3)[y[:90]])
    np.testing.assert_allclose(elm.scores(x[:90]), h @ beta, atol=1e-3)


def test_a_singular_matrix_is_refused(library):
    with pytest.raises(ModelError, match="singular"):
        lapack.invert(np.ones((3, 3)))


def test_a_fit_loads_no_scipy():
    code = (
        "import sys, models; models.Elm().fit([[0], [1]], [0, 1]).partial_fit([[2]], [1]);"
        "print(*sys.modules)"
    )
    assert "scipy" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()
