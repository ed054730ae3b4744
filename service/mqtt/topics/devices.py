"""The retained topic `about`, and the list of the devices on this broker that is made from it."""

import json
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from service import limits, names
from service.errors import RefusedError
from service.health import VERSION, Health
from service.mqtt.client.connection import Connection
from service.mqtt.client.device import DeviceClient
from service.mqtt.client.messages import Message
from service.pool.pools import Pools
from service.store.store import Store

_LARGEST_PACKET = 2**14
_FIRST_ANSWER_SECONDS = 3.0
_MOST_LISTED = 2 * limits.MAX_POOL_DEVICES

Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9_.+!-]{1,64}$")]


class About(BaseModel):
    """All null for a device of the first release, which says only whether it is online."""

    version: Word | None = None
    address: str | None = Field(
        None,
        pattern=r"^https?://[A-Za-z0-9_.:\[\]-]{1,255}$",
        description="Of its page",
    )
    healthy: bool | None = Field(None, description="As in its /healthz, when it was last online")
    problems: list[Word] = Field([], max_length=32, description="Stopped parts, and `storage_*`")
    pools: list[Word] = Field([], max_length=limits.MAX_TASKS)
    started: float | None = Field(None, allow_inf_nan=False, description="Seconds since 1970")


class Device(About):
    name: str
    online: bool
    this: bool = Field(False, description="Whether it is the one that answers")


class DeviceList(BaseModel):
    devices: list[Device]
    problem: str | None = Field(None, description="Why others may be missing")


class Devices:
    """It listens to the others only once somebody has asked. `publish` is a periodic job."""

    def __init__(
        self,
        name: str,
        address: str,
        client: DeviceClient | None,
        health: Health,
        pools: Pools,
        store: Store,
    ) -> None:
        self._name, self._address, self._client = name, address, client
        self._health, self._pools, self._store = health, pools, store
        self._started = round(time.time(), 3)
        self._published: About | None = None
        self._lock = threading.Lock()
        # By device and leaf. What a connection replays takes the place of all from before it.
        self._heard: dict[tuple[str, str], bytes] = {}
        self._replayed: dict[tuple[str, str], bytes] = {}
        self._listener = None
        if client:
            client.clean.on_connect(lambda: self.publish(again=True))
            broker, own = client.clean.broker, f"elmcam-{name}.devices"
            self._listener = listener = Connection(broker, own, max_packet=_LARGEST_PACKET)
            listener.on_connect(self._note_connect)
            for leaf in "status", "about":
                listener.subscribe(f"elmcam/+/{leaf}", self._hearer(listener), retained=True)

    def publish(self, *, again: bool = False) -> None:
        with self._lock:
            if self._client and ((about := self._about()) != self._published or again):
                self._published = about
                self._client.retain("about", about.model_dump_json())

    def list(self) -> DeviceList:
        own = Device(name=self._name, online=True, this=True, **dict(self._about()))
        if not (listener := self._listener):
            return DeviceList(devices=[own], problem="This device has no broker.")
        listener.start_and_wait(_FIRST_ANSWER_SECONDS)
        heard, dropped, found = self._heard.copy(), self._dropped(), [own]
        for name in {name for name, _ in heard} - {self._name}:
            about = About()
            with suppress(ValidationError):
                about = About.model_validate_json(heard.get((name, "about"), b"{}"))
            online = listener.connected and heard.get((name, "status")) == b"online"
            if online or dropped.get(name, -1) != about.started:
                found.append(Device(name=name, online=online, **dict(about)))
        return DeviceList(devices=sorted(found, key=lambda d: d.name), problem=listener.problem)

    def drop(self, name: str) -> None:
        """Forget its examples, and list it no more. If it comes back, so do they."""
        if names.checked_name(name, "device") == self._name:
            raise RefusedError("bad_request", f"{name} is this device. Name another.")
        listed = next((device for device in self.list().devices if device.name == name), None)
        if not (self._pools.drop(name) or listed):
            raise RefusedError("no_device", f"There is no device {name} on this broker.")
        dropped = [*self._dropped().items(), (name, listed and listed.started)][-_MOST_LISTED:]
        with self._store.writing() as transaction:
            transaction.remember("dropped", json.dumps(dict(dropped)))

    def close(self) -> None:
        if self._listener:
            self._listener.close()

    def _about(self) -> About:
        health = self._health.status()
        storage = [f"storage_{health.storage}"] * (health.storage != "ok")
        return About.model_construct(
            version=VERSION,
            address=self._address,
            healthy=health.healthy,
            problems=[*health.faults, *storage],
            pools=sorted(self._pools.joined()),
            started=self._started,
        )

    def _dropped(self) -> dict[str, float | None]:
        """Each one's `started`, by which a later run of it is told apart."""
        with self._store.reading() as view, suppress(ValueError, TypeError):
            return dict(json.loads(view.remembered("dropped") or "{}"))
        return {}

    def _note_connect(self) -> None:
        self._heard, self._replayed = self._replayed, {}

    def _hearer(self, listener: Connection) -> Callable[[Message], None]:
        def hear(message: Message) -> None:
            _, name, leaf = message.topic.split("/")
            heard = self._heard if listener.connected else self._replayed
            if not message.payload:
                heard.pop((name, leaf), None)
            elif re.fullmatch(names.NAME, name) and (
                (name, leaf) in heard or len(heard) < 2 * _MOST_LISTED
            ):
                heard[name, leaf] = message.payload

        return hear
