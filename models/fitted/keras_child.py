"""Trains the CNN with Keras. `backpropagation` runs this as a script; nothing imports it.

Arguments: a safetensors file of weights and codes, which is overwritten with the trained weights,
and the job as JSON. The pictures arrive on standard input, as float16.
"""

import json
import math
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

BATCH = 32
# Batches for each trip through Python, which would otherwise cost as much as the arithmetic.
STEPS = 64


def main(path: Path, job: dict[str, Any]) -> None:
    def leave_if_orphaned() -> None:
        if os.getppid() != job["parent"]:
            shutil.rmtree(path.parent, ignore_errors=True)
            os._exit(1)

    pixels = sys.stdin.buffer.read(2 * math.prod(job["shape"]))
    leave_if_orphaned()
    images = np.frombuffer(pixels, np.float16).reshape(job["shape"])
    arrays = load_file(path)
    codes = arrays.pop("codes")
    weights = [arrays[str(place)] for place in range(len(arrays))]
    random = np.random.RandomState(job["seed"])

    import tensorflow as tf

    def dataset(places: NDArray[np.intp]) -> Any:
        # A generator, because a dataset of arrays would hold further copies of every picture.
        def chunks() -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
            order = random.permutation(places)
            for start in range(0, len(order), BATCH * STEPS):
                leave_if_orphaned()
                chunk = order[start : start + BATCH * STEPS]
                yield images[chunk], codes[chunk]

        shapes = tf.TensorSpec((None, *images.shape[1:]), "float16"), tf.TensorSpec([None], "int32")
        data = tf.data.Dataset.from_generator(chunks, output_signature=shapes)
        data = data.map(lambda x, y: (tf.cast(x, "float32"), y)).rebatch(BATCH)
        return data.apply(tf.data.experimental.assert_cardinality(math.ceil(len(places) / BATCH)))

    keras = tf.keras
    side, _, _, filters = weights[0].shape
    dense, outputs = weights[-2].shape
    model = keras.Sequential(
        [
            keras.Input(images.shape[1:]),
            keras.layers.Conv2D(filters, side, activation="relu"),
            keras.layers.Conv2D(filters, side, activation="relu"),
            keras.layers.MaxPooling2D(2),
            keras.layers.Flatten(),
            keras.layers.Dense(dense, activation="relu"),
            keras.layers.Dense(outputs),
        ]
    )
    model.set_weights(weights)
    model.compile(
        optimizer=keras.optimizers.Adam(0.001),
        loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
        steps_per_execution=STEPS,
        jit_compile=False,
    )
    learned, held_out = np.split(np.arange(len(images)), [len(images) - job["validation"]])
    model.fit(
        dataset(learned),
        validation_data=dataset(held_out) if len(held_out) else None,
        epochs=job["epochs"],
        shuffle=False,
        verbose=0,
    )
    leave_if_orphaned()
    save_file({str(place): array for place, array in enumerate(model.get_weights())}, path)


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]))
    # Tearing TensorFlow down takes a second, and frees nothing that exiting does not.
    os._exit(0)
