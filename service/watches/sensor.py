"""A followed sensor's payloads, as labels."""

import json
from contextlib import suppress

from service import payloads
from service.watches.definition import Follow

_MOST_BYTES = 65_536


def label_of(payload: bytes, follow: Follow) -> str | None:
    """None for a payload that `labels` does not name."""
    if len(payload) > _MOST_BYTES:
        return None
    spellings = [] if follow.field else [payloads.text(payload)]
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        spellings.append(_spelled(_field(json.loads(payload), follow.field)))
    for text in spellings:
        if text in follow.labels:
            return follow.labels[text]
        alike = {v for key, v in follow.labels.items() if key.casefold() == text.casefold()}
        if len(alike) == 1:
            return alike.pop()
    return None


def _field(value: object, path: str | None) -> object:
    while path:
        # A key may itself have a dot in it.
        if isinstance(value, dict) and path in value:
            return value[path]
        step, _, path = path.partition(".")
        if isinstance(value, list):
            value = value[int(step)]
        elif isinstance(value, dict):
            value = value[step]
        else:
            raise LookupError(step)
    return value


def _spelled(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return value.strip() if isinstance(value, str) else json.dumps(value)
