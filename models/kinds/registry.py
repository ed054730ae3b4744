"""The kinds of answer, by the name that a task's `kind` gives."""

from collections.abc import Callable, Mapping
from typing import Literal

from models.kinds.kind import Kind, KindReport
from models.kinds.label.kind import LabelKind
from models.kinds.label.report import Report
from models.kinds.number.scale import Scale

KindName = Literal["label"]
KINDS: Mapping[KindName, Callable[[Scale], Kind]] = {"label": lambda _: LabelKind()}
REPORTS: Mapping[KindName, type[KindReport]] = {"label": Report}
