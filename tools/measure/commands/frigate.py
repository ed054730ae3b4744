import os
import shutil

import click
import numpy as np
from PIL import Image

from measure.pictures import Picture, draw, pictures
from measure.run import Run, measurement, seconds

THREADS = min(4, os.cpu_count() or 1)


@measurement
@click.option("--pictures", "count", default=200)
@click.option("--epochs", default=50, help="Frigate's own number; 0 leaves the peer out.")
def frigate(run: Run, count: int, epochs: int) -> None:
    """Learning a folder, against Frigate's recipe. Needs the `race` extra."""
    chosen = draw(pictures(run.data / "trashnet" / "train"), None, 0)[:count]
    for picture in chosen:
        (label := run.folder / "pictures" / picture.label).mkdir(parents=True, exist_ok=True)
        shutil.copy(picture.path, label)
    with run.service(threads=THREADS) as service:
        ours = seconds(service.device, "teach", "task", run.folder / "pictures")
        ours += seconds(service.settled, "task")
    run.show("`device teach`, until settled", ours, "s")
    if epochs:
        run.show("Frigate's recipe", theirs := training_seconds(chosen, epochs), "s")
        run.show("lead", theirs / ours, "×", least=30)


def training_seconds(chosen: list[Picture], epochs: int) -> float:
    """Without pretrained weights, which would take just as long.

    Each picture is decoded once, and TensorFlow's import is not counted. Both favour the peer.
    """
    import tensorflow as tf

    tf.config.threading.set_intra_op_parallelism_threads(THREADS)
    keras = tf.keras

    def train() -> None:
        images = [Image.open(p.path).convert("RGB").resize((224, 224)) for p in chosen]
        labels, codes = np.unique([picture.label for picture in chosen], return_inverse=True)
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
        model.fit(np.array(images, np.float32) / 255, codes, 16, epochs, verbose=0)

    return seconds(train)
