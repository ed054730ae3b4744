"""Each model's best sizes, and what training it is expected to take."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from device.benchmark.configuration import WITH_CNN, Configuration, Model

if TYPE_CHECKING:
    from models.fitted.patches import Layout

_TUNED: tuple[Configuration, ...] = (
    Configuration(model="cnn", hidden=128, epochs=4),
    Configuration(model="elm", hidden=8192, input_weights="rf-ciw"),
    Configuration(model="telm", hidden=4096, input_weights="rf-ciw"),
    Configuration(model="cnn-elm", hidden=4096, epochs=2),
    Configuration(model="cnn-telm", hidden=4096, epochs=2),
    Configuration(model="deep-elm", hidden=4096, layers=4, input_weights="rf-ciw"),
    Configuration(model="conv-elm", hidden=5120),
)

# For `--effort max`: the largest that fit its memory, with the copies that fit its time.
_LARGEST: tuple[Configuration, ...] = (
    Configuration(model="cnn", hidden=256, epochs=6, copies=3),
    Configuration(model="elm", hidden=15360, input_weights="rf-ciw", copies=3),
    Configuration(model="telm", hidden=10240, input_weights="rf-ciw", copies=2),
    Configuration(model="cnn-elm", hidden=15360, epochs=4, copies=2),
    Configuration(model="cnn-telm", hidden=10240, epochs=4, copies=1),
    Configuration(model="deep-elm", hidden=8192, layers=3, input_weights="rf-ciw", copies=2),
    Configuration(model="conv-elm", hidden=15360, wide=True, copies=3),
)
_MOST_BYTES = 1.45e9

_LABELS = 10
# Measured on x86: Python with numpy and scipy, and the CNN's process before it holds a picture.
_PYTHON_BYTES = 130e6
_TENSORFLOW_BYTES = 750e6
# Also measured: how far short of sgemm's rate Keras falls, and its start-up as flops at that rate.
_KERAS_SLOWDOWN = 8
_KERAS_START_FLOPS = 1e12
# The patches' products are thin, and an FFT takes as long as a matrix with this many inputs.
_PATCHES_SLOWDOWN = 4
_FFT_INPUTS = 1000


@dataclass(frozen=True)
class Cost:
    """What training takes. Work that is not sgemm counts as the flops that sgemm does meanwhile."""

    flops: float
    peak_bytes: float


def tuned(model: Model) -> Configuration:
    """The model's best sizes; docs/models.md says how they were chosen."""
    return next(configuration for configuration in _TUNED if configuration.model == model)


def largest(model: Model) -> Configuration:
    return next(configuration for configuration in _LARGEST if configuration.model == model)


def within_memory(
    configuration: Configuration, image_shape: tuple[int, ...], count: int
) -> Configuration:
    """With fewer copies, where they are held, and then fewer units, until it fits 1.5 GB."""
    while (peak := cost(configuration, image_shape, count).peak_bytes) > _MOST_BYTES:
        smaller = configuration.model_copy(update={"copies": max(configuration.copies - 1, 0)})
        if cost(smaller, image_shape, count).peak_bytes == peak:
            if configuration.hidden <= 1024:
                break
            smaller = configuration.model_copy(update={"hidden": configuration.hidden - 1024})
        configuration = smaller
    return configuration


def cost(configuration: Configuration, image_shape: tuple[int, ...], count: int) -> Cost:
    """An estimate for `count` training pictures of ten labels, child processes included."""
    from models.fitted import patches
    from models.fitted.cnn import pooled_width

    inputs = math.prod(image_shape)
    held = _PYTHON_BYTES + 1.2 * count * inputs
    count *= 1 + configuration.copies
    stages = []
    if configuration.model in WITH_CNN:
        stages.append(_cnn_cost(configuration, image_shape, count))
        inputs = pooled_width(image_shape)
    elif configuration.model == "conv-elm":
        layout = patches.WIDE if configuration.wide else patches.USUAL
        stages.append(_patches_cost(layout, image_shape, count))
        inputs = layout.width
    if configuration.model != "cnn":
        stages.append(_learner_cost(configuration, inputs, count))
    return Cost(sum(s.flops for s in stages), held + max(s.peak_bytes for s in stages))


def _cnn_cost(configuration: Configuration, image_shape: tuple[int, ...], count: int) -> Cost:
    from models.fitted.cnn import FILTERS, KERNEL, pooled_width

    height, width, channels = image_shape
    first, second = ((height - cut) * (width - cut) for cut in (KERNEL - 1, 2 * (KERNEL - 1)))
    dense = pooled_width(image_shape) * (
        configuration.hidden if configuration.model == "cnn" else 128
    )
    forward = 2 * (KERNEL**2 * FILTERS * (first * channels + second * FILTERS) + dense)
    # A backward pass costs two forward ones, and a fifth of the pictures go forward only.
    passes = 2.6 * (configuration.epochs or 1) + (configuration.model != "cnn")
    return Cost(
        _KERAS_START_FLOPS + _KERAS_SLOWDOWN * passes * count * forward,
        _TENSORFLOW_BYTES + 2 * count * math.prod(image_shape) + 32 * dense,
    )


def _patches_cost(layout: "Layout", image_shape: tuple[int, ...], count: int) -> Cost:
    height, width, channels = image_shape
    responses = layout.positions(height) * layout.positions(width) * layout.filters
    each = 2 * responses * (layout.side**2 * channels + layout.signs * layout.grid)
    return Cost(_PATCHES_SLOWDOWN * count * each, 0)


def _learner_cost(configuration: Configuration, inputs: int, count: int) -> Cost:
    units = configuration.hidden or inputs
    # Patches are projected by FFT, which stores no weights.
    fan_in = _FFT_INPUTS if configuration.model == "conv-elm" else inputs
    layer = 2 * count * fan_in * configuration.hidden
    gram = count * units**2 + units**3 / 3
    flops = layer + gram + 2 * count * units * _LABELS
    weights = 4 * fan_in * configuration.hidden
    # A packed triangle, beside either its Cholesky factor or a few copies of a batch.
    triangle, batch = 2 * units**2, 4 * configuration.batch_size * (3 * units + 2 * inputs)
    peak = triangle + max(triangle, batch)
    if configuration.model in ("telm", "cnn-telm"):
        # The second layer works in float64.
        return Cost(flops + layer + 2 * gram, weights + 2 * peak)
    if layers := configuration.layers:
        # Each module but the last also learns the picture, and then redraws every picture.
        flops = layers * flops + (layers - 1) * 3 * layer
        return Cost(flops, peak + (2 * layers + 3) * weights + 4 * count * inputs)
    return Cost(flops, weights + peak)
