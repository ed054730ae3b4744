"""The suites, and the order in which their runs are made."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from device.benchmark.configuration import Configuration, InputWeights, Model
from device.benchmark.data.catalogue import DatasetName
from device.benchmark.errors import BenchmarkError
from device.benchmark.models import largest, tuned
from device.benchmark.results import Trial
from device.benchmark.thesis import published

_CNN = Configuration(model="cnn", hidden=128, epochs=2)


@dataclass(frozen=True)
class Suite:
    configurations: Callable[[], list[Configuration]]
    datasets: tuple[DatasetName, ...] = ("mnist", "fashion-mnist")
    repeats: int = 1
    continual: bool = False
    # Whether each data set gets mirrors if they suit it, and sizes that fit the memory.
    sized_to_data: bool = False

    def trials(
        self,
        datasets: Sequence[DatasetName],
        repeats: int | None = None,
        *,
        train_limit: int | None = None,
        memory_limit_mb: int | None = None,
    ) -> list[Trial]:
        """Every row once, then every row again, so that an interrupted suite lacks only repeats."""
        return [
            Trial(
                **configuration.model_dump(),
                dataset=dataset,
                continual=self.continual,
                train_limit=train_limit,
                memory_limit_mb=memory_limit_mb,
                seed=seed,
            )
            for seed in range(repeats or self.repeats)
            for configuration in self.configurations()
            for dataset in datasets
        ]


def single(model: Model, pixel_scale: float | None = None, **sizes: Any) -> Suite:
    """The tuned configuration; or, given any size, the plain model with the tuned one's others."""
    given = {name: value for name, value in sizes.items() if value is not None}
    fields = tuned(model).model_dump()
    # `conv-elm` is in no paper, so it has no plainer form.
    if given.keys() - {"input_weights"} and model != "conv-elm":
        fields = {name: fields[name] for name in ("model", "hidden", "layers", "epochs")}
    if pixel_scale is not None:
        given["pixel_scale"] = pixel_scale
    try:
        configuration = Configuration(**fields | given)
    except ValidationError as error:
        fault = error.errors()[0]
        flag = "".join(f"--{name}: ".replace("_", "-") for name in fault["loc"])
        reason = fault["msg"].removeprefix("Value error, ")
        raise BenchmarkError(f"That model cannot be built: {flag}{reason}.") from error
    return Suite(lambda: [configuration])


def most_accurate(model: Model) -> Suite:
    return Suite(lambda: [largest(model)], sized_to_data=True)


def _quick() -> list[Configuration]:
    return [
        Configuration(model="elm", hidden=2048),
        Configuration(model="telm", hidden=2048),
        _deep_elm(3, 1024, "rf-ciw"),
        tuned("conv-elm"),
        _CNN,
        Configuration(model="cnn-elm", hidden=2048, epochs=1),
        Configuration(model="cnn-telm", hidden=1024, epochs=1),
    ]


def _thesis() -> list[Configuration]:
    return list(dict.fromkeys(row.configuration for row in published()))


def _deep() -> list[Configuration]:
    """One fit gives a whole curve, since a Deep ELM's first modules are a shallower one."""
    plotted: tuple[InputWeights, ...] = ("random", "rf-ciw")
    stacks = ((6, 512), (6, 1024), (4, 2048))
    return [
        *(_deep_elm(layers, hidden, weights) for weights in plotted for layers, hidden in stacks),
        _deep_elm(6, 1024, "ciw"),
        _deep_elm(6, 1024, "rf"),
        *(
            Configuration(model="elm", hidden=hidden, input_weights=weights)
            for weights in plotted
            for hidden in (1024, 2048, 4096, 8192)
        ),
    ]


def _best() -> list[Configuration]:
    # The CNN is the yardstick for their times.
    return [tuned("conv-elm"), _CNN, tuned("elm"), tuned("deep-elm")]


def _continual() -> list[Configuration]:
    return [Configuration(model="elm", hidden=2048), _CNN]


def _deep_elm(layers: int, hidden: int, weights: InputWeights) -> Configuration:
    return Configuration(model="deep-elm", hidden=hidden, layers=layers, input_weights=weights)


SUITES = {
    "quick": Suite(_quick),
    "thesis": Suite(_thesis, repeats=5),
    "deep": Suite(_deep, datasets=("mnist",)),
    "best": Suite(_best),
    "continual": Suite(_continual, datasets=("mnist",), continual=True),
}
