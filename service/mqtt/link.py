"""One network connection to the broker, from its handshake to its end.

Each link has a paho client of its own, which only the network thread touches. So a packet id
cannot outlive its link, and nothing is sent out of order after a reconnection.
"""

import logging
import select
import socket
import ssl
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from service import limits, memory
from service.mqtt.broker import Broker
from service.mqtt.message import Message
from service.mqtt.outbox import Outbox, Outgoing
from service.mqtt.subscriptions import Subscription, Subscriptions, identifier

log = logging.getLogger(__name__)

KEEPALIVE = 30
NEVER_EXPIRES = 2**32 - 1
MAX_LOST_LINKS = 3
# Seconds in which the broker answers an acknowledgement with more of the backlog, if it has any.
BACKLOG_PAUSE = 1.0
_NO_FILTER = "elmcam"


@dataclass(frozen=True)
class Session:
    """What we tell the broker at each connect."""

    broker: Broker
    client_id: str
    lasting: bool
    will: tuple[str, str] | None
    max_packet: int | None
    window: int


def _within_memory(packet: int) -> int:
    """paho holds a packet five times over. One that cannot fit would come again for ever."""
    fitting = max(memory.free_for_us() // 6, 2**21)
    if fitting < min(packet, limits.MAX_MESSAGE_BYTES):
        log.warning("Memory is short: the broker will drop messages over %d MiB.", fitting >> 20)
    return min(packet, fitting)


def _properties(packet: int, **values: object) -> Properties:
    properties = Properties(packet)  # type: ignore[no-untyped-call]
    for name, value in values.items():
        if value is not None:
            setattr(properties, name, value)
    return properties


class Link:
    def __init__(
        self,
        session: Session,
        subscriptions: Subscriptions,
        outbox: Outbox,
        wake: Callable[[], None],
    ) -> None:
        self.accepted = False
        self.reason: ReasonCode | None = None  # why the broker refused us or hung up
        self.refused_filters: set[str] = set()
        self.confirmed: tuple[Subscription, ...] | None = None
        self._session = session
        self._subscriptions = subscriptions
        self._outbox = outbox
        self._wake = wake
        self._offer: Properties | None = None  # the broker's limits
        self._asked: tuple[Subscription, ...] = ()
        self._subscribing: dict[int | None, str] = {}
        self._sending: dict[int, Outgoing] = {}
        self._acks: deque[int] = deque()
        self._resumed = False
        self._backlog: set[int] = set()  # the part of it that is not yet acknowledged
        self._backlog_until = 0.0
        self._refused_topic: str | None = None
        self._client = client = Client(
            CallbackAPIVersion.VERSION2,
            session.client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            manual_ack=True,
        )
        client.on_connect = self._on_connect
        client.on_disconnect = self._on_disconnect
        client.on_subscribe = self._on_subscribe
        client.on_unsubscribe = self._on_unsubscribe
        client.on_publish = self._on_publish
        client.on_message = self._on_message
        # With this set paho only queues packets, so no reply can precede its bookkeeping.
        client.on_socket_register_write = lambda *_: None

    def open(self) -> None:
        session, broker, client = self._session, self._session.broker, self._client
        if context := broker.tls_context():
            client.tls_set_context(context)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if session.will:
            client.will_set(*session.will, qos=1, retain=True)
        terms = _properties(
            PacketTypes.CONNECT,
            SessionExpiryInterval=NEVER_EXPIRES if session.lasting else None,
            MaximumPacketSize=session.max_packet and _within_memory(session.max_packet),
            ReceiveMaximum=session.window,
        )
        client.connect(
            broker.host, broker.port, KEEPALIVE, clean_start=not session.lasting, properties=terms
        )
        if isinstance(sock := client.socket(), socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @property
    def up(self) -> bool:
        return self._client.socket() is not None

    @property
    def flushed(self) -> bool:
        return not (self._outbox or self._sending or self._acks or self._client.want_write())

    def turn(self, alarm: socket.socket, timeout: float) -> None:
        """Send what is due, wait for the broker or the alarm, and handle what came."""
        client = self._client
        if self.accepted:
            self._subscribe()
            self._send()
            self._acknowledge()
        client.loop_write()
        if (sock := client.socket()) is None:
            return
        buffered = isinstance(sock, ssl.SSLSocket) and sock.pending()
        due = self.accepted and self._outbox and self._has_room()
        poller = select.poll()
        poller.register(alarm, select.POLLIN)
        poller.register(sock, select.POLLIN | (select.POLLOUT if client.want_write() else 0))
        if alarm.fileno() in dict(poller.poll(0 if buffered or due else timeout * 1000)):
            alarm.recv(4096)
        client.loop_read()
        client.loop_misc()
        if self.accepted and not self._subscribing:
            self.confirmed = self._asked

    def end(self, *, politely: bool) -> None:
        """Hang up, and return unconfirmed messages to the outbox. Politely sends no will."""
        if politely and self.up:
            self._acknowledge()
            self._client.disconnect()
            self._client.loop_write()
        if sock := self._client.socket():
            sock.close()
        unconfirmed = [message for message in self._sending.values() if message.qos]
        if unconfirmed and not politely:
            unconfirmed[0].lost_links += 1
            if unconfirmed[0].lost_links >= MAX_LOST_LINKS:
                topic = unconfirmed.pop(0).topic
                log.warning("The broker keeps hanging up on a message to %r; dropped it.", topic)
        self._outbox.put_back(unconfirmed)

    def _acknowledge(self) -> None:
        while self._acks:
            number = self._acks.popleft()
            self._client.ack(number, 1)
            if number in self._backlog:
                self._backlog.remove(number)
                self._backlog_until = time.monotonic() + BACKLOG_PAUSE

    def _in_backlog(self) -> bool:
        """A broker begins with what waits in the session, before it grants our subscriptions."""
        return self._resumed and (
            self.confirmed is None or bool(self._backlog) or time.monotonic() < self._backlog_until
        )

    def _subscribe(self) -> None:
        wanted, asked = self._subscriptions.current, self._asked
        if wanted is asked:
            return
        for gone in {each.filter for each in asked} - {each.filter for each in wanted}:
            self._client.unsubscribe(gone)
            self.refused_filters.discard(gone)
        new = [each for each in wanted if each not in asked]
        identified = getattr(self._offer, "SubscriptionIdentifierAvailable", True)
        for name in dict.fromkeys(each.filter for each in new):
            replay = any(each.retained for each in new if each.filter == name)
            _, mid = self._client.subscribe(
                name,
                options=SubscribeOptions(
                    qos=int(self._session.lasting), retainHandling=0 if replay else 2
                ),
                properties=_properties(
                    PacketTypes.SUBSCRIBE,
                    SubscriptionIdentifier=identifier(name) if identified else None,
                ),
            )
            self._subscribing[mid] = name
        if any(each.retained for each in new):
            # Retained messages follow their grant, so it takes one more answer to have them all.
            self._subscribing[self._client.unsubscribe(_NO_FILTER)[1]] = _NO_FILTER
        self._asked = wanted

    def _has_room(self) -> bool:
        window = min(getattr(self._offer, "ReceiveMaximum", 20), 20)
        return len(self._sending) < window

    def _send(self) -> None:
        while self._has_room() and (message := self._outbox.take()):
            if message.size > getattr(self._offer, "MaximumPacketSize", 2**28):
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
            sent = self._client.publish(
                message.topic, message.payload, message.qos, message.retain, properties
            )
            self._sending[sent.mid] = message

    def _on_connect(self, _c: Client, _u: Any, flags: Any, reason: ReasonCode, offer: Any) -> None:
        if reason.is_failure:
            self.reason = reason
            return
        self.accepted = True
        self._resumed = flags.session_present
        self._offer = offer
        self._outbox.drop_outdated()
        self._subscribe()

    def _on_disconnect(self, _c: Client, _u: Any, flags: Any, reason: ReasonCode, _p: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self.reason = reason

    def _on_subscribe(self, _c: Client, _u: Any, mid: int, reasons: Any, _p: Any) -> None:
        name = self._subscribing.pop(mid)
        if reasons[0].is_failure:
            self.refused_filters.add(name)

    def _on_unsubscribe(self, _c: Client, _u: Any, mid: int, _reasons: Any, _p: Any) -> None:
        self._subscribing.pop(mid, None)

    def _on_publish(self, _c: Client, _u: Any, mid: int, reason: ReasonCode, _p: Any) -> None:
        topic = self._sending.pop(mid).topic
        if reason.is_failure and topic != self._refused_topic:
            self._refused_topic = topic
            log.warning("The broker refused a message to %r (%s); check its ACL.", topic, reason)

    def _on_message(self, _c: Client, _u: Any, received: MQTTMessage) -> None:
        owed = [received.mid] if received.qos else []
        acks, wake = self._acks, self._wake
        if backlog := bool(owed) and self._in_backlog():
            self._backlog.add(received.mid)

        def ack() -> None:
            try:
                acks.append(owed.pop())
            except IndexError:
                return
            wake()

        message = Message(
            topic=received.topic,
            payload=bytes(received.payload),
            retained=bool(received.retain),
            response_topic=getattr(received.properties, "ResponseTopic", None),
            correlation=getattr(received.properties, "CorrelationData", None),
            sender=dict(getattr(received.properties, "UserProperty", ())).get("sender"),
            on_ack=ack,
            number=received.mid if received.qos else 0,
            backlog=backlog,
        )
        identifiers = getattr(received.properties, "SubscriptionIdentifier", ())
        if not self._subscriptions.deliver(message, identifiers) or not self._session.lasting:
            ack()
