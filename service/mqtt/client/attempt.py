"""One network connection to the broker, from its handshake to its end.

Each has a paho client of its own, so that a packet id cannot outlive its network connection, and
nothing is sent out of order after a reconnection.
"""

import logging
import socket
import ssl
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from models.errors import ElmcamError
from service import limits, memory
from service.mqtt.client.broker import Broker
from service.mqtt.client.messages import Message, Outbox, Outgoing

log = logging.getLogger(__name__)

KEEPALIVE = 30
MOST_IN_FLIGHT = 20
NEVER_EXPIRES = 2**32 - 1
_UNUSED_FILTER = "elmcam"


@dataclass(frozen=True, eq=False)
class Subscription:
    filter: str
    handler: Callable[[Message], object]
    retained: bool

    @property
    def identifier(self) -> int:
        """The same in every run, as a session outlives one."""
        return zlib.crc32(self.filter.encode()) % (2**28 - 1) + 1


@dataclass(eq=False)
class Attempt:
    """Its `Connection` holds a lock around each call, but for `open` and `close`."""

    broker: Broker
    client: Client
    persistent: bool
    limits: Properties | None = None  # the broker's, once it has accepted us
    resumed: bool = False
    reason: str = ""  # why the broker refused us or hung up
    sending: bool = False
    established: bool = False
    dropped: bool = False
    subscribed: tuple[Subscription, ...] = ()
    refused_filters: set[str] = field(default_factory=set)
    refused_topic: str | None = None
    # By packet id, what awaits the broker's answer.
    filters: dict[int | None, str] = field(default_factory=dict)
    in_flight: dict[int, Outgoing] = field(default_factory=dict)
    # paho reports answers while it holds a lock of its own, so they wait here for ours.
    answers: deque[tuple[int, ReasonCode]] = field(default_factory=deque)
    backlog: set[int] = field(default_factory=set)  # the part that is not yet acknowledged
    backlog_until: float = 0.0

    def open(self, will: tuple[str, str] | None, max_packet: int | None, window: int) -> None:
        broker, client = self.broker, self.client

        def on_connect(_c: Client, _u: Any, flags: Any, reason: ReasonCode, offer: Any) -> None:
            if reason.is_failure:
                self.reason = str(reason)
            else:
                self.limits, self.resumed = offer, flags.session_present

        def on_disconnect(_c: Client, _u: Any, flags: Any, reason: ReasonCode, _p: Any) -> None:
            if flags.is_disconnect_packet_from_server:
                self.reason = str(reason)

        def on_answer(_c: Client, _u: Any, packet_id: int, reason: Any, _p: Any) -> None:
            self.answers.append((packet_id, reason[0] if isinstance(reason, list) else reason))

        client.on_connect, client.on_disconnect = on_connect, on_disconnect
        client.on_subscribe = client.on_unsubscribe = client.on_publish = on_answer
        # With this set, other threads only queue packets, and this one writes them.
        client.on_socket_register_write = lambda *_: None
        if context := broker.tls_context():
            client.tls_set_context(context)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if will:
            client.will_set(*will, qos=1, retain=True)
        terms = _properties(
            PacketTypes.CONNECT,
            SessionExpiryInterval=NEVER_EXPIRES if self.persistent else None,
            MaximumPacketSize=max_packet and _within_memory(max_packet),
            ReceiveMaximum=window,
        )
        client.connect(
            broker.host, broker.port, KEEPALIVE, clean_start=not self.persistent, properties=terms
        )
        if isinstance(sock := client.socket(), socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def hang_up(self) -> None:
        """Without the will."""
        self.dropped = True
        self.client.disconnect()

    def close(self) -> None:
        client = self.client
        if sock := client.socket():
            sock.close()
        # They refer back to the client, which closes its other sockets only when it is freed.
        client.on_connect = client.on_disconnect = client.on_message = None
        client.on_subscribe = client.on_unsubscribe = client.on_publish = None

    def take_answers(self) -> None:
        while self.answers:
            packet_id, reason = self.answers.popleft()
            if (name := self.filters.pop(packet_id, None)) and reason.is_failure:
                self.refused_filters.add(name)
            message = self.in_flight.pop(packet_id, None)
            if message and reason.is_failure and message.topic != self.refused_topic:
                self.refused_topic = topic = message.topic
                log.warning(
                    "The broker refused a message to %r (%s); check its ACL.", topic, reason
                )

    def send_subscriptions(self, wanted: tuple[Subscription, ...]) -> None:
        asked, client = self.subscribed, self.client
        if wanted is asked:
            return
        for gone in {each.filter for each in asked} - {each.filter for each in wanted}:
            client.unsubscribe(gone)
            self.refused_filters.discard(gone)
        new = [each for each in wanted if each not in asked]
        identified = getattr(self.limits, "SubscriptionIdentifierAvailable", True)
        for name, subscription in {each.filter: each for each in new}.items():
            replay = any(each.retained for each in new if each.filter == name)
            options = SubscribeOptions(int(self.persistent), retainHandling=0 if replay else 2)
            identifier = subscription.identifier if identified else None
            properties = _properties(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=identifier)
            self.filters[client.subscribe(name, 0, options, properties)[1]] = name
        if any(each.retained for each in new):
            # Retained messages follow their grant, so it takes one more answer to have them all.
            self.filters[client.unsubscribe(_UNUSED_FILTER)[1]] = ""
        self.subscribed = wanted

    def send_messages(self, outbox: Outbox) -> None:
        most = min(getattr(self.limits, "ReceiveMaximum", MOST_IN_FLIGHT), MOST_IN_FLIGHT)
        while len(self.in_flight) < most and (message := outbox.take()):
            if message.size > getattr(self.limits, "MaximumPacketSize", 2**28):
                log.warning(
                    "A message to %r is larger than the broker takes; raise its max_packet_size.",
                    message.topic,
                )
                continue
            properties = _properties(
                PacketTypes.PUBLISH,
                CorrelationData=message.correlation,
                UserProperty=message.sender and ("sender", message.sender),
            )
            sent = self.client.publish(
                message.topic, message.payload, message.qos, message.retain, properties
            )
            self.in_flight[sent.mid] = message

    def explain_end(self) -> str:
        broker, reason = self.broker, self.reason
        if reason == "Session taken over":
            return f"Another client on {broker} has our id; give each device its own name."
        if self.limits:
            return f"Lost the broker {broker} ({reason or 'no reason given'}); reconnecting."
        if reason in ("Not authorized", "Bad user name or password"):
            return f"The broker {broker} refused the login; check the user name and password."
        if reason:
            return f"The broker {broker} refused us ({reason}); it must accept MQTT 5."
        return (
            f"The broker {broker} hung up before accepting us; "
            "check whether it needs mqtts:// or a client certificate."
        )


def _properties(packet: int, **values: object) -> Properties:
    properties = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        if value is not None:
            setattr(properties, name, value)
    return properties


def _within_memory(packet: int) -> int:
    """paho holds a packet five times over. One that cannot fit would come again for ever."""
    fitting = max(memory.free_for_us() // 6, 2**21)
    if fitting < min(packet, limits.MAX_MESSAGE_BYTES):
        log.warning("Memory is short: the broker will drop messages over %d MiB.", fitting >> 20)
    return min(packet, fitting)


def explain_error(broker: Broker, error: OSError | ElmcamError) -> str:
    if isinstance(error, ElmcamError):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"The certificate of {broker} is not trusted ({error.verify_message}); "
            "give its authority's CA file, and use the host name that it was made for."
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS with {broker} failed ({error.reason}); check that the port has TLS."
    return (
        f"Cannot reach the broker {broker} ({error.strerror or 'timed out'}); "
        "check that it runs, and its address."
    )
