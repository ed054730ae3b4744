"""Stalled, idle and waiting clients shut nobody else out."""

import http.client
import json
import os
import select
import socket
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from service import limits
from tests.support.pictures import drawn, lessons
from tests.support.service import Service
from tests.support.waiting import wait_until

TOKEN = "Authorization: Bearer secret"
PREDICT, DEEPSTACK = "/v1/tasks/door/predict", "/v1/vision/custom/door"
PICTURE = drawn("ring", 7)


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("guarded"), token="secret", download_weights=False) as it:
        it.create("door", lessons=lessons(2))
        yield it


@pytest.fixture
def connect():
    with ExitStack() as opened:

        def connect(service, data=b""):
            client = opened.enter_context(socket.create_connection(("127.0.0.1", service.port), 60))
            with suppress(ConnectionError):
                client.sendall(data)
            return client

        yield connect


def post(path, *headers):
    return "\r\n".join([f"POST {path} HTTP/1.1", "Host: localhost", *headers, "\r\n"]).encode()


def answer(client):
    (response := http.client.HTTPResponse(client)).begin()
    return response.status, json.load(response)


def temporary_files():
    links = Path("/proc/self/fd").iterdir()
    return sum(os.path.realpath(link).endswith("(deleted)") for link in links)


def ended(clients):
    """Those that have had an answer or a hang-up."""
    return select.select(clients, [], [], 0)[0]


@pytest.mark.parametrize(
    ("start", "code"),
    [
        (post(PREDICT, "Content-Length: 2000000"), "unauthorized"),
        (post(PREDICT, "Content-Length: 2000000", TOKEN + "x"), "unauthorized"),
        (post(PREDICT, "Content-Length: 2000000", "Expect: 100-continue"), "unauthorized"),
        (post(PREDICT, "Transfer-Encoding: chunked") + b"FFFFF\r\n" + bytes(9000), "unauthorized"),
        (post("/v1/session", "Content-Length: 2000000"), "too_large"),
        (post("/nowhere", "Content-Length: 2000000"), "not_found"),
    ],
    ids=["no token", "wrong token", "expects", "chunked", "sign-in", "no route"],
)
def test_an_upload_without_the_token_is_refused_before_it_has_come(guarded, connect, start, code):
    client = connect(guarded, start)
    assert answer(client)[1]["error"]["code"] == code
    assert client.recv(1) == b""


def test_a_client_that_reads_only_after_sending_still_sees_its_refusal(guarded, connect):
    client = connect(guarded, post(PREDICT, "Content-Length: 20000000"))
    client.sendall(bytes(20_000_000))
    assert answer(client)[0] == 401


def test_uploads_past_the_memory_budget_are_still_served(guarded, connect):
    body = PICTURE.ljust(2_000_000)
    start = post(PREDICT, TOKEN, f"Content-Length: {len(body)}") + body[:20_000]
    before = temporary_files()
    clients = [connect(guarded, start) for _ in range(limits.MAX_UPLOAD_MEMORY // len(body) + 4)]
    wait_until(lambda: temporary_files() == before + 4)
    for client in clients:
        client.sendall(body[20_000:])
        assert answer(client)[1]["label"] == "ring"


def test_stalled_uploads_that_may_hold_a_token_make_way(guarded, connect):
    size = limits.MAX_MESSAGE_BYTES // 4
    start = post(DEEPSTACK, f"Content-Length: {size + 1}") + bytes(size)
    stalled = [connect(guarded, start) for _ in range(6)]
    wait_until(lambda: len(ended(stalled)) >= 2)
    form = {"files": {"image": PICTURE.ljust(500_000)}, "data": {"api_key": "secret"}}
    assert guarded.call("POST", DEEPSTACK, headers={"Authorization": None}, **form)["success"]


def test_idle_connections_make_way_but_a_token_holders_upload_stays(guarded, connect):
    upload = connect(guarded, post(PREDICT, TOKEN, f"Content-Length: {len(PICTURE)}"))
    idle = [connect(guarded) for _ in range(limits.MAX_CONNECTIONS + 20)]
    assert guarded.call("GET", "/healthz")["healthy"]
    assert ended(idle) == idle[:22]
    upload.sendall(PICTURE)
    assert answer(upload)[1]["label"] == "ring"


def test_pipelining_and_chunk_framing_are_bounded(guarded, connect):
    client = connect(guarded, b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n" * 100)
    assert client.makefile("rb").read().count(b"200 OK") == limits.MAX_PIPELINED
    client = connect(guarded, post(DEEPSTACK, "Transfer-Encoding: chunked") + b"1" * 10**5)
    assert b" 400 " in client.makefile("rb").readline()


def test_teaches_that_wait_for_weights_hold_up_nothing_else(tmp_path, connect, monkeypatch):
    # A hub that takes connections and never answers.
    with socket.create_server(("127.0.0.1", 0)) as hub:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        with Service(tmp_path, cache=tmp_path / "cache") as service:
            service.create("door", lessons=lessons(2))
            teach = post("/v1/tasks/new/examples?label=a", f"Content-Length: {len(PICTURE)}")
            clients = [connect(service, teach + PICTURE) for _ in range(140)]
            wait_until(lambda: len(ended(clients)) == 140 - limits.MAX_CONNECTIONS // 2)
            assert {answer(client)[1]["error"]["code"] for client in ended(clients)} == {"busy"}
            assert service.call("GET", "/healthz")["healthy"]
            assert service.predict("door", PICTURE)["label"] == "ring"
            assert service.task("door")["examples"] == 4
