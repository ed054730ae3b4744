"""A real `device serve` on loopback, and an HTTP client that adds little time of its own."""

import http.client
import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode

import click
import psutil

from measure.pictures import Picture, draw

CHECKOUT = Path(__file__).resolve().parents[2]
# Seconds. The service closes a connection that lies idle for much longer.
_LONGEST_IDLE = 10


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Service:
    """Keywords become ELMCAM_* settings. It keeps its ports and `folder` across restarts.

    `call` uses one connection, so it is for one thread.
    """

    def __init__(self, folder: Path, checkout: Path = CHECKOUT, **settings: object) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.mqtt_port = folder, free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.config, self.log = folder / "elmcam.toml", folder / "log"
        self.config.touch()
        self.command = [sys.executable, "-P", "-c", "from device.cli import main; main()"]
        self._settings = {
            "config": self.config,
            "state": folder / "state",
            "name": "measured",
            "http": f"127.0.0.1:{self.port}",
            "mqtt_private_port": self.mqtt_port,
        } | settings
        self.root = f"elmcam/{self._settings['name']}"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("ELMCAM_")}
        self.environment |= {f"ELMCAM_{k.upper()}": str(v) for k, v in self._settings.items()}
        self.environment["PYTHONPATH"] = str(checkout)
        self._connection = http.client.HTTPConnection("127.0.0.1", self.port)
        self._last_call = 0.0

    def add_source(self, name: str, **keys: object) -> None:
        """For the next start."""
        lines = [f"[sources.{name}]", *(f"{k} = {json.dumps(v)}" for k, v in keys.items()), ""]
        self.config.write_text(self.config.read_text() + "\n".join(lines))

    def launch(self) -> None:
        """Start the process, without waiting for it to answer."""
        with self.log.open("a") as log:
            self.process = psutil.Popen(
                [*self.command, "serve"], env=self.environment, stdout=log, stderr=log
            )

    def start(self) -> Self:
        self.launch()
        while self.process.poll() is None:
            with suppress(ConnectionError):
                if self.call("GET", "/healthz")["mqtt"] or "mqtt" not in self._settings:
                    return self
            time.sleep(0.01)
        raise click.ClickException(f"The service did not start:\n{self.log.read_text()}")

    def stop(self) -> None:
        self._connection.close()
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()
        if "Traceback" in (log := self.log.read_text()):
            raise click.ClickException(f"The service logged a fault:\n{log}")

    def device(self, *words: object) -> None:
        """Run a `device` command against this service."""
        command = [*self.command, *map(str, words)]
        subprocess.run(command, env=self.environment, stdout=subprocess.DEVNULL, check=True)

    def fetch(self, method: str, path: str, body: bytes = b"", **query: Any) -> bytes:
        """The reply's body. It waits for a task that is not ready, and raises at any refusal."""
        if time.monotonic() - self._last_call > _LONGEST_IDLE:
            self._connection.close()
        self._last_call = time.monotonic()
        while True:
            try:
                self._connection.request(method, f"{path}?{urlencode(query)}", body)
                response = self._connection.getresponse()
            except ConnectionError:
                self._connection.close()
                raise
            reply = response.read()
            if response.status == 200:
                return reply
            if b'"not_ready"' not in reply:
                raise click.ClickException(f"{method} {path}: {reply.decode()}")
            time.sleep(0.01)

    def call(self, method: str, path: str, body: bytes | dict[str, Any] = b"", **query: Any) -> Any:
        """`fetch`, in JSON."""
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        return json.loads(self.fetch(method, path, data, **query))

    def create(self, task: str, **recipe: object) -> None:
        self.call("PUT", f"/v1/tasks/{task}", {"recipe": recipe})

    def teach(self, task: str, picture: bytes, label: str, **fields: str) -> Any:
        return self.call("POST", f"/v1/tasks/{task}/examples", picture, label=label, **fields)

    def predict(self, task: str, picture: bytes) -> Any:
        return self.call("POST", f"/v1/tasks/{task}/predict", picture)

    def settled(self, task: str) -> Any:
        """The task's status, once no refit is due."""
        while (status := self.call("GET", f"/v1/tasks/{task}"))["model"]["state"] == "refitting":
            time.sleep(0.02)
        return status

    def teach_tasks(self, plans: Mapping[str, Sequence[Picture]], features: str = "auto") -> None:
        """Give each task its pictures, and let it settle by itself, with no `retrain`.

        A picture goes to all its tasks in turn, so that it passes the networks once.
        """
        wanted: dict[Picture, list[str]] = {}
        for task, plan in plans.items():
            self.create(task, features=features)
            for picture in plan:
                wanted.setdefault(picture, []).append(task)
        for picture in draw(sorted(wanted), None, 0):
            for task in wanted[picture]:
                self.teach(task, picture.read(), picture.label)
        for task in plans:
            self.settled(task)

    def ask_tasks(self, tasks: Sequence[str], shown: Sequence[bytes]) -> dict[str, list[Any]]:
        """Each task's predictions."""
        answers = [[self.predict(task, picture) for task in tasks] for picture in shown]
        return {task: [row[i] for row in answers] for i, task in enumerate(tasks)}

    def metric(self, name: str) -> list[float]:
        """Its value under each set of labels in /metrics."""
        text = self.fetch("GET", "/metrics").decode()
        return [float(value) for value in re.findall(rf"^elmcam_{name}\b.* (\S+)$", text, re.M)]

    def cpu_seconds(self) -> float:
        """Of the service and the children that it has now."""
        processes = [self.process, *self.process.children(recursive=True)]
        return sum(sum(process.cpu_times()[:2]) for process in processes)

    def core_share(self, seconds: float) -> float:
        """The percentage of one core that it uses over the next `seconds`."""
        before = self.cpu_seconds()
        time.sleep(seconds)
        return 100 * (self.cpu_seconds() - before) / seconds

    def resident_mb(self) -> float:
        return self.process.memory_info().rss / 1e6

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
