"""Whatever comes in is either understood or refused with a code: nothing else may be raised."""

import base64
import json
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from models.recipe import Recipe
from service import names, payloads, pictures
from service.errors import RefusedError
from service.messages import Error
from service.watches.definition import Definition
from tests.support.fuzzing import TEXT, altered, damaged, rounds
from tests.support.pictures import drawn

PICTURE = drawn("ring", side=24)
TEACH = {"image": base64.b64encode(PICTURE).decode(), "label": "a", "id": "1", "group": "g"}
TEACH |= {"region": [0, 0, 0.5, 1], "force": True}
FOLLOW = {"topic": "a/b", "field": "x", "labels": {"ON": "a"}, "mode": "event", "max_age": 1}
BODIES = {
    payloads.RetrainFields: {"id": "1", "recipe": Recipe().model_dump()},
    Definition: {"task": "t", "source": "s", "region": [0, 0, 1, 1], "hold": 1, "follow": FOLLOW},
}


def messages(document):
    return damaged(json.dumps(document).encode()) | altered(document).map(
        lambda other: json.dumps(other).encode()
    )


@rounds(200)
@given(
    messages(TEACH) | damaged(base64.encodebytes(PICTURE)) | st.binary(),
    st.dictionaries(st.sampled_from(["label", "id", "region"]), TEXT, max_size=1),
)
def test_pictures_with_fields(payload, outer):
    sent = payloads.PictureRequest()
    try:
        sent.read(payload, outer)
        lesson = sent.lesson("test")
        assert lesson.crop.image().mode == "RGB"
        assert f"{lesson.label}{lesson.id}{lesson.group}".encode()
    except RefusedError as error:
        assert Error.of(error, sent.id).model_dump_json()  # noqa: PT017


@pytest.mark.parametrize("model", BODIES, ids=lambda model: model.__name__)
@rounds(100)
@given(data=st.data())
def test_json_bodies(model, data):
    try:
        fields = payloads.validated(model, payloads.json_object(data.draw(messages(BODIES[model]))))
    except RefusedError as error:
        assert Error.of(error).model_dump_json()  # noqa: PT017
    else:
        # What is accepted is stored, and must be read again at the next start.
        assert model.model_validate_json(fields.model_dump_json()) == fields


@rounds(100)
@given(TEXT)
def test_checking_a_label_again_changes_nothing(text):
    try:
        label = names.checked_label(text)
    except RefusedError:
        return
    assert names.checked_label(label) == label


@pytest.mark.parametrize(
    "kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "PPM", "AVIF", "HEIF"]
)
def test_pictures(kind):
    if kind == "HEIF":
        Image.register_save("HEIF", pytest.importorskip("pillow_heif.as_plugin")._save_heif)

    @rounds(30)
    @given(damaged(drawn("ring", side=24, kind=kind)), st.sampled_from([None, (0.9, 0, 1, 0.01)]))
    def decode(data, region):
        with suppress(RefusedError):
            image = pictures.decode(data, region)
            assert image.mode == "RGB"
            assert min(image.size) >= 1

    decode()
