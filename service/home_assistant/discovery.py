"""Keeps the broker's discovery messages in step with the watches and their labels."""

import math
import random
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from models.kinds.flaw.limit import FLAWED, GOOD
from service.home_assistant.entities import Abilities, Entities, Messages
from service.home_assistant.quantities import Quantity
from service.machine import Clock
from service.mqtt.client.device import DeviceClient
from service.mqtt.client.messages import Message
from service.tasks.tasks import Tasks
from service.watches.status import UNKNOWN
from service.watches.watch import Watch
from service.watches.watches import Watches

# Every device in the house hears Home Assistant start, so each waits a while of its own.
BIRTH_DELAY = 0.5, 3.0
# A sensor is in error while its state is not among its options, so an option outlasts its state.
LINGER_SECONDS = 2.0
_MOST_MESSAGES_A_SECOND = 500


@dataclass
class _Announced:
    """What Home Assistant has been told of a watch."""

    able: Abilities | None = None
    # Each state that it may have → when that stops being so.
    options: dict[str, float] = field(default_factory=dict)
    state: Messages = field(default_factory=dict)
    others: Messages = field(default_factory=dict)


class Discovery:
    """Make it before the watches' own topics, so that a new label is announced before it is used.

    `publish` is called about once a second.
    """

    def __init__(
        self, client: DeviceClient, entities: Entities, tasks: Tasks, watches: Watches, clock: Clock
    ) -> None:
        # Each is called after Home Assistant has started, to send its states again.
        self.on_birth: list[Callable[[], object]] = []
        self._mqtt = mqtt = client.clean
        self._name_clash = client.name_clash
        self._entities = entities
        self._tasks = tasks
        self._watches = watches
        self._clock = clock
        self._announced: dict[str, _Announced] = {}
        self._outdated: set[str] = set()
        self._retained: set[str] = set()
        self._birth_reply_at = math.inf
        self._lock = threading.RLock()
        watches.events.subscribe(lambda event: self._note_watch(event.watch))
        mqtt.on_connect(self._repeat)
        mqtt.subscribe(f"{entities.prefix}/status", self._hear_status)
        mqtt.subscribe(entities.filter, self._hear_retained, retained=True)

    def publish(self) -> None:
        if self._clock.monotonic() >= self._birth_reply_at:
            self._birth_reply_at = math.inf
            self._repeat()
            for callback in self.on_birth:
                callback()
        with self._lock:
            for watch in self._watches:
                self._note_watch(watch.name)
            sent = 0
            while self._outdated and self._mqtt.ready and sent < _MOST_MESSAGES_A_SECOND:
                sent += self._update_others(self._outdated.pop())
            if self._name_clash():
                self._retained.clear()
            if self._retained and not self._outdated:
                self._remove_leftovers()

    def _note_watch(self, name: str) -> None:
        with self._lock:
            watch = self._watches.find(name)
            if watch is None:
                self._outdated.discard(name)
                if gone := self._announced.pop(name, None):
                    self._send(self._entities.state(name, ()) | gone.others, {})
                return
            announced = self._announced.setdefault(name, _Announced())
            if (able := self._abilities(watch)) != announced.able:
                if able.quantity != (announced.able and announced.able.quantity):
                    announced.state = {}
                announced.able = able
                self._outdated.add(name)
            self._update_state(watch, announced, able)

    def _abilities(self, watch: Watch) -> Abilities:
        definition, task = watch.definition, self._tasks.find(watch.definition.task)
        quantity = Quantity.of(definition, task)
        flaws = bool(task and task.kind.inspects and not quantity)
        return Abilities(
            frozenset(task.counts if task and not quantity else ()) | ({GOOD} if flaws else set()),
            triggered=definition.interval is None,
            aligned=bool(definition.aligned_regions),
            flaws=flaws,
            quantity=quantity,
        )

    def _update_state(self, watch: Watch, announced: _Announced, able: Abilities) -> None:
        now = self._clock.monotonic()
        lingering = {
            state: min(end, now + LINGER_SECONDS)
            for state, end in announced.options.items()
            if end > now
        }
        answers = {GOOD, FLAWED} if able.flaws else able.labels
        possible = set() if able.quantity else (answers | {watch.held.state or UNKNOWN}) - {UNKNOWN}
        before, announced.options = announced.options, lingering | dict.fromkeys(possible, math.inf)
        if announced.options.keys() != before.keys() or not announced.state:
            old, announced.state = (
                announced.state,
                self._entities.state(watch.name, announced.options, able.quantity),
            )
            self._send(old, announced.state)

    def _update_others(self, name: str) -> int:
        announced = self._announced[name]
        new = self._entities.others(name, announced.able or Abilities())
        old, announced.others = announced.others, new
        return self._send(old, new)

    def _repeat(self) -> None:
        """The broker may have lost its retained messages, or gone back to older ones."""
        with self._lock:
            self._send({}, self._entities.board())
            for announced in self._announced.values():
                announced.state = {}
                # Their topics are kept, in case a label has gone meanwhile.
                announced.others = dict.fromkeys(announced.others, "")
            for name in {*self._announced, *(watch.name for watch in self._watches)}:
                self._note_watch(name)
            self._outdated.update(self._announced)

    def _remove_leftovers(self) -> None:
        """Entities of watches and labels that went while the broker was away."""
        leftovers, self._retained = self._retained - self._entities.board().keys(), set()
        for announced in self._announced.values():
            leftovers -= {*announced.state, *announced.others}
        self._send(dict.fromkeys(leftovers, ""), {})

    def _send(self, old: Messages, new: Messages) -> int:
        changes = {topic: payload for topic, payload in new.items() if payload != old.get(topic)}
        changes |= dict.fromkeys(old.keys() - new.keys(), "")
        for topic, payload in changes.items():
            self._mqtt.publish(topic, payload, retain=True)
        return len(changes)

    def _hear_status(self, message: Message) -> None:
        if message.payload == b"online":
            soon = self._clock.monotonic() + random.uniform(*BIRTH_DELAY)
            self._birth_reply_at = min(self._birth_reply_at, soon)

    def _hear_retained(self, message: Message) -> None:
        if message.retained:
            with self._lock:
                self._retained.add(message.topic)
