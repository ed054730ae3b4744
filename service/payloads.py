"""Requests as people really send them: raw, in base64 or in JSON."""

import base64
import json
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from models.recipe import Recipe
from service import limits, names, pictures
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Lesson
from service.pictures import Region
from service.validation import explain

_JSON_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{|(\xff\xfe|\xfe\xff)[\s\x00]*\{")
_BASE64 = re.compile(
    rb'(?:\xef\xbb\xbf)?\s*+"?(?:data:[^,]{0,200};base64,)?'
    rb'([A-Za-z0-9+/_-]{32}[A-Za-z0-9+/_\s-]*+)[=\s]*+"?\s*+'
)
_JSON_MARK = re.compile(r'["\[\]{}]')
_URL_SAFE = bytes.maketrans(b"-_", b"+/")

Fields = TypeVar("Fields", bound=BaseModel)


class Request(BaseModel):
    """A misspelt key is refused, since ignoring it would do something other than was meant."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)


class PictureFields(Request):
    """What can come with a picture."""

    label: str | None = None
    id: str | None = Field(None, description="By default, a hash of the picture and region")
    group: str | None = Field(None, description="Examples of one group are held out together")
    region: list[float] | str | None = Field(
        None, description="[left, top, right, bottom], 0 to 1; by default, the task's"
    )
    force: bool = Field(False, description="Over MQTT: teach even what was forgotten or corrected")
    keep_label: bool = Field(False, description="A picture that is known keeps the label it has")
    change: str | None = Field(None, description="Over MQTT: an id to undo this by")
    explain: bool = Field(False, description="Name the examples that pushed a prediction most")


class RetrainFields(Request):
    recipe: Recipe | None = None
    id: str | None = None


class PictureRequest:
    """A picture and its fields. `id` is known early, so that an error can echo it."""

    def __init__(self) -> None:
        self.id: str | None = None

    def read(self, payload: bytes, outer: Mapping[str, Any], region: Region | None = None) -> None:
        """`outer` has the fields from the query, form or topic. `region` is the task's."""
        given = {key: value for key, value in outer.items() if value != ""}
        self.id = given_id(given)
        if is_json(payload):
            inner = json_object(payload, size=limits.MAX_MESSAGE_BYTES)
            self.id = self.id or given_id(inner)
            if inner.get("type") == "Buffer":
                inner = {"image": inner}
            payload = _json_picture(inner.pop("image", None))
            given = _merged(given, inner)
        else:
            payload = _from_base64(payload) or payload
        self.crop = Crop(payload)
        self.id = self.id or self.crop.key
        if "region" in given:
            region = names.checked_region(given["region"])
        self.fields = validated(PictureFields, given)
        self.crop = Crop(payload, region, digest=self.crop.digest)
        self.id = names.checked_id(self.fields.id) if self.fields.id else self.crop.key

    def lesson(self, origin: str, *, may_be_replayed: bool = False) -> Lesson:
        if self.fields.label is None:
            # The label may be there, in something that was meant to be JSON.
            pictures.describe(self.crop.data)
        return Lesson(
            crop=self.crop,
            label=names.checked_label(self.fields.label),
            id=self.id,
            group=names.checked_group(self.fields.group) if self.fields.group else None,
            origin=origin,
            may_be_replayed=may_be_replayed and not self.fields.force,
            keep_label=self.fields.keep_label,
        )


def picture_in(payload: bytes, field: str) -> bytes:
    """A camera's picture: raw, in base64, or at `field` of JSON, where dots lead further in."""
    if not is_json(payload):
        return _from_base64(payload) or payload
    found: Any = json_object(payload, size=limits.MAX_MESSAGE_BYTES)
    if found.get("type") != "Buffer":
        for key in [field] if field in found else field.split("."):
            found = found.get(key) if isinstance(found, dict) else None
    return _json_picture(found, field)


def given_id(fields: Mapping[str, Any]) -> str | None:
    """The sender's id, if it can be echoed, whether or not it is valid."""
    given = fields.get("id")
    return str(given)[:128] if isinstance(given, str | int) and str(given).isprintable() else None


def is_json(payload: bytes) -> bool:
    return bool(_JSON_START.match(payload))


def is_text(head: bytes) -> bool:
    """Whether a payload that begins like this is JSON or base64."""
    return is_json(head) or bool(_BASE64.match(head))


def json_object(
    payload: bytes, *, size: int = limits.MAX_FIELDS_BYTES, parts: int = limits.MAX_JSON_PARTS
) -> dict[str, Any]:
    """The object in a payload. An empty payload is an empty object."""
    if len(payload) > size:
        raise RefusedError("too_large", f"This JSON can have {size >> 20} MiB, and no more.")
    try:
        document = payload.decode(json.detect_encoding(payload))
        _check_shape(document, parts)
        value = _DECODER.decode(document) if document.strip() else {}
    except ValueError as error:
        raise RefusedError("bad_request", f"This is not valid JSON: {error}.") from None
    if not isinstance(value, dict):
        raise RefusedError("bad_request", "This must be a JSON object, in braces.")
    return value


def text(payload: bytes) -> str:
    """A short payload such as a label or an id."""
    return payload[:4096].decode("utf-8-sig", errors="surrogateescape").strip()


def validated(model: type[Fields], given: Mapping[str, Any]) -> Fields:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        in_recipe = place[:1] == ("recipe",)
        raise RefusedError("bad_recipe" if in_recipe else "bad_request", explain(error)) from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise _given_twice(key)
    return found


# Not strict, so that wrapped base64 may keep its line breaks.
_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def _given_twice(key: str) -> RefusedError:
    shown = ascii(key[:80])[1:-1]
    return RefusedError("bad_request", f"`{shown}` is given twice, with different values.")


def _check_shape(document: str, parts: int) -> None:
    """Refuse JSON that would take far more memory parsed than it does as text."""
    position = depth = commas = 0
    for _ in range(parts + 1):
        found = _JSON_MARK.search(document, position)
        commas += document.count(",", position, found.start() if found else len(document))
        if commas > limits.MAX_JSON_VALUES or depth > limits.MAX_JSON_DEPTH:
            break
        if not found:
            return
        position = found.end()
        if found[0] == '"':
            position = _DECODER.raw_decode(document, found.start())[1]
        else:
            depth += 1 if found[0] in "[{" else -1
    raise RefusedError(
        "too_large",
        f"JSON can be {limits.MAX_JSON_DEPTH} deep, with {parts:,} strings and brackets and "
        f"{limits.MAX_JSON_VALUES:,} values. Send a large picture raw, or in base64.",
    )


def _merged(outer: dict[str, Any], inner: dict[str, Any]) -> dict[str, Any]:
    # Templates leave null or nothing where they have no value.
    inner = {key: value for key, value in inner.items() if value not in (None, "")}
    meanings: dict[str, Callable[[Any], object]] = {
        "label": lambda label: names.checked_label(str(label)).casefold(),
        "id": str,
        "group": str,
        "region": names.checked_region,
    }
    for key, meaning in meanings.items():
        if key in outer and key in inner and meaning(outer[key]) != meaning(inner[key]):
            raise _given_twice(key)
    return outer | inner


def _json_picture(image: object, field: str = "image") -> bytes:
    if image is None:
        raise RefusedError(
            "empty_picture", f"The JSON has no `{field}`. Put the picture there, in base64."
        )
    if isinstance(image, str):
        if picture := _from_base64(image.encode(errors="replace")):
            return picture
        if not image.strip():
            return b""
    # Node-RED writes a buffer in JSON as {"type": "Buffer", "data": [bytes]}.
    elif isinstance(image, dict) and isinstance(image.get("data"), list):
        try:
            return bytes(image["data"])
        except (TypeError, ValueError):
            pass
    raise RefusedError("bad_picture", f"`{field}` must hold the picture's bytes in base64.")


def _from_base64(payload: bytes) -> bytes | None:
    match = _BASE64.fullmatch(payload)
    if not match:
        return None
    digits = match[1].translate(_URL_SAFE, b" \t\r\n\f\v")
    # A text that was cut short may end in a lone digit. Let the picture say that it is cut.
    digits = digits[:-1] if len(digits) % 4 == 1 else digits
    return base64.b64decode(digits + b"==")
