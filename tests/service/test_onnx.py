"""A task's ONNX file, in bare onnxruntime, answers as the service does."""

import io
import json

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

from models.export.blocks import EXPORTABLE, blocks_of
from models.export.graph import PictureGraph
from models.export.picture import Cut, Picture
from models.features.registry import FEATURES, FORMAT_1_FEATURES, WIDTHS
from service import limits, memory
from service.pictures import decoding
from tests.support.pictures import SHAPES, drawn, encoded, lessons
from tests.support.service import SMALL

ROUTE = "/v1/tasks/shapes/model.onnx"


def session_of(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def array_of(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))


def at_night(data, seed):
    grey = array_of(data).mean(axis=2) * 0.5
    noisy = grey + np.random.RandomState(seed).normal(0, 2 + 2 * seed, grey.shape)
    return encoded(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))


def assert_agrees(service, file):
    session = session_of(file)
    labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
    shown = [drawn(shape, 50, side=90) for shape in SHAPES]
    for data in *shown, *(at_night(data, seed) for seed, data in enumerate(shown)):
        (scores,) = session.run(None, {"image": array_of(data)})
        expected = service.predict("shapes", data)["scores"]
        # In logarithms, or two sure answers would agree whatever lay behind them.
        wanted = np.log([expected[label] + 1e-6 for label in labels])
        np.testing.assert_allclose(np.log(scores + 1e-6), wanted, atol=0.03)


def blocks_session(extractors, names, region=None):
    graph = PictureGraph()
    cut = Cut(region, decoding.SCALES, decoding.MIN_SIDE, decoding.MAX_ASPECT)
    blocks = blocks_of(Picture.of(graph, cut), names, extractors.graph)
    first, *others = (blocks[name] for name in names)
    row = first.apply("Concat", *others, axis=1).reshape(-1)
    return session_of(graph.file(row, sum(WIDTHS[name] for name in names), {}))


def texture(width, height):
    coarse = np.random.RandomState(0).randint(0, 256, (40, 50, 3), np.uint8)
    return Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC)


def test_every_block_of_a_label_task_is_as_the_service_makes_it(extractors):
    names = sorted({b for table in (FEATURES, FORMAT_1_FEATURES) for b in sum(table.values(), ())})
    assert set(names) == EXPORTABLE
    session, ends = blocks_session(extractors, names), np.cumsum([WIDTHS[n] for n in names])
    for picture in texture(700, 301), texture(41, 67):
        (row,) = session.run(None, {"image": np.asarray(picture)})
        expected = extractors.extract(picture, names)
        for name, block in zip(names, np.split(row, ends[:-1]), strict=True):
            # Pillow may take a tall picture's axes in the other order, which moves pixels by a
            # level. ResNet-18 runs in 8 bits, where that grows.
            most = 0.1 if name.startswith("resnet") else 0.04
            gap = np.linalg.norm(block - expected[name]) / np.linalg.norm(expected[name])
            assert gap < most, name


@pytest.mark.parametrize("region", [None, (0.25, 0.1, 0.85, 0.7)])
def test_pictures_of_any_size_are_cut_and_shrunk_alike(extractors, region):
    session = blocks_session(extractors, ["pixels", "edges"], region)
    for size in (1, 1), (2, 900), (45, 35), (333, 250), (1280, 800), (2001, 1901):
        data = encoded(texture(*size))
        (row,) = session.run(None, {"image": array_of(data)})
        expected = extractors.extract(decoding.decode(data, region), ["pixels", "edges"])
        gaps = np.abs(row - np.concatenate(list(expected.values())))
        assert gaps[:3072].max() < 2.5 / 255, size
        assert gaps[3072:].max() < 0.01, size


@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"features": "edges", "hidden": 0},
        {"features": "edges", "hidden": 24, "activation": "tanh"},
        {"features": "edges", "hidden": 64, "learner": "telm", "activation": "sigmoid"},
        {"features": "pixels", "hidden": 64, "learner": "deep-elm", "input_weights": "rf-ciw"},
        {"features": "pixels", "hidden": 64, "pixel_scale": 3},
    ],
    ids=lambda recipe: " ".join(map(str, recipe.values())) or "default",
)
def test_the_file_gives_the_services_scores(service, recipe):
    status = service.create("shapes", recipe, lessons(4, SHAPES[:3]) + lessons(2, first=4))
    if "learner" not in recipe and recipe.get("features") != "pixels":
        assert status["model"]["settings"]["copies"]
    file = service.request("GET", ROUTE).content
    onnx.checker.check_model(file, full_check=True)
    assert_agrees(service, file)


def test_the_command_saves_the_latest_lessons_and_the_region(service, tmp_path):
    service.call("PUT", "/v1/tasks/shapes", json={"recipe": SMALL, "region": [0.1, 0, 0.9, 0.8]})
    for _, label, picture in lessons(3):
        service.teach("shapes", picture, label)
    revision = service.teach("shapes", drawn(SHAPES[2]), 'größer, "so"')["revision"]
    file = tmp_path / "model.onnx"
    done = service.device("export", "--onnx", file, "shapes")
    assert done.returncode == 0, done.stderr
    assert_agrees(service, str(file))
    about = {pair.key: json.loads(pair.value) for pair in onnx.load(file).metadata_props}
    assert 'größer, "so"' in about.pop("labels")
    assert about == {"task": "shapes", "revision": revision, "region": [0.1, 0, 0.9, 0.8]}

    before = file.read_bytes()
    service.create("empty")
    assert "one task" in service.device("export", "--onnx", file).stderr
    assert "no examples" in service.device("export", "--onnx", file, "empty").stderr
    assert file.read_bytes() == before


def test_what_cannot_be_exported_says_why(service, monkeypatch):
    def reason(task):
        reply = service.request("GET", f"/v1/tasks/{task}/model.onnx")
        assert (reply.status_code, reply.json()["error"]["code"]) == (409, "not_exportable")
        return reply.json()["error"]["message"]

    for kind in "number", "flaw":
        service.call("PUT", f"/v1/tasks/{kind}", json={"kind": kind})
        assert f"it is a {kind} task" in reason(kind)
    service.create("fitted", {"features": "patches"})
    assert "`patches` features" in reason("fitted")
    service.create("alone", lessons=lessons(1, SHAPES[:1]))
    assert "one label" in reason("alone")
    assert service.refusal("GET", ROUTE) == (404, "no_task")
    service.create("shapes", {"features": "pixels", "hidden": 128}, lessons(1))
    monkeypatch.setattr(memory, "free_for_us", lambda: 2**20)
    assert "MiB of memory" in reason("shapes")
    monkeypatch.setattr(limits, "MAX_ONNX_LEARNER_BYTES", 2**20)
    assert "fewer hidden units" in reason("shapes")
