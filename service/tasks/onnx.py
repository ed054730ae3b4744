"""Which tasks can be exported as ONNX, and the file of one that can."""

from collections.abc import Collection

from models.errors import ModelError
from models.fitted.registry import FITTED
from models.kinds.kind import Model
from models.kinds.label.model import LabelModel
from service import limits
from service.errors import RefusedError
from service.features.extractors import Extractors
from service.pictures import decoding
from service.store.records import TaskRecord


def check_exportable(record: TaskRecord, labels: Collection[str]) -> None:
    kind, features = record.options.kind, record.recipe.supported.features
    if kind != "label":
        raise _refusal(record, f"it is a {kind} task, and only label tasks can be.")
    if features in FITTED:
        raise _refusal(
            record,
            f"`{features}` features have no ONNX form. "
            "Retrain it with `auto`, `accurate`, `edges` or `pixels`.",
        )
    if len(labels) == 1:
        raise _refusal(
            record, "with one label, the file would give it to every picture. Teach another."
        )


def task_file(record: TaskRecord, model: Model, extractors: Extractors) -> bytes:
    # These bring in onnx, which the service does not otherwise hold in memory.
    from models.export.picture import Cut
    from models.export.task import onnx_file

    assert isinstance(model, LabelModel)
    region = record.options.region
    cut = Cut(region, decoding.SCALES, decoding.MIN_SIDE, decoding.MAX_ASPECT)
    about = {"task": record.name, "revision": record.revision, "region": region}
    try:
        return onnx_file(model, cut, extractors.graph, about, limits.MAX_ONNX_LEARNER_BYTES)
    except ModelError as error:
        raise _refusal(record, str(error)) from None


def _refusal(record: TaskRecord, reason: str) -> RefusedError:
    return RefusedError(
        "not_exportable", f"Task {record.name} cannot be exported as ONNX: {reason}"
    )
