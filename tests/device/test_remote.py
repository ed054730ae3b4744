"""The Python client, against a real service."""

import doctest
import io
import socket
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from device import Elmcam, RefusedError
from models import ElmcamError
from tests.support.pictures import drawn, lessons
from tests.support.ports import unused_port
from tests.support.service import SMALL, Service

PAGE = Path(__file__).parents[2] / "docs" / "client.md"


def test_the_manuals_examples_print_what_it_says(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, (name, shape) in enumerate({"open": "ring", "closed": "bars", "now": "bars"}.items()):
        Path(f"{name}.jpg").write_bytes(drawn(shape, seed))
    text = PAGE.read_text().replace("http://127.0.0.1:8080", service.url)
    examples = doctest.DocTestParser().get_doctest(text, {}, PAGE.name, str(PAGE), 0)
    results = doctest.DocTestRunner().run(examples)
    assert (results.failed, results.attempted > 8) == (0, True)


def test_every_form_of_a_picture_gets_the_same_answer(service, tmp_path):
    service.create("shapes", lessons=lessons(2))
    cam, file = Elmcam(service.url.removeprefix("http://")), tmp_path / "a.png"
    file.write_bytes(data := drawn("ring", 9, kind="PNG"))
    image, region = Image.open(file).convert("RGB"), np.array([0.1, 0, 0.7, 1])
    exif, on_its_side = Image.Exif(), io.BytesIO()
    exif[274] = 6
    image.transpose(Image.Transpose.ROTATE_90).save(on_its_side, "PNG", exif=exif)
    expected = service.predict("shapes", data, region="0.1,0,0.7,1")["scores"]
    for picture in data, file, str(file), image, np.asarray(image), Image.open(on_its_side):
        assert cam.predict("shapes", picture, region=region)["scores"] == pytest.approx(expected)
    assert cam.predict("shapes", data, explain=True)["explanation"]
    for picture in np.asarray(image) / 255, np.zeros((3, 8, 8), np.uint8), None:
        with pytest.raises(RefusedError, match="uint8 height"):
            cam.predict("shapes", picture)


def test_text_stays_text_and_numbers_are_labels(service):
    cam = Elmcam(service.url)
    cam.configure("shapes", recipe=SMALL)
    cam.teach("shapes", drawn("ring"), "a&b=c #ü+", id="x:1", group="day 1")
    assert cam.teach("shapes", drawn("bars"), 0)["label"] == "0"
    assert cam.call("GET", "v1/tasks/shapes/examples/x:1")["group"] == "day 1"
    for task, example, code in ("shapes", "..", "bad_id"), ("../shapes", "x:1", "bad_name"):
        with pytest.raises(RefusedError) as caught:
            cam.forget(task, example)
        assert caught.value.code == code
    assert cam.task("shapes")["labels"] == {"0": 1, "a&b=c #ü+": 1}


def test_a_watch_is_read_and_triggered_with_the_token(tmp_path):
    (frames := tmp_path / "frames").mkdir()
    (frames / "a.jpg").write_bytes(drawn("ring"))
    sources = {"yard": {"url": f"folder:{frames}"}}
    with Service(tmp_path / "service", token="t" * 20, sources=sources) as service:
        service.create("shapes", lessons=lessons(2, ("ring", "bars")))
        with pytest.raises(RefusedError) as caught:
            Elmcam(service.url).task("shapes")
        assert (caught.value.code, caught.value.status) == ("unauthorized", 401)
        cam = Elmcam(service.url, "t" * 20 + "\n")
        cam.call("PUT", "/v1/watches/gate", {"task": "shapes", "source": "yard"})
        assert cam.trigger("gate")["label"] == "ring"
        assert cam.watch("gate")["task"] == "shapes"


def test_a_service_that_is_away_or_silent_is_an_error_and_no_hang():
    with pytest.raises(ElmcamError, match=r"No answer from .* give `url`"):
        Elmcam(f"127.0.0.1:{unused_port()}").task("shapes")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        cam = Elmcam(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)
        with pytest.raises(ElmcamError, match="did not reply in time"):
            cam.task("shapes")
