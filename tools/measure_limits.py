"""Try each limit against a real service under a memory cap, and measure the refusal.

    python tools/measure_limits.py [WORD]...      only the rows that have one of these words

It exits with 1 if an outcome is not the expected one, or the service stops answering.
"""

import base64
import http.client
import json
import re
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache, partial
from pathlib import Path

import psutil

from measures import oversize
from rig.serving import Served, Teacher
from service import limits, pictures

MIB = 2**20
# What the service may take beyond what it has at rest.
ROOM = 300 * MIB
TEACH = "/v1/tasks/t/examples?label=a"
RECIPE = {"recipe": {"features": "edges", "hidden": 64}}
SMALL = oversize.photograph(64, 48)

# What is tried, the outcome that is expected, a maker of the input, and its sender.
Trial = tuple[str, str, Callable[[], bytes], Callable[[bytes], str]]


def over_http(served: Served, method: str, path: str, body: bytes) -> str:
    with closing(http.client.HTTPConnection("127.0.0.1", served.port, timeout=120)) as connection:
        # The refusal of a large body comes before its end, with a hang-up.
        with suppress(ConnectionError):
            connection.request(method, path, body)
        reply = json.load(connection.getresponse())
    fault = reply.get("error") or next(iter(reply.get("problems", ())), None)
    return str(fault["code"]) if fault else "taken"


def over_mqtt(served: Served, payload: bytes) -> str:
    with closing(Teacher(served.mqtt_port)) as teacher:
        try:
            teacher.teach("t", payload, "a")
        except RuntimeError as refusal:
            return str(refusal.args[0]["error"]["code"])
    return "taken"


def trials(served: Served) -> Iterator[Trial]:
    teach, mqtt = partial(over_http, served, "POST", TEACH), partial(over_mqtt, served)
    put = partial(over_http, served, "PUT", "/v1/tasks/new")
    unzip = partial(over_http, served, "POST", "/v1/import?task=t")
    photo = cache(oversize.photograph)

    def together(body: bytes) -> str:
        with ThreadPoolExecutor(12) as pool:
            bodies = (body + bytes(number) for number in range(1, 13))
            return " ".join(set(pool.map(teach, bodies)))

    def too_heavy() -> bytes:
        return SMALL.ljust(pictures.MAX_BYTES + 1)

    def recipe(**given: object) -> Callable[[], bytes]:
        return lambda: json.dumps({"recipe": given}).encode()

    def fill_labels() -> bytes:
        for number in range(limits.MAX_LABELS - 1):
            served.teach("t", SMALL, f"label {number}", id=f"i{number}")
        served.settled("t")
        return SMALL + b"\0"

    def fill_tasks() -> bytes:
        for number in range(limits.MAX_TASKS - 1):
            served.call("PUT", f"/v1/tasks/t{number}", RECIPE)
        return json.dumps(RECIPE).encode()

    def in_json() -> bytes:
        return b'{"image": "%s"}' % base64.b64encode(photo() + b"json")

    large, values = "too_large", limits.MAX_JSON_VALUES + 1
    yield "50-megapixel photo, HTTP", "taken", photo, teach
    yield "50-megapixel photo, MQTT", "taken", lambda: photo() + b"mqtt", mqtt
    yield "50-megapixel photo, MQTT, in JSON", "taken", in_json, mqtt
    yield "Twelve such photos at once", "taken", photo, together
    yield "Message bytes", large, lambda: bytes(limits.MAX_MESSAGE_BYTES + 1), teach
    yield "Picture bytes, HTTP", large, too_heavy, teach
    yield "Picture bytes, MQTT", large, too_heavy, mqtt
    yield "Pixels", large, lambda: oversize.blank_png(9000), teach
    yield "Pixels against free memory", large, lambda: oversize.blank_png(8900), teach
    yield "JSON depth", large, lambda: b'{"image":' + b"[" * 10**6, teach
    yield "JSON parts", large, lambda: oversize.json_list(b"[]", 10**6), teach
    yield "JSON values", large, lambda: oversize.json_list(b"0.5", values), teach
    yield "JSON without a picture", large, lambda: b" " * (limits.MAX_FIELDS_BYTES + 1), put
    yield "Hidden units", "bad_recipe", recipe(hidden=8192), put
    yield "Deep ELM layers", "bad_recipe", recipe(learner="deep-elm", layers=32), put
    entries = limits.MAX_ARCHIVE_ENTRIES
    yield "Archive entries", large, lambda: oversize.many_entries(entries + 1), unzip
    yield "Archive's unpacked size", large, lambda: oversize.many_entries(99, 2**32 - 2), unzip
    yield "Archive entry's size", large, lambda: oversize.zipped([("a/1.jpg", too_heavy())]), unzip
    yield (
        "Archive entry that hides its size",
        "bad_archive",
        lambda: oversize.understated(ROOM),
        unzip,
    )
    yield "Manifest bytes", large, lambda: oversize.with_manifest(" " * 16 * MIB), unzip
    yield "Manifest parts", large, lambda: oversize.with_manifest([[]] * 10**6), unzip
    yield "Labels", "limit_reached", fill_labels, partial(over_http, served, "POST", f"{TEACH}-new")
    yield "Tasks", "limit_reached", fill_tasks, put


def peak_bytes(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def main() -> None:
    words, failed = sys.argv[1:] or [""], False
    with (
        tempfile.TemporaryDirectory() as folder,
        Served(Path(folder), mqtt="private", cache=folder, download_weights=False) as served,
    ):
        served.call("PUT", "/v1/tasks/t", RECIPE)
        served.teach("t", SMALL, "a")
        pid = served.process.pid
        process = psutil.Process(pid)
        resource.prlimit(pid, resource.RLIMIT_DATA, (process.memory_info().data + ROOM,) * 2)
        print("| Tried | Sent | Outcome | Time | More memory |\n|---|--:|---|--:|--:|")
        for what, expected, make, send in trials(served):
            if not any(word in what for word in words):
                continue
            body = make()
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # The peak begins again.
            before, began = process.memory_info().rss, time.perf_counter()
            outcome = send(body)
            ms, more = 1000 * (time.perf_counter() - began), max(0, peak_bytes(pid) - before)
            sizes = f"{len(body) / MIB:.1f} MiB", f"{more / MIB:.0f} MiB"
            print(f"| {what} | {sizes[0]} | `{outcome}` | {ms:,.0f} ms | {sizes[1]} |", flush=True)
            failed |= outcome != expected
        served.predict("t", SMALL)
        failed |= not served.call("GET", "/healthz")["healthy"]
    sys.exit(failed)


if __name__ == "__main__":
    main()
