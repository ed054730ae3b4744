"""The life of a command: queue it, carry it out once, answer it, acknowledge it."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from service import limits, payloads
from service.crop import Crop
from service.errors import RefusedError
from service.jobs import JobQueue
from service.messages import Error
from service.metrics import Metrics
from service.mqtt.client.device import DeviceClient
from service.mqtt.client.messages import Message
from service.mqtt.client.redelivery import PoisonGuard, ReplayLog

# Holding up the network thread makes the broker keep the rest. Much longer, and it would hang up.
_LONGEST_HOLD_UP = 20.0
# Questions go stale, so few may wait.
_MOST_QUESTIONS = 100
# More would only contend for the cores.
_MOST_THREADS = 8
_ID_IN_JSON = re.compile(rb'"id"\s{0,8}:\s{0,8}"?([\w.:-]{1,128})')


@dataclass
class Command:
    """A message on `{family}/{name}/{verb}/{rest}`. Its handler sets `id`, for errors to echo."""

    name: str
    rest: str
    payload: bytes
    id: str | None = None
    # It has been carried out before, so it must change nothing now.
    replayed: bool = False


Handler = Callable[[Command], BaseModel]


class Commands:
    """`folder` keeps what is known of earlier deliveries. `PoisonGuard` has `wait_until_idle`."""

    def __init__(
        self,
        client: DeviceClient,
        metrics: Metrics,
        folder: Path,
        wait_until_idle: Callable[[], object],
        discovery_prefix: str,
    ) -> None:
        self.client = client
        self._metrics = metrics
        self._discovery_prefix = discovery_prefix
        folder.mkdir(exist_ok=True)
        self._replay_log = ReplayLog(folder / "carried-out")
        self._poison_guard = PoisonGuard(folder, wait_until_idle)
        self._changes = JobQueue(
            "mqtt-changes",
            threads=_MOST_THREADS,
            most_jobs=limits.MAX_QUEUED_MESSAGES,
            most_bytes=limits.MAX_QUEUED_BYTES,
        )
        self._questions = JobQueue(
            "mqtt-questions",
            threads=_MOST_THREADS,
            most_jobs=_MOST_QUESTIONS,
            most_bytes=limits.MAX_QUEUED_BYTES // 4,
        )

    def alive(self) -> bool:
        return self.client.alive() and self._changes.alive and self._questions.alive

    def serve(self, pattern: str, handler: Handler, *, reply: str, persistent: bool) -> None:
        """Answer commands such as `tasks/+/forget` on the sibling topic `reply`, or on `error`."""
        root, verb = self.client.root, pattern.split("/")[2]
        connection = self.client.persistent if persistent else self.client.clean
        queue, wait = (self._changes, _LONGEST_HOLD_UP) if persistent else (self._questions, 0)

        def receive(message: Message) -> None:
            arrived = time.perf_counter()
            family, name, _, *rest = message.topic.removeprefix(f"{root}/").split("/")
            command = Command(name, "/".join(rest), message.payload)

            def handle(command: Command) -> BaseModel:
                return self._once(message, command, handler) if persistent else handler(command)

            def run(work: Handler) -> None:
                leaf, outcome = reply, "ok"
                try:
                    answer = work(command)
                except Exception as error:
                    refusal = (
                        error if isinstance(error, RefusedError) else RefusedError.unexpected(error)
                    )
                    if persistent and refusal.code == "stopping":
                        return  # Unacknowledged, it comes again after the restart.
                    leaf, outcome, answer = "error", refusal.code, Error.of(refusal, command.id)
                topics, payload = [f"{root}/{family}/{name}/{leaf}"], answer.model_dump_json()
                if (asked := message.response_topic) and not self._is_ours(asked):
                    topics.append(asked)
                for topic in dict.fromkeys(topics):
                    connection.publish(topic, payload, correlation=message.correlation)
                message.ack()
                self._metrics.observe("mqtt", verb, outcome, time.perf_counter() - arrived)

            lane, size = f"{family}/{name}", len(message.payload)
            if not queue.put(lambda: run(handle), lane=lane, size=size, wait=wait):
                run(_refuse)

        connection.subscribe(f"{root}/{pattern}", receive)

    def close(self) -> None:
        self._changes.close()
        self._poison_guard.close()
        self._questions.close()
        self._replay_log.close()

    def _once(self, message: Message, command: Command, handler: Handler) -> BaseModel:
        command.replayed = self._replay_log.knows(message)
        try:
            with self._poison_guard.attempt(message):
                answer = handler(command)
        except RefusedError as refusal:
            if refusal.code == "set_aside":
                command.id = _id_without_parsing(command.payload)
            # What it was meant for may come to be, and is not what the sender had in mind.
            if refusal.code in ("no_task", "no_example", "id_conflict"):
                self._replay_log.note(message)
            raise
        self._replay_log.note(message)
        return answer

    def _is_ours(self, topic: str) -> bool:
        """A sender must not use our rights to write to a topic that we read or keep."""
        levels = topic.split("/")
        if levels[0] == "homeassistant" or topic.startswith(f"{self._discovery_prefix}/"):
            return True
        if levels[0] != "elmcam" or len(levels) < 3:
            return False
        owned = levels[2] in ("tasks", "watches", "status", "telemetry", "about")
        if levels[2] == "pools":
            return True
        return owned and not (len(levels) == 5 and levels[4] in ("receipt", "prediction", "error"))


def _id_without_parsing(payload: bytes) -> str | None:
    """The id to echo, for a message that cannot be given the time or the trust to be parsed."""
    if payloads.is_json(payload):
        found = _ID_IN_JSON.search(payload)
        return found[1].decode() if found else None
    if payload[:256].isascii():
        return payloads.given_id({"id": payloads.text(payload)}) if len(payload) < 256 else None
    return Crop(payload).key


def _refuse(command: Command) -> BaseModel:
    command.id = _id_without_parsing(command.payload)
    raise RefusedError("busy", "Too many messages are waiting. Send the next after an answer.")
