"""Weights and graphs: fetched from a hub on loopback, supplied by hand, missing and damaged."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import psutil
import pytest
from platformdirs import user_cache_path

from models.features.mobilenet import MOBILENET
from models.features.registry import FEATURES
from models.features.resnet import RESNET
from service.errors import RefusedError
from service.features import fetcher
from service.features.extractors import Extractors
from tests.support.waiting import wait_until
from tools.measure.commands.networks import drawn_picture

AUTO = FEATURES["auto"]
WEIGHTS = "weights/mobilenetv3/model.safetensors"
TIMEOUT = 120


class Hub(BaseHTTPRequestHandler):
    """Serves the server's `body` as every file, or 404 without one."""

    def do_HEAD(self):
        self.server.asked.set()
        self.server.answering.wait(TIMEOUT)
        with suppress(ConnectionError):
            self.send_response(200 if self.server.body else 404)
            self.send_header("X-Repo-Commit", MOBILENET.weights.revision)
            self.send_header("ETag", f'"{MOBILENET.weights.sha256}"')
            self.send_header("Content-Length", str(len(self.server.body)))
            self.end_headers()

    def do_GET(self):
        if self.path.endswith("model.safetensors"):
            self.server.downloads.append(self.path)
        self.do_HEAD()
        with suppress(ConnectionError):
            self.wfile.write(self.server.body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(extractors, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.body, server.downloads = b"", []
        server.asked, server.answering = threading.Event(), threading.Event()
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        yield server
        server.answering.set()
        server.shutdown()


@pytest.fixture
def real_weights(extractors):
    return (user_cache_path("elmcam") / WEIGHTS).read_bytes()


@pytest.fixture
def new_extractors(tmp_path):
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            closing(Extractors(tmp_path / "cache", **options))
        )
    shutil.rmtree(tmp_path)  # Weights and graphs are large.


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


def assert_same_features(ours, theirs):
    a, b = (
        extractors.extract(drawn_picture(), ["mobilenet32"])["mobilenet32"]
        for extractors in (ours, theirs)
    )
    np.testing.assert_allclose(a, b, atol=1e-6)


def test_without_weights_edges_work_and_the_note_says_what_to_do(new_extractors, tmp_path, hub):
    extractors = new_extractors(weights=tmp_path / "weights", download=False)
    assert extractors.available(AUTO, wait=TIMEOUT) == ("edges",)
    assert extractors.extract(drawn_picture(), ["edges"])["edges"].any()
    [note] = extractors.notes(AUTO)
    assert str(tmp_path / WEIGHTS) in note
    assert MOBILENET.weights.revision in note
    with pytest.raises(RefusedError, match="downloads are off") as refusal:
        extractors.extract(drawn_picture(), AUTO)
    assert refusal.value.code == "not_ready"
    assert not hub.asked.is_set()


def test_weights_put_in_the_folder_later_are_found(
    new_extractors, extractors, tmp_path, real_weights, monkeypatch
):
    monkeypatch.setattr(fetcher, "RETRY_SECONDS", 0.05)
    offline = new_extractors(weights=tmp_path / "weights", download=False)
    assert offline.available(AUTO) == ("edges",)
    put(tmp_path / WEIGHTS, real_weights)
    wait_until(lambda: offline.available(AUTO) == AUTO, timeout=TIMEOUT)
    assert offline.notes(AUTO) == []
    assert_same_features(offline, extractors)


def test_resnet_stands_in_until_mobilenet_can_be_had(
    new_extractors, tmp_path, real_weights, monkeypatch
):
    monkeypatch.setattr(fetcher, "RETRY_SECONDS", 0.05)
    graphs = user_cache_path("elmcam") / "graphs"
    shutil.copytree(graphs, tmp_path / "cache/graphs", ignore=shutil.ignore_patterns("[!r]*"))
    offline = new_extractors(weights=tmp_path / "weights", download=False)
    assert offline.usable(AUTO, wait=TIMEOUT) == ("edges", *RESNET.blocks)
    assert "mobilenetv3 is not available" in offline.notes(AUTO)[0]
    put(tmp_path / WEIGHTS, real_weights)
    wait_until(lambda: offline.usable(AUTO) == AUTO, timeout=TIMEOUT)


def test_a_wrong_file_in_the_users_folder_is_named_and_left_alone(new_extractors, tmp_path):
    put(tmp_path / WEIGHTS, b"another model")
    extractors = new_extractors(weights=tmp_path / "weights", download=False)
    assert extractors.available(AUTO, wait=TIMEOUT) == ("edges",)
    assert f"{tmp_path / WEIGHTS} is damaged" in extractors.notes(AUTO)[0]
    assert (tmp_path / WEIGHTS).read_bytes() == b"another model"


def test_damaged_weights_are_fetched_again_once_for_all_who_share_the_cache(
    new_extractors, extractors, tmp_path, hub, real_weights
):
    hub.body = real_weights
    put(tmp_path / "cache" / WEIGHTS, real_weights[:-1])
    sharing = [new_extractors(), new_extractors()]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda b: b.available(AUTO, wait=TIMEOUT), sharing)) == [AUTO, AUTO]
    [path] = hub.downloads
    assert MOBILENET.weights.revision in path
    assert_same_features(sharing[0], extractors)


