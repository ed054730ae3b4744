"""What a check found."""

from dataclasses import dataclass
from typing import Literal, Self

Status = Literal["ok", "warning", "fault", "skipped"]


@dataclass(frozen=True)
class Finding:
    """Every warning and fault has a remedy."""

    check: str
    status: Status
    detail: str
    remedy: str | None = None

    @classmethod
    def fault(cls, check: str, message: str, otherwise: str) -> Self:
        """From a message of the form `Cause; remedy.`, or else with the remedy `otherwise`."""
        cause, divided, remedy = message.rpartition("; ")
        if not divided:
            return cls(check, "fault", message, otherwise)
        return cls(check, "fault", f"{cause}.", remedy[:1].upper() + remedy[1:])
