"""What the devices of a pool say, each under `elmcam/{device}/pools/{pool}/`.

`index` is retained, and is the whole truth about what a device holds: each example's digest, label
and group. `items/{digest}` is retained, and has the features of one example or copy, which never
change. `wants/{owner}` asks an owner for what the broker does not have. Nothing is a difference
from something earlier, so any message may be lost, repeated or late.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from typing import Annotated, Any, Literal, Protocol, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from models.arrays import Floats
from models.errors import ElmcamError
from models.features import alterations
from models.features.registry import WIDTHS
from models.kinds.number.scale import Scale
from service import limits, names, payloads
from service.features.cache import FeatureCache
from service.store.records import TaskRecord

# Digests and groups have this many hexadecimal digits.
DIGITS = 16
MOST_WANTED = 256
# Every block has unit length. A longer one would outweigh all the other examples.
_LONGEST_BLOCK = 1.01

Digest = Annotated[str, Field(pattern=f"^[0-9a-f]{{{DIGITS}}}$")]
Digests = Annotated[str, Field(pattern=f"^([0-9a-f]{{{DIGITS}}})*$")]
Entries = Annotated[str, Field(pattern=f"^([0-9a-f]{{{2 * DIGITS}}})+$")]
Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,64}$")]
Serial = Annotated[int, Field(ge=0, lt=2**62)]


class Link(Protocol):
    """A connection to the broker. A message has a `topic`, a `payload` and `retained`."""

    @property
    def connected(self) -> bool: ...

    @property
    def problem(self) -> str | None: ...

    def subscribe(
        self, topic_filter: str, handler: Callable[[Any], object], *, retained: bool = False
    ) -> Callable[[], None]: ...

    def publish(self, topic: str, payload: bytes | str, *, retain: bool = False) -> None: ...

    def on_connect(self, callback: Callable[[], object]) -> None: ...

    def start(self) -> None: ...


class BadMessageError(ElmcamError):
    pass


class _PoolMessage(BaseModel):
    """Keys that a later release adds are ignored."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class Terms(_PoolMessage):
    """What must agree for one device's examples to be of use to another."""

    kind: Word
    scale: Scale
    # Block → its extractor's version.
    blocks: dict[Word, Word] = Field(max_length=32)
    copies: int = Field(ge=0, lt=2**31)

    @classmethod
    def of(cls, record: TaskRecord, features: FeatureCache) -> Self:
        kind, scale = record.options.kind, record.options.scale
        return cls(
            kind=kind,
            scale=scale if scale and not record.kind.discrete else Scale(),
            blocks=features.versions(record.wanted),
            copies=alterations.VERSION,
        )

    def objection(self, theirs: "Terms") -> str | None:
        """Why we cannot learn from a device with those terms."""
        if theirs.kind != self.kind:
            return f"Its task is of the kind `{theirs.kind}`, and this one is `{self.kind}`."
        if theirs.scale != self.scale:
            given = (terms.scale.model_dump_json(exclude_defaults=True) for terms in (theirs, self))
            return "Its scale is `{}`, and this task's is `{}`.".format(*given)
        if lacking := [name for name in self.blocks if name not in theirs.blocks]:
            return (
                f"It shares no `{lacking[0]}` features. Give both tasks the same `features`, and "
                "retrain one that is from the first release."
            )
        versions = [(theirs.blocks[name], version) for name, version in self.blocks.items()]
        for other, own in [*versions, (f"copies-v{theirs.copies}", f"copies-v{self.copies}")]:
            if other != own:
                return (
                    f"Its extractor version is `{other}`, and this device's is `{own}`. "
                    "Install the same release on both."
                )
        return None

    def digester(self) -> Callable[[str, str, str], str]:
        """What names an item, from its example's id and key, and its alteration or ""."""
        versions = f"{sorted(self.blocks.items())} {self.copies}"

        def digest(example_id: str, key: str, alteration: str) -> str:
            name = f"{versions} {example_id} {key} {alteration}"
            return hashlib.blake2b(name.encode(), digest_size=DIGITS // 2).hexdigest()

        return digest


class Index(_PoolMessage):
    protocol: Literal[1] = 1
    # It rises with each change, so that an index which a broker brings back is known to be old.
    serial: Serial
    # None: the device has left.
    terms: Terms | None = None
    # Label → each of its examples' digest and group, with nothing between.
    examples: dict[Annotated[str, Field(max_length=64)], Entries] = {}
    copies: Digests = Field("", max_length=1024 * DIGITS)

    def entries(self) -> Iterator[tuple[str, str, str]]:
        """Each example's digest, label and group."""
        for label, text in self.examples.items():
            parts = split(text)
            yield from ((d, label, group) for d, group in zip(parts[::2], parts[1::2], strict=True))

    def digests(self) -> set[str]:
        return {digest for digest, _, _ in self.entries()}.union(split(self.copies))


class Wants(_PoolMessage):
    items: list[Digest] = Field([], max_length=MOST_WANTED)
    # The owner's highest serial that the sender has seen, if the broker's is lower.
    seen: Serial = 0


class Item(_PoolMessage):
    """The first line of an item. Its blocks follow in this order, as little-endian float32."""

    id: str = Field(pattern=f"^{names.ID}$")
    key: str = Field(pattern="^[0-9a-f]{32}$")
    alteration: Word | Literal[""] = ""
    widths: dict[Word, Annotated[int, Field(ge=1, le=2**16)]] = Field(max_length=32)


Parsed = TypeVar("Parsed", bound=_PoolMessage)


def topic(device: str, pool: str, leaf: str) -> str:
    return f"elmcam/{device}/pools/{pool}/{leaf}"


def split(text: str) -> list[str]:
    return [text[start : start + DIGITS] for start in range(0, len(text), DIGITS)]


def parsed(model: type[Parsed], payload: bytes) -> Parsed:
    # An index has two parts for each label.
    parts = 2 * limits.MAX_SHARED_EXAMPLES + 256
    try:
        given = payloads.json_object(payload, size=limits.MAX_POOL_MESSAGE_BYTES, parts=parts)
        return model.model_validate(given)
    except ValidationError as error:
        key = next(iter(error.errors()[0]["loc"]), "")
        later = " It is of a later release: install that here too." * (key == "protocol")
        raise BadMessageError(f"Its messages have a `{key}` that is not valid.{later}") from None
    except ElmcamError:
        raise BadMessageError("Its messages are not JSON, or are too large.") from None


def packed(example_id: str, key: str, alteration: str, blocks: Mapping[str, Floats]) -> bytes:
    widths = {name: block.size for name, block in blocks.items()}
    head = {"id": example_id, "key": key, "alteration": alteration, "widths": widths}
    rows = (block.astype("<f4").tobytes() for block in blocks.values())
    return b"".join([json.dumps(head).encode(), b"\n", *rows])


def unpacked(payload: bytes, wanted: Mapping[str, str]) -> tuple[Item, dict[str, Floats]]:
    """The wanted blocks, each of the right width and of no more than unit length."""
    head, _, data = payload.partition(b"\n")
    item = parsed(Item, head[:4096])
    widths = item.widths
    if len(data) != 4 * sum(widths.values()) or any(widths.get(n) != WIDTHS[n] for n in wanted):
        raise BadMessageError("It sent features of the wrong size.")
    rows = np.split(np.frombuffer(data, "<f4"), np.cumsum(list(widths.values()))[:-1])
    found = dict(zip(widths, rows, strict=True))
    blocks = {name: found[name] for name in wanted}
    for block in blocks.values():
        if not (np.isfinite(block).all() and np.linalg.norm(block.astype(float)) <= _LONGEST_BLOCK):
            raise BadMessageError("It sent features that no picture could have.")
    return item, blocks
