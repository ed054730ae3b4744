"""The service's two connections, and the life of a command: queue, answer, acknowledge."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from service import limits, payloads
from service.crop import Crop
from service.errors import RefusedError
from service.messages import Error
from service.metrics import Metrics
from service.mqtt.broker import Broker
from service.mqtt.connection import Connection, Message
from service.mqtt.crashes import Crashes
from service.mqtt.lanes import Lanes
from service.mqtt.presence import Presence, status_topic
from service.mqtt.replays import Replays

# Holding up the network thread makes the broker keep the rest. Much longer, and it would hang up.
_LONGEST_HOLD_UP = 20.0
# Questions go stale, so few may wait.
_MOST_QUESTIONS = 100
# A packet is held whole before we can refuse it. The broker drops any that is larger than this.
_LARGEST_PACKET = limits.MAX_MESSAGE_BYTES * 3 // 2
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


class Bus:
    """Changes come over the lasting session. All that goes stale uses the clean connection.

    `folder` keeps what is known of earlier deliveries. See `Crashes` for `come_to_rest`.
    """

    def __init__(
        self,
        broker: Broker,
        device: str,
        metrics: Metrics,
        folder: Path,
        come_to_rest: Callable[[], object],
    ) -> None:
        self.device = device
        self.root = f"elmcam/{device}"
        self.discovery_prefix = "homeassistant"
        folder.mkdir(exist_ok=True)
        self._replays = Replays(folder / "carried-out")
        self._crashes = Crashes(folder, come_to_rest)
        # A wide window, so that one task's waiting messages cannot hold up another's.
        self.lasting = Connection(
            broker,
            f"elmcam-{device}",
            lasting=True,
            max_packet=_LARGEST_PACKET,
            window=limits.MAX_QUEUED_MESSAGES,
        )
        self.clean = Connection(
            broker,
            f"elmcam-{device}.live",
            lasting=False,
            will=(status_topic(device), "offline"),
            max_packet=_LARGEST_PACKET,
        )
        self._metrics = metrics
        self._changes = Lanes("mqtt-changes", most_bytes=limits.MAX_QUEUED_BYTES)
        self._questions = Lanes(
            "mqtt-questions", most_bytes=limits.MAX_QUEUED_BYTES // 4, most_jobs=_MOST_QUESTIONS
        )
        self.presence = Presence(device, self.lasting, self.clean)

    def ready(self) -> bool:
        return self.lasting.ready and self.clean.ready and not self.presence.clash()

    def alive(self) -> bool:
        connected = self.lasting.alive and self.clean.alive
        return connected and self._changes.alive() and self._questions.alive()

    def serve(self, pattern: str, handler: Handler, *, reply: str, lasting: bool) -> None:
        """Answer commands such as `tasks/+/forget` on the sibling topic `reply`, or on `error`."""
        connection, lanes = (
            (self.lasting, self._changes) if lasting else (self.clean, self._questions)
        )
        verb = pattern.split("/")[2]

        def receive(message: Message) -> None:
            arrived = time.perf_counter()
            family, name, _, *rest = message.topic.removeprefix(f"{self.root}/").split("/")
            command = Command(name, "/".join(rest), message.payload)

            def handle(command: Command) -> BaseModel:
                return self._once(message, command, handler) if lasting else handler(command)

            def run(work: Handler) -> None:
                topic, outcome = reply, "ok"
                try:
                    answer = work(command)
                except Exception as error:
                    refusal = (
                        error if isinstance(error, RefusedError) else RefusedError.unexpected(error)
                    )
                    if lasting and refusal.code == "stopping":
                        return  # Unacknowledged, it comes again after the restart.
                    topic, outcome, answer = "error", refusal.code, Error.of(refusal, command.id)
                self._reply(connection, message, f"{self.root}/{family}/{name}/{topic}", answer)
                message.ack()
                self._metrics.observe("mqtt", verb, outcome, time.perf_counter() - arrived)

            wait = _LONGEST_HOLD_UP if lasting else 0
            if not lanes.put(
                f"{family}/{name}", lambda: run(handle), len(message.payload), wait=wait
            ):
                run(_refuse)

        connection.subscribe(f"{self.root}/{pattern}", receive)

    def start(self) -> None:
        self.presence.start()
        self.lasting.start()
        self.clean.start()

    def close(self) -> None:
        self._changes.close()
        self._crashes.close()
        self._questions.close()
        self.lasting.close()
        self.clean.close()
        self.presence.close()
        self._replays.close()

    def _once(self, message: Message, command: Command, handler: Handler) -> BaseModel:
        command.replayed = self._replays.knows(message)
        try:
            with self._crashes.attempt(message):
                answer = handler(command)
        except RefusedError as refusal:
            if refusal.code == "set_aside":
                command.id = _id_at_a_glance(command.payload)
            # What it was meant for may come to be, and is not what the sender had in mind.
            if refusal.code in ("no_task", "no_example", "id_conflict"):
                self._replays.note(message)
            raise
        self._replays.note(message)
        return answer

    def _reply(self, connection: Connection, to: Message, topic: str, answer: BaseModel) -> None:
        payload = answer.model_dump_json()
        connection.publish(topic, payload, correlation=to.correlation)
        if (
            to.response_topic
            and to.response_topic != topic
            and not self._is_ours(to.response_topic)
        ):
            connection.publish(to.response_topic, payload, correlation=to.correlation)

    def _is_ours(self, topic: str) -> bool:
        """A sender must not use our rights to write to a topic that we read or keep."""
        levels = topic.split("/")
        if levels[0] == "homeassistant" or topic.startswith(f"{self.discovery_prefix}/"):
            return True
        if levels[0] != "elmcam" or len(levels) < 3:
            return False
        owned = levels[2] in ("tasks", "watches", "status", "telemetry")
        return owned and not (len(levels) == 5 and levels[4] in ("receipt", "prediction", "error"))


def _id_at_a_glance(payload: bytes) -> str | None:
    """The id to echo, for a message that cannot be given the time or the trust to be parsed."""
    if payloads.is_json(payload):
        found = _ID_IN_JSON.search(payload)
        return found[1].decode() if found else None
    if payload[:256].isascii():
        return payloads.given_id({"id": payloads.text(payload)}) if len(payload) < 256 else None
    return Crop(payload).key


def _refuse(command: Command) -> BaseModel:
    command.id = _id_at_a_glance(command.payload)
    raise RefusedError("busy", "Too many messages are waiting. Send the next after an answer.")
