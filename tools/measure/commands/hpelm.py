import multiprocessing
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from time import perf_counter

import click
import numpy as np

from device.benchmark.data.formats import read_idx
from models import Elm
from models.arrays import Floats, Indices
from models.hidden.layer import Layer

FASHION = Path("/usr/share/datasets/fashion-mnist")
# What `device benchmark` gives these units.
RIDGE = 2e-4

Scorer = Callable[[Floats], Floats]


@click.command()
@click.option("--units", default=2048)
@click.option("--pseudoinverse/--no-pseudoinverse", default=True, help="16 GB at 8,192 units.")
def hpelm(units: int, pseudoinverse: bool) -> None:
    """The library's ELM on Fashion-MNIST, against hpelm's. Needs the `race` extra.

    Each fit has the same sigmoid units and input weights, and a process of its own.
    """
    # hpelm takes turns between numpy's threads and scipy's, and is quickest if idle ones sleep.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "4"
    fits: list[tuple[str, Callable[..., Scorer]]] = [("elmcam", _elmcam)] * 3
    fits += [(f"hpelm, batches of {n}", partial(_hpelm, batch=n)) for n in (2000, 5000, 20000)]
    fits += [("the pseudoinverse", _pseudoinverse)] * pseudoinverse
    for name, fit in fits:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            taken, right = pool.apply(_timed, (fit, units))
        click.echo(f"{name:<26}{taken:8.2f} s{right:9.2%} right")


def _timed(fit: Callable[[Floats, Indices, Layer], Scorer], units: int) -> tuple[float, float]:
    train, test = (
        read_idx(FASHION / f"{part}-images-idx3-ubyte.gz", FASHION / f"{part}-labels-idx1-ubyte.gz")
        for part in ("train", "t10k")
    )
    x, shown = (s.images.reshape(len(s), -1) / np.float32(255) for s in (train, test))
    layer = Elm(hidden=units).draw_layer(x, train.labels)
    began = perf_counter()
    scorer = fit(x, train.labels, layer)
    return perf_counter() - began, float((scorer(shown).argmax(axis=1) == test.labels).mean())


def _elmcam(x: Floats, y: Indices, layer: Layer) -> Scorer:
    elm = Elm(hidden=layer.width - 1, activation="sigmoid", ridge=RIDGE, online=False)
    return elm.fit(x, y).scores


def _hpelm(x: Floats, y: Indices, layer: Layer, batch: int) -> Scorer:
    import hpelm

    units = layer.width - 1
    # Its tanh is its fastest way to these units, and our penalty is scaled as our rows are.
    peer = hpelm.ELM(x.shape[1], 10, precision="single", batch=batch, norm=RIDGE * units / 2)
    peer.add_neurons(units, "tanh", np.asarray(layer.weights) / 2, np.asarray(layer.bias) / 2)
    peer.train(x, np.eye(10, dtype=np.float32)[y])
    scorer: Scorer = peer.predict
    return scorer


def _pseudoinverse(x: Floats, y: Indices, layer: Layer) -> Scorer:
    def hidden(rows: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-(rows @ np.asarray(layer.weights) + layer.bias))))

    beta = np.linalg.pinv(hidden(x), rcond=1e-7) @ np.eye(10, dtype=np.float32)[y]
    return lambda rows: hidden(rows) @ beta
