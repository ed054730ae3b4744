"""The kinds of answer, by the name that a task's `kind` gives."""

from collections.abc import Callable, Mapping
from typing import Literal

from models.kinds.flaw.kind import FlawKind
from models.kinds.flaw.report import FlawReport
from models.kinds.kind import Kind, KindReport
from models.kinds.label.kind import LabelKind
from models.kinds.label.report import Report
from models.kinds.number.kind import NumberKind
from models.kinds.number.report import NumberReport
from models.kinds.number.scale import Scale

KindName = Literal["label", "number", "flaw"]
# Each is given the task's scale, and whether it is in a pool.
KINDS: Mapping[KindName, Callable[[Scale, bool], Kind]] = {
    "label": lambda *_: LabelKind(),
    "number": NumberKind.on,
    "flaw": lambda *_: FlawKind(),
}
REPORTS: Mapping[KindName, type[KindReport]] = {
    "label": Report,
    "number": NumberReport,
    "flaw": FlawReport,
}
