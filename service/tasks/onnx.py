"""Which tasks can be exported as ONNX, and the file of one that can."""

from collections.abc import Collection

from models.features.registry import NETWORKS
from models.fitted.registry import FITTED
from models.kinds.kind import Model
from models.kinds.label.model import LabelModel
from service import limits, memory
from service.errors import RefusedError
from service.features.extractors import Extractors
from service.pictures import decoding
from service.store.records import TaskRecord


def check_exportable(record: TaskRecord, labels: Collection[str] = ()) -> None:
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
    from models.export.task import learner_bytes, onnx_file

    assert isinstance(model, LabelModel)
    if (size := learner_bytes(model)) > (most := limits.MAX_ONNX_LEARNER_BYTES):
        raise _refusal(
            record,
            f"its learner would take {size >> 20} MiB, and the limit is {most >> 20}. "
            "Retrain it with fewer hidden units.",
        )
    networks = (n for n in NETWORKS.values() if model.inputs.mix.keys() & set(n.blocks))
    weights = sum(extractors.graph(n, part).stat().st_size for n in networks for part in n.parts)
    # A learner's matrices are worked out in float64, from others of their size.
    if (need := 3 * weights + 7 * size) > (free := memory.free_for_us()):
        raise _refusal(
            record,
            f"that needs {need >> 20} MiB of memory, and {free >> 20} are free. "
            "Import its backup on a larger machine, and export it there.",
        )
    region = record.options.region
    cut = Cut(region, decoding.SCALES, decoding.MIN_SIDE, decoding.MAX_ASPECT)
    about = {"task": record.name, "revision": record.revision, "region": region}
    return onnx_file(model, cut, extractors.graph, about)


def _refusal(record: TaskRecord, reason: str) -> RefusedError:
    return RefusedError(
        "not_exportable", f"Task {record.name} cannot be exported as ONNX: {reason}"
    )
