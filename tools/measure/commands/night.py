"""Its simulations share no code with the copies' alterations, and are worked out in another way."""

from collections.abc import Callable

import click
import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from measure.pictures import draw, jpeg, pictures
from measure.run import Run, measurement


def infrared(values: np.ndarray, chance: Generator) -> np.ndarray:
    """Mostly the red channel, lit from the middle, out of focus, and grainy."""
    y, x = np.ogrid[-1 : 1 : values.shape[0] * 1j, -1 : 1 : values.shape[1] * 1j]
    grey = ndimage.gaussian_filter(values @ (0.6, 0.3, 0.1), 0.8) / 255
    grey = 230 * grey**0.8 * (1 - 0.25 * (x**2 + y**2)) + chance.normal(0, 8, grey.shape)
    return np.dstack([grey] * 3)


def dusk(values: np.ndarray, chance: Generator) -> np.ndarray:
    """A tenth of the light, bluish and pale, with a sensor's shot noise."""
    light = (values / 255) ** 2.2
    light = (0.7 * light + 0.3 * light.mean(axis=2, keepdims=True)) * (0.08, 0.1, 0.14)
    dim: np.ndarray = 255 * (chance.poisson(3000 * light) / 3000) ** (1 / 2.2)
    dim += chance.normal(0, 3, dim.shape)
    return dim


CONDITIONS: dict[str, Callable[[np.ndarray, Generator], np.ndarray]] = {
    "by day": lambda values, _: values,
    "in infrared": infrared,
    "at dusk": dusk,
}


@measurement
@click.option("--set", "sets", multiple=True, default=("pklot", "catflap"), help="A camera set.")
@click.option("--each", default=20, help="Pictures per label.")
@click.option("--draws", default=3)
@click.option("--asked", default=100, help="Test pictures per label.")
def night(run: Run, sets: list[str], each: int, draws: int, asked: int) -> None:
    """Taught the pictures as they are, and asked in simulated infrared and at dusk."""
    chance = np.random.default_rng(0)
    for name in sets:
        train = pictures(run.data / name / "train")
        test = draw(pictures(run.data / name / "test"), asked, 0)
        plans = {f"draw-{seed}": draw(train, each, seed) for seed in range(draws)}
        values = [np.asarray(Image.open(picture.path).convert("RGB")) for picture in test]
        with run.service(name) as service:
            service.teach_tasks(plans)
            for when, simulate in CONDITIONS.items():
                shown = [jpeg(simulate(one.astype(float), chance)) for one in values]
                answers = service.ask_tasks(list(plans), shown).values()
                right = np.array([[a["label"] for a in some] for some in answers]) == [
                    picture.label for picture in test
                ]
                verdicts = np.array([[a["verdict"] for a in some] for some in answers])
                useful = 100 * np.mean(right & (verdicts != "unknown"))
                misleading = 100 * np.mean(~right & (verdicts == "sure"))
                least, most = (None, None) if when == "by day" else (85, 2)
                run.show(f"{name} {when}: right and not unknown", useful, "%", least=least)
                run.show(f"{name} {when}: wrong and sure", misleading, "%", most=most)
                run.show(f"{name} {when}: unknown", 100 * np.mean(verdicts == "unknown"), "%")
