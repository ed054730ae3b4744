"""An ELM on all of Fashion-MNIST, three ways, with the same sigmoid units and input weights."""

import multiprocessing
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np

from device.benchmark.data.formats import read_idx
from device.benchmark.running.sgemm import sgemm_gflops
from models import Elm
from models.arrays import Floats, Indices
from models.hidden.layer import Layer
from rig.results import show

FASHION = Path("/usr/share/datasets/fashion-mnist")
# What `device benchmark` gives these units.
_RIDGE = 2e-4
_EXAMPLES, _INPUTS = 60_000, 784
# The pseudoinverse of 8,192 units takes many minutes, and some 16 GB.
_PATIENCE = 5

Scorer = Callable[[Floats], Floats]


def _elmcam(x: Floats, y: Indices, layer: Layer) -> Scorer:
    elm = Elm(hidden=layer.width - 1, activation="sigmoid", ridge=_RIDGE, online=False)
    return elm.fit(x, y).scores


def _hpelm(x: Floats, y: Indices, layer: Layer, batch: int) -> Scorer:
    import hpelm

    units = layer.width - 1
    # Its tanh is its fastest way to these units, and our penalty is scaled as our rows are.
    peer = hpelm.ELM(x.shape[1], 10, precision="single", batch=batch, norm=_RIDGE * units / 2)
    peer.add_neurons(units, "tanh", np.asarray(layer.weights) / 2, np.asarray(layer.bias) / 2)
    peer.train(x, np.eye(10, dtype=np.float32)[y])
    scorer: Scorer = peer.predict
    return scorer


def _pseudoinverse(x: Floats, y: Indices, layer: Layer) -> Scorer:
    def hidden(rows: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-(rows @ np.asarray(layer.weights) + layer.bias))))

    beta = np.linalg.pinv(hidden(x), rcond=1e-7) @ np.eye(10, dtype=np.float32)[y]
    return lambda rows: hidden(rows) @ beta


def _run(fit: Callable[[Floats, Indices, Layer], Scorer], units: int) -> tuple[float, float]:
    train, test = (
        read_idx(FASHION / f"{part}-images-idx3-ubyte.gz", FASHION / f"{part}-labels-idx1-ubyte.gz")
        for part in ("train", "t10k")
    )
    x, shown = (s.images.reshape(len(s), -1) / np.float32(255) for s in (train, test))
    layer = Elm(hidden=units).draw_layer(x, train.labels)
    began = perf_counter()
    scorer = fit(x, train.labels, layer)
    return perf_counter() - began, 100 * float((scorer(shown).argmax(axis=1) == test.labels).mean())


def _timed(
    name: str, fit: Callable[..., Scorer], units: int, patience: float | None = None
) -> float:
    """The seconds that a fit takes in a process of its own, or at least takes."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            # The allowance covers reading the data.
            taken, accuracy = pool.apply_async(_run, (fit, units)).get(patience and patience + 10)
        except multiprocessing.TimeoutError:
            assert patience
            show(f"{units} units, {name}: stopped, unfinished, after", patience, "s")
            return patience
    show(f"{units} units, {name}: {accuracy:.2f}% right, in", taken, "s")
    return taken


def race_batch(folder: Path, data: Path) -> None:
    # hpelm takes turns between numpy's threads and scipy's, and is quickest if idle ones sleep.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
    for units in 2048, 8192:
        # The rate is taken beside each run, since a shared machine's wanders.
        runs = [(sgemm_gflops(), _timed("elmcam", _elmcam, units)) for _ in range(3)]
        rate = max(sgemm_gflops(), *(before for before, _ in runs))
        ours = min(taken for _, taken in runs)
        hpelm = min(
            _timed(f"hpelm in batches of {batch}", partial(_hpelm, batch=batch), units)
            for batch in (2000, 5000, 20000)
        )
        patience = _PATIENCE * ours if units > 2048 else None
        plain = _timed("the pseudoinverse", _pseudoinverse, units, patience)
        show(f"{units} units: against hpelm", hpelm / ours, "×", least=2)
        show(f"{units} units: against the pseudoinverse", plain / ours, "×", least=4)
        # The projection, half of the symmetric Gram matrix, and the Cholesky factor.
        work = _EXAMPLES * units * (2 * _INPUTS + units) + units**3 / 3
        least = work / 1e9 / rate
        show(f"{units} units: the arithmetic alone, at this machine's sgemm rate", least, "s")
        show(f"{units} units: so the most that float32 could lead hpelm by", hpelm / least, "×")
