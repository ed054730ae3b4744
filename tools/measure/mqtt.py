"""A Mosquitto that outlives the service, and a client that sends commands to tasks."""

import base64
import json
import os
import queue
import shutil
import socket
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import click
from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion

from measure.run import wait_until
from measure.service import free_port


@contextmanager
def mosquitto(folder: Path, *settings: str) -> Iterator[int]:
    """Its port on loopback. `settings` are further lines of its configuration."""
    port = free_port()
    config = folder / f"mosquitto-{port}.conf"
    lines = f"listener {port} 127.0.0.1", "allow_anonymous true", "set_tcp_nodelay true"
    config.write_text("\n".join([*lines, "log_dest none", *settings, ""]))
    program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin") or "mosquitto"

    def listens() -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([program, "-c", config]) as broker:
        try:
            wait_until(listens, "Mosquitto's start")
            yield port
        finally:
            broker.terminate()


class Publisher:
    """Publishes at QoS 1 to the tasks of the device at `root`, and queues every answer."""

    def __init__(self, port: int, root: str) -> None:
        self._tasks = f"{root}/tasks"
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        client = self._client = paho.Client(CallbackAPIVersion.VERSION2)
        client.on_subscribe = lambda *_: self._answers.put(None)
        client.on_message = lambda _client, _data, got: self._answers.put(json.loads(got.payload))
        client.connect("127.0.0.1", port)
        connection = client.socket()
        assert isinstance(connection, socket.socket)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.subscribe([(f"{self._tasks}/+/{t}", 1) for t in ("receipt", "prediction", "error")])
        client.loop_start()
        self._answers.get(timeout=30)

    def send(self, topic: str, payload: bytes | str) -> None:
        """Return once the broker has it."""
        self._client.publish(f"{self._tasks}/{topic}", payload, qos=1).wait_for_publish(60)

    def send_example(self, task: str, picture: bytes, label: str, **fields: object) -> None:
        fields |= {"label": label, "image": base64.b64encode(picture).decode()}
        self.send(f"{task}/teach", json.dumps(fields))

    def ask(self, topic: str, payload: bytes | str) -> Any:
        """Send, and wait for the answer, which may be an error."""
        self._client.publish(f"{self._tasks}/{topic}", payload, qos=1)
        return self._answers.get(timeout=120)

    def teach(self, task: str, picture: bytes, label: str) -> Any:
        if "error" in (answer := self.ask(f"{task}/teach/{label}", picture)):
            raise click.ClickException(str(answer))
        return answer

    def drain(self, task: str) -> list[Any]:
        """The answers so far, once the task has worked off all that was sent."""
        answers = []
        for _ in range(60):  # A full queue drops the mark too.
            self.send(f"{task}/forget", mark := f"mark-{uuid.uuid4()}")
            with suppress(queue.Empty):
                while (answer := self._answers.get(timeout=10))["id"] != mark:
                    answers.append(answer)
                return [answer for answer in answers if not str(answer["id"]).startswith("mark-")]
        raise click.ClickException(f"The queue of {task} does not move.")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()