def test_a_download_with_the_wrong_checksum_is_dropped_and_remembered(
    new_extractors, tmp_path, hub
):
    hub.body = b"not the weights"
    extractors = new_extractors()
    assert extractors.available(AUTO, wait=TIMEOUT) == ("edges",)
    assert "wrong checksum" in extractors.notes(AUTO)[0]
    assert not (tmp_path / "cache" / WEIGHTS).exists()
    hub.asked.clear()
    assert extractors.available(AUTO, wait=TIMEOUT) == ("edges",)
    assert not hub.asked.is_set()


@pytest.mark.parametrize("running", [False, True], ids=["before the start", "while running"])
def test_a_damaged_graph_is_built_again_offline(
    new_extractors, extractors, tmp_path, real_weights, running
):
    cache = tmp_path / "cache"
    put(cache / WEIGHTS, real_weights)
    for graph in (user_cache_path("elmcam") / "graphs").glob(
        f"{extractors.version('mobilenet32')}*.onnx"
    ):
        put(cache / "graphs" / graph.name, graph.read_bytes())
    ours = new_extractors(download=False)
    if running:
        assert ours.available(AUTO) == AUTO
    flip_a_bit(next(cache.glob("graphs/*stride32*")))
    # The damaged stage is not needed for this block, and so is not even read.
    assert not running or ours.extract(drawn_picture(), ["mobilenet16"])["mobilenet16"].any()
    with pytest.raises(RefusedError, match="Try again shortly"):
        ours.extract(drawn_picture(), AUTO)
    assert ours.available(AUTO, wait=TIMEOUT) == AUTO
    assert_same_features(ours, extractors)


def test_a_cache_that_cannot_be_written_is_named(new_extractors, tmp_path):
    put(tmp_path / "cache", b"a file in the folder's place")
    extractors = new_extractors()
    assert extractors.available(AUTO, wait=TIMEOUT) == ("edges",)
    assert f"File exists: '{tmp_path / 'cache'}'" in extractors.notes(AUTO)[0]


def test_a_stalled_fetch_holds_nobody_up_and_ends_on_close(new_extractors, tmp_path, hub):
    hub.answering.clear()
    extractors = new_extractors()
    extractors.prefetch(AUTO)
    assert hub.asked.wait(TIMEOUT)
    assert extractors.available(AUTO, wait=0.01) == ("edges",)
    assert "being fetched" in extractors.notes(AUTO)[0]
    flag = f"--cache={tmp_path / 'cache'}"
    children = psutil.Process().children()
    [child] = [c for c in children if c.status() != psutil.STATUS_ZOMBIE and flag in c.cmdline()]
    extractors.close()
    wait_until(lambda: not child.is_running())
    assert extractors.available(AUTO, wait=TIMEOUT) == ("edges",)
