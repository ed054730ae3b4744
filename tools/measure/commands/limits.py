import base64
import http.client
import json
import resource
import struct
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path
from time import perf_counter
from typing import Any

import click
import numpy as np

from measure.mqtt import Publisher
from measure.pictures import jpeg, stripes, zipped
from measure.run import Run, measurement, require
from measure.service import Service
from service import limits as stated
from service.pictures import MAX_BYTES

MIB = 2**20
# What the service may take beyond what it has at rest.
ROOM = 300 * MIB
TEACH = "/v1/tasks/t/examples?label=a"
RECIPE = {"features": "edges", "hidden": 64}
SMALL, _ = stripes(0)

# What is tried, the outcome that is expected, a maker of the input, and its sender.
Trial = tuple[str, str, Callable[[], bytes], Callable[[bytes], str]]


@measurement
@click.argument("words", nargs=-1)
def limits(run: Run, words: list[str]) -> None:
    """Try each limit under a memory cap, and time the refusal. WORDS choose among the trials."""
    with run.service(mqtt="private", cache=run.folder, download_weights=False) as service:
        service.create("t", **RECIPE)
        service.teach("t", SMALL, "a")
        process = service.process
        resource.prlimit(
            process.pid, resource.RLIMIT_DATA, (process.memory_info().data + ROOM,) * 2
        )
        for what, expected, make, send in trials(service):
            if words and not any(word in what for word in words):
                continue
            body = make()
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # The peak begins again.
            before, began = service.resident_mb(), perf_counter()
            outcome = send(body)
            run.show(f"{what}: {outcome}, after", 1000 * (perf_counter() - began), "ms")
            run.show(f"{what}: more memory", max(0, service.peak_mb() - before), "MB")
            require(outcome == expected, f"{what}: expected {expected}")
        service.predict("t", SMALL)
        require(service.call("GET", "/healthz")["healthy"], "the service is not healthy")


def outcome_of(reply: Any) -> str:
    fault = reply.get("error") or next(iter(reply.get("problems", ())), None)
    return str(fault["code"]) if fault else "taken"


def trials(service: Service) -> Iterator[Trial]:
    def over_http(method: str, path: str, body: bytes) -> str:
        with closing(http.client.HTTPConnection("127.0.0.1", service.port, timeout=120)) as link:
            # The refusal of a large body comes before its end, with a hang-up.
            with suppress(ConnectionError):
                link.request(method, path, body)
            return outcome_of(json.load(link.getresponse()))

    def mqtt(payload: bytes) -> str:
        with Publisher(service.mqtt_port, service.root) as publisher:
            return outcome_of(publisher.ask("t/teach/a", payload))

    teach, put = partial(over_http, "POST", TEACH), partial(over_http, "PUT", "/v1/tasks/new")
    unzip = partial(over_http, "POST", "/v1/import?task=t")

    def together(body: bytes) -> str:
        with ThreadPoolExecutor(12) as pool:
            return " ".join(set(pool.map(teach, (body + bytes(n) for n in range(1, 13)))))

    def too_heavy() -> bytes:
        return SMALL.ljust(MAX_BYTES + 1)

    def recipe(**given: object) -> Callable[[], bytes]:
        return lambda: json.dumps({"recipe": given}).encode()

    def fill_labels() -> bytes:
        for number in range(stated.MAX_LABELS - 1):
            service.teach("t", SMALL, f"label {number}", id=f"i{number}")
        service.settled("t")
        return SMALL + b"\0"

    def fill_tasks() -> bytes:
        for number in range(stated.MAX_TASKS - 1):
            service.create(f"t{number}", **RECIPE)
        return recipe(**RECIPE)()

    def in_json() -> bytes:
        return b'{"image": "%s"}' % base64.b64encode(photo() + b"json")

    large = "too_large"
    yield "50-megapixel photo, HTTP", "taken", photo, teach
    yield "50-megapixel photo, MQTT", "taken", lambda: photo() + b"mqtt", mqtt
    yield "50-megapixel photo, MQTT, in JSON", "taken", in_json, mqtt
    yield "Twelve such photos at once", "taken", photo, together
    yield "Message bytes", large, lambda: bytes(stated.MAX_MESSAGE_BYTES + 1), teach
    yield "Picture bytes, HTTP", large, too_heavy, teach
    yield "Picture bytes, MQTT", large, too_heavy, mqtt
    yield "Pixels", large, lambda: blank_png(9000), teach
    yield "Pixels against free memory", large, lambda: blank_png(8900), teach
    yield "JSON depth", large, lambda: b'{"image":' + b"[" * 10**6, teach
    yield "JSON parts", large, lambda: json_list(b"[]", 10**6), teach
    yield "JSON values", large, lambda: json_list(b"0.5", stated.MAX_JSON_VALUES + 1), teach
    yield "JSON without a picture", large, lambda: b" " * (stated.MAX_FIELDS_BYTES + 1), put
    yield "Hidden units", "bad_recipe", recipe(hidden=8192), put
    yield "Deep ELM layers", "bad_recipe", recipe(learner="deep-elm", layers=32), put
    yield "Archive entries", large, lambda: many_entries(stated.MAX_ARCHIVE_ENTRIES + 1), unzip
    yield "Archive's unpacked size", large, lambda: many_entries(99, 2**32 - 2), unzip
    yield "Archive entry's size", large, lambda: zipped([("a/1.jpg", too_heavy())]), unzip
    yield "Archive entry that hides its size", "bad_archive", lambda: understated(ROOM), unzip
    yield "Manifest bytes", large, lambda: with_manifest(" " * 16 * MIB), unzip
    yield "Manifest parts", large, lambda: with_manifest([[]] * 10**6), unzip
    yield "Labels", "limit_reached", fill_labels, partial(over_http, "POST", f"{TEACH}-new")
    yield "Tasks", "limit_reached", fill_tasks, put


@cache
def photo() -> bytes:
    """A phone's 50 megapixels, with grain enough for a file of a phone's size."""
    grain = np.random.RandomState(0).normal(128, 8, (510, 510, 3)).astype(np.uint8)
    return jpeg(np.tile(grain, (12, 16, 1)))


def blank_png(side: int) -> bytes:
    """A small file that is large once decoded."""

    def chunk(kind: bytes, data: bytes) -> bytes:
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)

    packer = zlib.compressobj(1)
    rows = b"".join(packer.compress(bytes(1 + 3 * side)) for _ in range(side)) + packer.flush()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def many_entries(count: int, claimed_size: int = 0) -> bytes:
    """A zip whose list has this many entries, all of which point at one file."""
    whole = zipped([("a/000000.jpg", b"")])
    start, end = whole.index(b"PK\1\2"), whole.index(b"PK\5\6")
    entry = bytearray(whole[start:end])
    struct.pack_into("<I", entry, 24, claimed_size)
    listing = b"".join(entry.replace(b"000000", b"%06d" % number) for number in range(count))
    closing = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 0xFFFF, 0xFFFF, len(listing), start, 0)
    return whole[:start] + listing + closing


def understated(size: int) -> bytes:
    """A zip with an entry that unpacks to `size`, and claims a kilobyte."""
    archive = bytearray(zipped([("a/1.jpg", bytes(size))]))
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, 1000)
    return bytes(archive)


def with_manifest(rest: object) -> bytes:
    manifest = json.dumps({"application": "elmcam", "format": 1, "tasks": rest})
    return zipped([("manifest.json", manifest.encode())])


def json_list(item: bytes, count: int) -> bytes:
    assert (len(item) + 1) * count < stated.MAX_MESSAGE_BYTES
    return b'{"image": [' + (item + b",") * count + item + b"]}"
