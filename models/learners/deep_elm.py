"""The deep ELM: a stack of supervised autoencoders, each solved in closed form."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from models.arrays import Floats, Indices, Rows, slices
from models.errors import ModelError
from models.hidden.draw import Draw
from models.hidden.layer import Layer, project
from models.hidden.registry import INPUT_WEIGHTS
from models.learners.base import Learner, checked
from models.learners.estimator import Learned
from models.learners.saving import LearnerFile
from models.readout.base import Batches
from models.readout.solve import solve

# The length of a label's entries, as a share of a typical row's.
_LABEL_SHARE = 0.25


@dataclass(frozen=True)
class Module:
    """One ELM of the stack. `readout` has the label's columns alone."""

    layer: Layer
    readout: Floats
    # The factors that lead from this module's activations to the next module's input.
    onward: tuple[Floats, ...] = ()


@dataclass(kw_only=True, eq=False)
class DeepElm(Learner):
    """`layers` ELMs in a row, each of which redraws its input with the label attached.

    Time grows in step with `layers`, but with the square of `hidden`, so depth is the cheaper way
    to add units. Fitting holds one float32 copy of `x`. See `Learner` for the other options.

    >>> deep = DeepElm(hidden=64, layers=2).fit([[0, 0], [0, 3], [3, 0]], ["dark", "blue", "red"])
    >>> deep.predict([[0.1, 2.8]]).tolist()
    ['blue']

    Tissera and McDonnell, "Deep Extreme Learning Machines: Supervised Auto-Encoding Architecture
    for Classification".
    """

    layers: int = 3
    modules = Learned[tuple[Module, ...]](())
    # How long the last `fit` had run when each module could answer.
    seconds_by_depth = Learned[tuple[float, ...]](())

    def _check_options(self) -> None:
        super()._check_options()
        if self.hidden < 1 or self.layers < 1:
            raise ModelError("`hidden` and `layers` must be at least 1 for a deep ELM.")

    @classmethod
    def fit_bytes(cls, units: int, layers: int, inputs: int, examples: int) -> int:
        # A module's two matrices with the next are folded into one, where that is smaller.
        between = (layers - 1) * 8 * units * min(units, 2 * inputs)
        return 8 * units**2 + between + 16 * units * inputs + 4 * examples * inputs

    def _fit(self, x: Rows, codes: Indices, labels: tuple[Any, ...]) -> None:
        start = perf_counter()
        modules: list[Module] = []
        seconds = []
        for module in self._fitted_modules(x, codes, labels):
            modules[-1:] = _folded(modules[-1], module) if modules else [module]
            seconds.append(perf_counter() - start)
        self.modules, self.seconds_by_depth = tuple(modules), tuple(seconds)

    def predict_by_depth(self, x: Rows) -> NDArray[Any]:
        """(layers, n): what `predict` would say if the stack ended after each module."""
        x = self._asked(x)
        best = np.zeros((len(self.modules), len(x)), np.intp)
        for part in slices(len(x), self.batch_size):
            best[:, part] = np.argmax(self._scores_by_depth(x[part]), axis=2)
        return np.asarray(self.labels)[best]

    def _scores(self, x: Floats) -> Floats:
        return self._scores_by_depth(x)[-1]

    def _save(self, file: LearnerFile) -> None:
        file.header["seconds"] = self.seconds_by_depth
        file.header["onward"] = [len(module.onward) for module in self.modules]
        for depth, module in enumerate(self.modules):
            file.put_layer(f"layer{depth}", module.layer)
            file.arrays[f"readout{depth}"] = module.readout
            file.arrays |= {f"onward{depth}.{n}": factor for n, factor in enumerate(module.onward)}

    def _load(self, file: LearnerFile) -> None:
        width = self.n_features_in_
        for depth, factors in enumerate(file.header["onward"]):
            layer = file.get_layer(f"layer{depth}", width)
            readout = file.get_array(f"readout{depth}", layer.width, len(self.labels))
            width, onward = layer.width, []
            for n in range(factors):
                onward.append(file.get_array(f"onward{depth}.{n}", width, None))
                width = onward[-1].shape[1]
            self.modules += (Module(layer, readout, tuple(onward)),)
        self.seconds_by_depth = tuple(file.header["seconds"])

    def _scores_by_depth(self, x: Floats) -> list[Floats]:
        scores: list[Floats] = []
        for module in self.modules:
            h = module.layer(x, x.dtype)
            scores.append(h @ module.readout)
            x = reduce(np.matmul, module.onward, h)
        return scores

    def _fitted_modules(self, x: Rows, codes: Indices, labels: tuple[Any, ...]) -> Iterator[Module]:
        count, pictures = len(x), self._prepared(x)
        # The first input's label entries are zero, so they need no weights.
        layer, inputs = self._layer(x, codes, self.seed), x
        width = layer.inputs + len(labels)
        gain = _LABEL_SHARE * self._typical_length(pictures)
        outputs = np.empty((count if self.layers > 1 else 0, width), np.float32)

        def with_pictures(batches: Batches) -> Batches:
            for part, batch in zip(slices(count, self.batch_size), batches, strict=True):
                h, one_hot, weights = batch
                yield h, np.hstack([pictures[part], gain * one_hot], dtype=np.float32), weights

        for depth in range(1, self.layers):
            batches = with_pictures(self._batches(layer, inputs, codes, labels))
            *left, right = onward = solve(count, layer.width, width, self.ridge, batches)
            readout = reduce(np.matmul, [*left, right[:, -len(labels) :] / gain])
            yield Module(layer, readout, onward)
            for part in slices(count, self.batch_size):
                outputs[part] = reduce(np.matmul, onward, layer(checked(inputs[part])))
            layer, inputs = self._next_layer(outputs, codes, len(labels), depth), outputs
        # Nothing reads the last module's picture, so it learns the label alone.
        batches = self._batches(layer, inputs, codes, labels)
        factors = solve(count, layer.width, len(labels), self.ridge, batches)
        yield Module(layer, reduce(np.matmul, factors))

    def _typical_length(self, rows: Rows) -> float:
        parts = slices(len(rows), self.batch_size)
        squares = sum(float(np.square(rows[part], dtype=np.float64).sum()) for part in parts)
        return float(np.sqrt(squares / len(rows))) or 1.0

    def _next_layer(self, outputs: Floats, codes: Indices, labels: int, depth: int) -> Layer:
        """A later module's layer. Its inputs are already prepared, because the targets were."""
        draw = Draw(
            inputs=outputs.shape[1],
            units=self.hidden,
            # Not seed + depth, or runs with neighbouring seeds would share their weights.
            seed=int(np.random.RandomState([self.seed, depth]).randint(2**31 - 1)),
            x=outputs,
            codes=codes,
            image_shape=self.image_shape,
            blocks=self.blocks and {**self.blocks, "label entries": labels},
        )
        return Layer(draw.inputs, *INPUT_WEIGHTS[self.input_weights].draw(draw), self.activation)


def _folded(before: Module, after: Module) -> tuple[Module, Module]:
    """The same two modules, with the two matrices between them multiplied if that is smaller."""
    *others, last = before.onward
    units = after.layer.width - 1
    if len(last) * units >= last.size + after.layer.inputs * units:
        return before, after
    assert after.layer.weights is not None
    product = project(last, after.layer.weights, np.empty((len(last), units), last.dtype))
    layer = replace(after.layer, inputs=len(last), weights=product)
    return replace(before, onward=tuple(others)), replace(after, layer=layer)
