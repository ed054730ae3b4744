"""How many parts have a label."""

from collections.abc import Sequence
from statistics import median

from models.kinds.kind import Answer
from models.trust.verdict import Verdict
from service.messages import PartAnswer
from service.watches.status import UNKNOWN


def count(parts: Sequence[PartAnswer], label: str) -> Answer:
    """A part that is unknown is not counted. If most are, the count is unknown too."""
    found = sum(part.state.casefold() == label.casefold() for part in parts)
    verdict: Verdict = "sure" if all(part.verdict == "sure" for part in parts) else "unsure"
    if 2 * sum(part.state == UNKNOWN for part in parts) > len(parts):
        verdict = "unknown"
    confidence = min(part.confidence or 0.0 for part in parts)
    novelties = [part.novelty for part in parts if part.novelty is not None]
    return Answer(
        label=str(found),
        confidence=confidence,
        scores={str(found): confidence},
        verdict=verdict,
        novelty=median(novelties) if novelties else None,
        value=found,
    )
