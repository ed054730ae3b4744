"""VisionState's recipe: DINOv2-small in 8 bits, and a logistic regression refitted on each label.

Its graph is ours, quantised by onnxruntime. That has fused attention, which favours the peer.
"""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import quantize_dynamic
from PIL import Image
from platformdirs import user_cache_path
from sklearn.linear_model import LogisticRegression

from models.arrays import Floats
from models.features.dinov2 import DINOV2
from models.features.extractor import unit_length
from service.features.extractors import open_session
from service.features.files import NetworkFiles


class Backbone:
    def __init__(self, folder: Path, threads: int) -> None:
        graph = NetworkFiles(DINOV2, user_cache_path("elmcam"), None).graph(DINOV2.parts[0])
        quantize_dynamic(
            graph,
            folder / "dinov2.onnx",
            op_types_to_quantize=["MatMul", "Attention"],
            per_channel=True,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        self._session = open_session(folder / "dinov2.onnx", threads)

    def __call__(self, picture: bytes) -> Floats:
        pixels = DINOV2.prepare(Image.open(io.BytesIO(picture)).convert("RGB"))
        return unit_length(self._session.run(None, {"input": pixels})[0])


def fit_head(rows: Floats, labels: Sequence[str]) -> LogisticRegression:
    return LogisticRegression(C=30, class_weight="balanced", max_iter=1000).fit(
        np.asarray(rows), labels
    )
