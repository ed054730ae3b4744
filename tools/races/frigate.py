"""Frigate's recipe, for its time alone: its pretrained weights would take just as long."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from rig.results import seconds
from rig.sets import Picture


def training_seconds(pictures: Sequence[Picture], threads: int) -> float:
    """Each picture is decoded once, and TensorFlow's import is not counted. Both favour it."""
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(threads)
    keras = tf.keras

    def train() -> None:
        images = [Image.open(p.path).convert("RGB").resize((224, 224)) for p in pictures]
        labels, codes = np.unique([picture.label for picture in pictures], return_inverse=True)
        base = keras.applications.MobileNetV2((224, 224, 3), 0.35, include_top=False, weights=None)
        base.trainable = False
        head = [
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(128, "relu"),
            keras.layers.Dropout(0.3),
            keras.layers.Dense(len(labels), "softmax"),
        ]
        model = keras.Sequential([base, *head])
        model.compile(keras.optimizers.Adam(0.001), "sparse_categorical_crossentropy")
        model.fit(np.array(images, np.float32) / 255, codes, batch_size=16, epochs=50, verbose=0)

    return seconds(train)
