"""A real `device serve` on loopback, and clients for it that add little time of their own."""

import http.client
import json
import os
import queue
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import psutil
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

DEVICE = str(Path(sys.executable).with_name("device"))
ROOT = "elmcam/rig"
# Seconds. The service closes a connection that lies idle for much longer.
_LONGEST_IDLE = 10


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Served:
    """Keywords become ELMCAM_* settings. It keeps its ports and `folder` across restarts.

    `call` uses one connection, so it is for one thread.
    """

    command: tuple[str, ...] = (DEVICE,)

    def __init__(self, folder: Path, **settings: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.mqtt_port = folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "empty.toml").touch()
        self._settings = {
            "config": folder / "empty.toml",
            "state": folder / "state",
            "name": "rig",
            "http": f"127.0.0.1:{self.port}",
            "mqtt_private_port": self.mqtt_port,
        } | settings
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("ELMCAM_")}
        self.environment |= {f"ELMCAM_{k.upper()}": str(v) for k, v in self._settings.items()}
        self._connection = http.client.HTTPConnection("127.0.0.1", self.port)
        self._last_call = 0.0

    def start(self) -> Self:
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [*self.command, "serve"], env=self.environment, stdout=log, stderr=log
            )
        while self.process.poll() is None:
            with suppress(ConnectionError):
                if self.call("GET", "/healthz")["mqtt"] or "mqtt" not in self._settings:
                    return self
            time.sleep(0.01)
        raise SystemExit((self.folder / "log").read_text())

    def stop(self) -> None:
        self._connection.close()
        self.process.terminate()
        self.process.wait()

    def call(self, method: str, path: str, body: bytes | dict[str, Any] = b"", **query: Any) -> Any:
        """The reply's JSON. It waits for a task that is not ready, and raises at any refusal."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        if time.monotonic() - self._last_call > _LONGEST_IDLE:
            self._connection.close()
        self._last_call = time.monotonic()
        while True:
            try:
                self._connection.request(method, f"{path}?{urlencode(query)}", data)
                response = self._connection.getresponse()
            except ConnectionError:
                self._connection.close()
                raise
            reply = json.load(response)
            if response.status == 200:
                return reply
            if reply.get("error", {}).get("code") != "not_ready":
                raise RuntimeError(f"{method} {path}: {reply}")
            time.sleep(0.01)

    def teach(self, task: str, picture: bytes, label: str, **fields: str) -> Any:
        return self.call("POST", f"/v1/tasks/{task}/examples", picture, label=label, **fields)

    def predict(self, task: str, picture: bytes) -> Any:
        return self.call("POST", f"/v1/tasks/{task}/predict", picture)

    def settled(self, task: str) -> Any:
        """The task's status, once no refit is due."""
        while (status := self.call("GET", f"/v1/tasks/{task}"))["model"]["state"] == "refitting":
            time.sleep(0.02)
        return status

    def resident_mb(self) -> float:
        return psutil.Process(self.process.pid).memory_info().rss / 1e6

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Teacher:
    """Teaches over MQTT, a picture at a time, as a sender that waits for each receipt does."""

    def __init__(self, port: int) -> None:
        self._answers: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: self._answers.put(b"")
        client.on_message = lambda _client, _data, got: self._answers.put(bytes(got.payload))
        client.connect("127.0.0.1", port)
        connection = client.socket()
        assert isinstance(connection, socket.socket)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe([(f"{ROOT}/tasks/+/{reply}", 1) for reply in ("receipt", "error")])
        client.loop_start()
        self._answers.get(timeout=30)

    def teach(self, task: str, picture: bytes, label: str) -> Any:
        self._client.publish(f"{ROOT}/tasks/{task}/teach/{label}", picture, qos=1)
        answer = json.loads(self._answers.get(timeout=120))
        if "error" in answer:
            raise RuntimeError(answer)
        return answer

    def close(self) -> None:
        self._client.disconnect()
        self._client.loop_stop()
