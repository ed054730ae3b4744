"""A label model in a graph: its inputs, its learner, its copies and its calibration."""

import json
from collections.abc import Mapping

import numpy as np

from models.arrays import Floats
from models.copies import LEAD_OVER_BLANKS, Copies
from models.export.blocks import Locate, blocks_of
from models.export.graph import PictureGraph, Value
from models.export.picture import Cut, Picture
from models.hidden.convolution import Convolution
from models.hidden.layer import Layer
from models.kinds.label.model import COPIES_CAUTION, LabelModel
from models.learners.base import Learner
from models.learners.deep_elm import DeepElm
from models.learners.telm import Telm
from models.readout.base import OnlineReadout
from models.readout.dual import Dual

_ACTIVATIONS = {"relu": ("Relu", 1), "sigmoid": ("Tanh", 0.5), "tanh": ("Tanh", 1)}


def onnx_file(model: LabelModel, cut: Cut, locate: Locate, about: Mapping[str, object]) -> bytes:
    """`about` joins `labels` in the metadata, each as JSON."""
    mix, calibration, labels = model.inputs.mix, model.settings.calibration, model.learner.labels
    graph = PictureGraph()
    blocks = blocks_of(Picture.of(graph, cut), mix, locate)
    if model.recipe.uses_pixels:
        x = blocks["pixels"] * model.recipe.pixel_scale
    else:
        first, *others = (blocks[name] * share**0.5 for name, share in mix.items())
        x = first.apply("Concat", *others, axis=1)

    offsets = np.array([calibration.offsets.get(label, 0.0) for label in labels])
    if model.learner is not model.elm:
        scores = _scores(model.learner, x) - offsets
    else:
        h = _layer(model.elm.layer, x)
        scores = h @ model.readout.beta - offsets
        if model.copies:
            added, share = _effect(model.copies, h, _leverage(model.readout, h))
            scores = (1 - share * COPIES_CAUTION) * (scores + share * (added + offsets))
    chances = (scores * calibration.sharpness).apply("Softmax").reshape(-1)
    metadata = {k: json.dumps(value) for k, value in {"labels": labels, **about}.items()}
    return graph.file(chances, len(labels), metadata)


def learner_bytes(model: LabelModel) -> int:
    """Of its large matrices, reckoned before any is made."""
    learner, extra = model.learner, 0
    if isinstance(learner, DeepElm):
        layers = [module.layer for module in learner.modules]
        extra = sum(factor.size for module in learner.modules for factor in module.onward)
    else:
        layers = [learner.first if isinstance(learner, Telm) else model.elm.layer]
    if model.copies:
        width = model.elm.layer.width
        extra += width * (model.examples if isinstance(model.readout, Dual) else width)
    stored = (layer.weights for layer in layers)
    return 4 * (extra + sum(each.size for each in stored if isinstance(each, np.ndarray)))


def _scores(learner: Learner, x: Value) -> Value:
    if isinstance(learner, Telm):
        return _layer(learner.second, _layer(learner.first, x) @ learner.first_beta) @ learner.beta
    assert isinstance(learner, DeepElm)
    *earlier, last = learner.modules
    for module in earlier:
        x = _layer(module.layer, x)
        for factor in module.onward:
            x = x @ factor
    return _layer(last.layer, x) @ last.readout


def _layer(layer: Layer, x: Value) -> Value:
    if layer.prepare:
        roots = x.apply("Abs").apply("Sqrt") * x.apply("Sign")
        x = roots - roots.mean()
    if layer.weights is not None:
        operation, slope = _ACTIVATIONS[layer.activation]
        z = (_projected(x, layer.weights) + layer.bias) * slope
        x = z.apply(operation) * (2 / (layer.width - 1)) ** 0.5
    return x.apply("Concat", np.ones((1, 1)), axis=1)


def _projected(x: Value, weights: Floats | Convolution) -> Value:
    if not isinstance(weights, Convolution):
        return x @ weights
    # The row slides along the matrix's diagonals, which are a thousandth of the matrix's size.
    signs, diagonals = weights.diagonals()
    sliding = x.graph.add("Conv", diagonals.reshape(1, 1, -1), (x * signs).reshape(1, 1, -1).name)
    backwards = np.arange(weights.shape[1], dtype=np.int64)[::-1]
    return Value(x.graph, sliding).reshape(1, -1).apply("Gather", backwards, axis=1)


def _leverage(readout: OnlineReadout, h: Value) -> Value:
    if isinstance(readout, Dual):
        rows, ridge = readout.whitened()
        return (_squares(h) - _squares(h @ rows.T)) / ridge
    return (h @ readout.solve(np.eye(len(readout.beta))) * h).sum()


def _effect(copies: Copies, h: Value, leverage: Value) -> tuple[Value, Value]:
    """As `Copies.effect`: what the copies would add to the scores, and the share that they do."""
    overlap = h @ copies.correction.z.T
    explained, blank = _squares(overlap), _squares(h @ copies.blanks.z.T)
    applies = (blank * LEAD_OVER_BLANKS < explained) * (explained < leverage)
    low, high = copies.bounds
    share = (explained / leverage.apply("Max", 1e-12) - low) / (high - low)
    return overlap @ copies.correction.errors, share.apply("Clip", 0, 1) * applies


def _squares(values: Value) -> Value:
    return (values * values).sum()
