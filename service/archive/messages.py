"""What an import is asked, and what it answers."""

from typing import Literal

from pydantic import BaseModel, Field

from service.errors import RefusedError
from service.messages import Fault
from service.payloads import Request

_MOST_PROBLEMS = 100


class ImportOptions(Request):
    name: str = Field("", max_length=255, description="What the file or folder is called")
    task: str | None = Field(None, description="The task to import into, new or not")
    only: list[str] | str = Field([], description="The tasks to take; in a query, with commas")
    label: str | None = Field(None, description="The label of all its pictures")
    region: list[float] | str | None = Field(
        None, description="For label folders; by default, the task's"
    )
    relabel: bool = Field(False, description="Where labels differ, take the archive's")
    watches: bool = Field(True, description="Whether an export's watches are added too")


class TaskOutcome(BaseModel):
    """How many examples met each fate."""

    task: str
    added: int = 0
    duplicate: int = 0
    renamed: int = Field(0, description="Added under a new id, as theirs has another picture")
    brought_back: int = Field(0, description="Of those added, the ones that were forgotten here")
    relabelled: int = 0
    kept: int = Field(0, description="Known under another label, which they keep")
    refused: int = 0
    restored: bool = Field(False, description="Whether it now answers as it did when exported")


class WatchOutcome(BaseModel):
    watch: str
    status: Literal["added", "duplicate", "kept", "refused"]


class Problem(Fault):
    file: str


class ImportStatus(BaseModel):
    """Only `done` promises that everything is kept."""

    id: str
    state: Literal["receiving", "waiting", "importing", "fitting", "done", "failed"] = "receiving"
    received: int = Field(0, description="Bytes")
    done: int = Field(0, description="Examples")
    total: int = 0
    holds: list[str] = Field([], description="The archive's tasks, taken or not")
    tasks: list[TaskOutcome] = []
    watches: list[WatchOutcome] = []
    notes: list[str] = []
    problems: list[Problem] = Field([], description=f"The first {_MOST_PROBLEMS}")
    error: Fault | None = None

    def add_problem(self, file: str, error: RefusedError) -> None:
        if len(self.problems) < _MOST_PROBLEMS:
            self.problems.append(Problem(file=file, code=error.code, message=str(error)))
