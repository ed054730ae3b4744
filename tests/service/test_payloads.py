"""Messages as people really send them."""

import base64
import json

import pytest

from service import limits, payloads
from service.errors import RefusedError
from tests.support.pictures import drawn

PICTURE = drawn("ring")
PLAIN = base64.b64encode(PICTURE).decode()
WRAPPED = base64.encodebytes(PICTURE).decode()
BUFFER = {"type": "Buffer", "data": list(PICTURE)}


def lesson(payload, **outer):
    if isinstance(payload, dict):
        payload = json.dumps(payload)
    sent = payloads.PictureRequest()
    sent.read(payload.encode() if isinstance(payload, str) else payload, outer)
    return sent.lesson("test")


def refusal(action, *arguments, **options):
    with pytest.raises(RefusedError) as caught:
        action(*arguments, **options)
    return caught.value.code


IN_JSON = json.dumps({"image": PLAIN})
FORMS = {
    "raw": PICTURE,
    "base64": PLAIN,
    "GNU base64": WRAPPED,
    "Windows line ends and a mark": "\ufeff" + WRAPPED.replace("\n", "\r\n"),
    "URL-safe, unpadded": base64.urlsafe_b64encode(PICTURE).rstrip(b"="),
    "data URL": f"data:image/jpeg;base64,{PLAIN}",
    "JSON.stringify of a string": json.dumps(f"data:image/jpeg;base64,{PLAIN}"),
    "JSON": IN_JSON,
    "JSON, wrapped": {"image": WRAPPED},
    "JSON from a shell, with bare line ends": f'{{"image": "{WRAPPED}"}}',
    "PHP's escaped slashes": IN_JSON.replace("/", "\\/"),
    ".NET's escaped plus": IN_JSON.replace("+", "\\u002B"),
    "Notepad": IN_JSON.encode("utf-8-sig"),
    "PowerShell": f"\r\n{IN_JSON}\r\n".encode("utf-16"),
    "a template's gaps": {"image": PLAIN, "label": "", "id": None, "group": "", "region": ""},
    "Node-RED": {"image": BUFFER},
    "Node-RED, bare": BUFFER,
}


@pytest.mark.parametrize("payload", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_example(payload):
    found, clean = lesson(payload, label="ring"), lesson(PICTURE, label="ring")
    assert (found.crop.data, found.id, found.label) == (PICTURE, clean.id, "ring")


def test_text_is_told_from_a_raw_picture_by_its_beginning():
    heads = [form.encode() for form in FORMS.values() if isinstance(form, str)]
    assert all(payloads.is_text(head[:512]) for head in heads)
    for kind in "JPEG", "PNG", "BMP", "PPM", "TIFF":
        assert not payloads.is_text(drawn("ring", kind=kind)[:512])


def test_brackets_quotes_and_commas_in_strings_are_only_text():
    labels = {f'{{"a": [[[[{n}]]]], "b": "\\"}}': "[" * 60 for n in range(limits.MAX_LABELS)}
    assert payloads.json_object(json.dumps({"labels": labels}).encode()) == {"labels": labels}


def test_numbers_are_labels_and_ids():
    found = lesson({"image": PLAIN, "label": 0, "id": 1700000000123, "group": 7})
    assert (found.label, found.id, found.group) == ("0", "1700000000123", "7")


def test_a_field_may_be_given_twice_only_with_one_meaning():
    inner = {"image": PLAIN, "label": "Open ", "id": "a", "region": [0, 0, 0.5, 1]}
    assert lesson(inner, label="open", id="a", region="0,0,.5,1").label == "Open"
    for outer in {"label": "shut"}, {"id": "A"}, {"region": "0,0,1,1"}:
        assert refusal(lesson, inner, **outer) == "bad_request"
    assert refusal(payloads.json_object, b'{"label": "a", "label": "b"}') == "bad_request"


@pytest.mark.parametrize(
    ("payload", "code"),
    [
        ({"label": "a"}, "empty_picture"),
        ({"image": "http://camera/still.jpg", "label": "a"}, "bad_picture"),
        ({"image": {"type": "Buffer", "data": [256]}, "label": "a"}, "bad_picture"),
        ({"image": PLAIN, "lable": "a"}, "bad_request"),
        ({"image": PLAIN, "label": ["a"]}, "bad_request"),
        ({"image": PLAIN, "label": "a", "region": [10, 10, 200, 200]}, "bad_region"),
        ({"image": PLAIN}, "bad_label"),
        ({"image": PLAIN, "label": "a", "region": [0, 0, None, 1]}, "bad_region"),
        (f"// a comment\n{IN_JSON}", "bad_picture"),
        (IN_JSON[:-20], "bad_request"),
        (str({"image": PLAIN}), "bad_request"),
        ('{"label": "geöffnet"}'.encode("cp1252"), "bad_request"),
        (PLAIN[:1001], "truncated_picture"),
    ],
    ids=range(13),
)
def test_mistakes_are_named(payload, code):
    outer = {"label": "a"} if code == "truncated_picture" else {}
    assert refusal(lambda: lesson(payload, **outer).crop.image()) == code


def test_a_refused_request_still_has_its_id():
    sent = payloads.PictureRequest()
    refusal(sent.read, b'{"id": 12, "image": 3}', {})
    assert sent.id == "12"


def test_json_is_taken_up_to_each_limit_and_no_further():
    def nested(depth):
        return b'{"a":' * depth + b"1" + b"}" * depth

    def strings(parts):
        return json.dumps({"a": ["x"] * (parts - 5)}).encode()

    def values(commas):
        return b'{"a":[' + b"0," * commas + b"0]}"

    for make, limit in (
        (nested, limits.MAX_JSON_DEPTH),
        (strings, limits.MAX_JSON_PARTS),
        (values, limits.MAX_JSON_VALUES),
    ):
        assert payloads.json_object(make(limit), size=2**30)
        assert refusal(payloads.json_object, make(limit + 1), size=2**30) == "too_large"
    assert payloads.json_object(b" " * limits.MAX_FIELDS_BYTES) == {}
    assert refusal(payloads.json_object, b" " * (limits.MAX_FIELDS_BYTES + 1)) == "too_large"
