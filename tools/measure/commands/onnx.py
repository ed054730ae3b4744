import json
from statistics import fmean

import click
import numpy as np
import onnxruntime
from PIL import Image

from measure.pictures import CAMERA_SETS, draw, pictures
from measure.run import Run, measurement


@measurement
@click.option("--features", default="auto")
@click.option("--set", "sets", multiple=True, default=CAMERA_SETS, help="A camera set.")
@click.option("--each", default=20, help="Pictures taught per label; 0 for all.")
def onnx(run: Run, features: str, sets: list[str], each: int) -> None:
    """How often a task's ONNX file, in bare onnxruntime, gives the service's label."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for name in sets:
        train, test = pictures(run.data / name / "train"), pictures(run.data / name / "test")
        with run.service(name) as service:
            service.teach_tasks({"task": draw(train, each or None, 0)}, features)
            file = service.fetch("GET", "/v1/tasks/task/model.onnx")
            answers = [service.predict("task", picture.read()) for picture in test]
            peak = service.peak_mb()
        session = onnxruntime.InferenceSession(file, options)
        labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
        same, gaps = [], []
        for picture, answer in zip(test, answers, strict=True):
            image = np.asarray(Image.open(picture.path).convert("RGB"))
            (scores,) = session.run(None, {"image": image})
            same.append(labels[scores.argmax()] == answer["label"])
            gaps.append(np.abs(scores - [answer["scores"][label] for label in labels]).max())
        run.show(f"{name}, same label of {len(test)}", 100 * fmean(same), "%")
        run.show(f"{name}, largest gap in a probability", 100 * float(max(gaps)), "points")
        run.show(f"{name}, file", len(file) / 1e6, "MB")
        run.show(f"{name}, the service's peak memory", peak, "MB")
