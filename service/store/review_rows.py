"""What the store holds of the review queue."""

import json
from dataclasses import asdict, astuple, dataclass

from models.trust.verdict import Verdict
from service.pictures import Place
from service.store import change_rows
from service.store.transaction import Transaction
from service.store.view import View


@dataclass(frozen=True)
class QueuedFrame:
    """A watched frame's region, and what its task made of it. Its id is a hash of both."""

    region: Place | None
    task: str
    id: str
    watch: str
    picture: str
    group: str
    time: float
    sketch: bytes
    label: str
    confidence: float
    verdict: Verdict
    size: int

    @property
    def key(self) -> tuple[str, str]:
        return self.task, self.id


def read(view: View) -> list[QueuedFrame]:
    """Those of all tasks, oldest first."""
    rows = view.sql("SELECT * FROM review ORDER BY time, rowid")
    return [QueuedFrame(region and tuple(json.loads(region)), *rest) for region, *rest in rows]


def picture(view: View, frame: QueuedFrame) -> bytes:
    statement = "SELECT data FROM review_pictures WHERE digest = ?"
    data: bytes = view.sql(statement, frame.picture).fetchone()[0]
    return data


def add(transaction: Transaction, frame: QueuedFrame, data: bytes) -> None:
    """Does nothing if its task or its watch has been deleted meanwhile."""
    owners = "SELECT 1 FROM tasks, watches WHERE tasks.name = ? AND watches.name = ?"
    if transaction.sql(owners, frame.task, frame.watch).fetchall():
        region, *rest = astuple(frame)
        transaction.sql("INSERT OR IGNORE INTO review_pictures VALUES (?, ?)", frame.picture, data)
        transaction.sql(
            f"INSERT OR IGNORE INTO review VALUES (?{', ?' * len(rest)})",
            region and json.dumps(region),
            *rest,
        )


def delete(transaction: Transaction, frame: QueuedFrame) -> None:
    stored = "SELECT 1 FROM review WHERE task = ? AND id = ?"
    if change_rows.is_recording() and transaction.sql(stored, *frame.key).fetchall():
        was = {key: value for key, value in asdict(frame).items() if key != "sketch"}
        kept = frame.picture, picture(transaction, frame)
        change_rows.record(transaction, frame.task, "frame", frame.id, was, None, kept)
    transaction.sql("DELETE FROM review WHERE task = ? AND id = ?", *frame.key)
    transaction.erased = True
