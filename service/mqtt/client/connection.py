"""A connection to the broker that reconnects by itself.

paho runs the socket. Each attempt has a paho client of its own, so that a packet id cannot outlive
its network connection, and nothing is sent out of order after a reconnection.
"""

import logging
import socket
import ssl
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from models.errors import ElmcamError
from service import limits, memory
from service.mqtt.client.broker import Broker
from service.mqtt.client.messages import Message, Outbox, Outgoing
from service.names import is_filter, is_topic

log = logging.getLogger(__name__)

KEEPALIVE = 30
FIRST_PAUSE = 0.1
LONGEST_PAUSE = 3.0
FLUSH_SECONDS = 3.0
# Seconds in which the broker answers an acknowledgement with more of the backlog, if it has any.
BACKLOG_PAUSE = 1.0
MOST_IN_FLIGHT = 20
MOST_FAILED_SENDS = 3
NEVER_EXPIRES = 2**32 - 1
_UNUSED_FILTER = "elmcam"


@dataclass(frozen=True, eq=False)
class _Subscription:
    filter: str
    handler: Callable[[Message], object]
    retained: bool


@dataclass(eq=False)
class _Attempt:
    """What holds for one network connection, from its handshake to its end."""

    client: Client
    limits: Properties | None = None  # the broker's, once it has accepted us
    resumed: bool = False
    reason: str = ""  # why the broker refused us or hung up
    sending: bool = False
    established: bool = False
    dropped: bool = False
    subscribed: tuple[_Subscription, ...] = ()
    refused_filters: set[str] = field(default_factory=set)
    refused_topic: str | None = None
    # By packet id, what awaits the broker's answer.
    filters: dict[int | None, str] = field(default_factory=dict)
    in_flight: dict[int, Outgoing] = field(default_factory=dict)
    # paho reports answers while it holds a lock of its own, so they wait here for ours.
    answers: deque[tuple[int, ReasonCode]] = field(default_factory=deque)
    backlog: set[int] = field(default_factory=set)  # the part that is not yet acknowledged
    backlog_until: float = 0.0


class Connection:
    """MQTT 5 to one broker, with a network thread of its own. Every method is thread-safe.

    A persistent connection has a session that the broker keeps while we are away. It subscribes at
    QoS 1, and its handlers must call `Message.ack`. The broker is asked to send at most `window`
    messages ahead, but Mosquitto 2.0.11 sends that many per acknowledgement: it bounds no memory.
    A clean one subscribes at QoS 0 and hears only what is said while it is connected.

    Handlers and callbacks run on the network thread, so they must hand slow work to another.
    """

    def __init__(
        self,
        broker: Broker,
        client_id: str,
        *,
        persistent: bool = False,
        will: tuple[str, str] | None = None,
        max_packet: int | None = None,
        window: int = 20,
    ) -> None:
        self.broker = broker
        self.problem: str | None = None
        self.connects = 0
        self._client_id, self._persistent, self._will = client_id, persistent, will
        self._max_packet, self._window = max_packet, window
        self._subscriptions: tuple[_Subscription, ...] = ()
        self._callbacks: list[Callable[[], object]] = []
        self._outbox = Outbox()
        self._attempt: _Attempt | None = None
        # No handler or callback runs under it.
        self._lock = threading.RLock()
        self._closing = threading.Event()
        self._flush_until = 0.0
        self._thread = threading.Thread(target=self._run, name=f"mqtt-{client_id}", daemon=True)

    @property
    def connected(self) -> bool:
        return bool((attempt := self._attempt) and attempt.established)

    @property
    def ready(self) -> bool:
        """Whether we are connected, and the broker has granted every subscription so far."""
        with self._lock:
            now = self._attempt
            return bool(now and now.established and not (now.filters or now.refused_filters))

    @property
    def alive(self) -> bool:
        """Whether the network thread runs, as it does while the broker is away."""
        return self._thread.is_alive()

    def subscribe(
        self, topic_filter: str, handler: Callable[[Message], object], *, retained: bool = False
    ) -> Callable[[], None]:
        """Pass matching messages to `handler`, until the returned function is called.

        A message that no handler takes without raising is acknowledged and gone. So on a persistent
        connection subscribe before `start`, and do not unsubscribe in order to stop.
        """
        if not is_filter(topic_filter):
            raise ElmcamError(
                f"{topic_filter!r} is not an MQTT topic; + must fill a level, and # the last one."
            )
        added = _Subscription(topic_filter, handler, retained)
        with self._lock:
            self._subscriptions += (added,)
            self._send()

        def unsubscribe() -> None:
            with self._lock:
                self._subscriptions = tuple(s for s in self._subscriptions if s is not added)
                self._send()

        return unsubscribe

    def on_connect(self, callback: Callable[[], object]) -> None:
        """Call this after every later connect, once subscribed and told what is retained."""
        self._callbacks.append(callback)

    def publish(
        self,
        topic: str,
        payload: bytes | str,
        *,
        retain: bool = False,
        qos: int = 1,
        correlation: bytes | None = None,
        sender: str | None = None,
    ) -> None:
        """Queue a message. It never blocks or raises; at QoS 0 it waits for no absent broker."""
        if not is_topic(topic):
            log.warning("Cannot publish to %.200r, which is not a valid topic.", topic)
        elif not self._closing.is_set() and (qos or retain or self.connected):
            if isinstance(payload, str):
                payload = payload.encode(errors="replace")
            with self._lock:
                self._outbox.put(Outgoing(topic, payload, retain, min(qos, 1), correlation, sender))
                self._send()

    def start(self) -> None:
        """Begin connecting in the background, for as long as it takes."""
        with self._lock:
            if self._thread.ident is None and not self._closing.is_set():
                self._thread.start()

    def reconnect(self) -> None:
        """Hang up without the will. The broker redelivers what is unacknowledged or retained."""
        with self._lock:
            if (attempt := self._attempt) and attempt.established:
                attempt.dropped = True
                attempt.client.disconnect()

    def close(self) -> None:
        """Send what is queued and then the will's payload, and hang up, within a few seconds."""
        with self._lock:
            if not self._closing.is_set():
                if self._will:
                    self.publish(*self._will, retain=True)
                self._flush_until = time.monotonic() + FLUSH_SECONDS
                self._closing.set()
                self._send()
        if self.alive and self._thread is not threading.current_thread():
            self._thread.join(FLUSH_SECONDS + 1)

    # The network thread

    def _run(self) -> None:
        pause = FIRST_PAUSE
        while not self._closing.is_set():
            began = time.monotonic()
            client = Client(
                CallbackAPIVersion.VERSION2, self._client_id, protocol=MQTTv5, manual_ack=True
            )
            attempt = _Attempt(client)
            try:
                self._open(attempt)
                self._serve(attempt)
            except (OSError, ElmcamError) as error:
                self._report(_explain_error(self.broker, error))
            except Exception as error:
                self._report(f"MQTT with {self.broker} failed ({error!r}).", trace=True)
            self._end(attempt)
            # A connection that is lost at once, as when two clients share an id, is no success.
            if attempt.dropped or time.monotonic() - began > 2 * LONGEST_PAUSE:
                pause = FIRST_PAUSE
            self._closing.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _open(self, attempt: _Attempt) -> None:
        broker, client = self.broker, attempt.client

        def on_connect(_c: Client, _u: Any, flags: Any, reason: ReasonCode, offer: Any) -> None:
            if reason.is_failure:
                attempt.reason = str(reason)
            else:
                attempt.limits, attempt.resumed = offer, flags.session_present

        def on_disconnect(_c: Client, _u: Any, flags: Any, reason: ReasonCode, _p: Any) -> None:
            if flags.is_disconnect_packet_from_server:
                attempt.reason = str(reason)

        def on_answer(_c: Client, _u: Any, packet_id: int, reason: Any, _p: Any) -> None:
            attempt.answers.append((packet_id, reason[0] if isinstance(reason, list) else reason))

        client.on_connect, client.on_disconnect = on_connect, on_disconnect
        client.on_subscribe = client.on_unsubscribe = client.on_publish = on_answer
        client.on_message = lambda _c, _u, received: self._receive(attempt, received)
        # With this set, other threads only queue packets, and this one writes them.
        client.on_socket_register_write = lambda *_: None
        if context := broker.tls_context():
            client.tls_set_context(context)
        if broker.username:
            client.username_pw_set(broker.username, broker.password)
        if self._will:
            client.will_set(*self._will, qos=1, retain=True)
        terms = _properties(
            PacketTypes.CONNECT,
            SessionExpiryInterval=NEVER_EXPIRES if self._persistent else None,
            MaximumPacketSize=self._max_packet and _within_memory(self._max_packet),
            ReceiveMaximum=self._window,
        )
        client.connect(
            broker.host, broker.port, KEEPALIVE, clean_start=not self._persistent, properties=terms
        )
        if isinstance(sock := client.socket(), socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._attempt = attempt

    def _serve(self, attempt: _Attempt) -> None:
        self._send()
        while not attempt.client.loop(timeout=1) and (sock := attempt.client.socket()):
            if isinstance(sock, socket.socket) and hasattr(socket, "TCP_QUICKACK"):
                # A broker without `set_tcp_nodelay` holds its next message back for this.
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
            if self._closing.is_set() and time.monotonic() > self._flush_until:
                return
            with self._lock:
                if attempt.limits and not attempt.sending:
                    attempt.sending = True
                    self._outbox.drop_outdated()
                self._take_answers(attempt)
                self._send()
                if not attempt.sending or attempt.filters:
                    continue
                refused = ", ".join(sorted(attempt.refused_filters))
            problem = f"The broker {self.broker} refuses to let us read {refused}; check its ACL."
            self._report(problem if refused else None)
            if not attempt.established:
                self.connects += 1
                attempt.established = True
                log.info("Connected to %s as %s.", self.broker, self._client_id)
                for callback in list(self._callbacks):
                    try:
                        callback()
                    except Exception:
                        log.exception("A callback failed after connecting to %s.", self.broker)
        if not attempt.dropped:
            self._report(_explain_end(self.broker, attempt))

    def _end(self, attempt: _Attempt) -> None:
        """Return unconfirmed messages to the outbox. Unless we hung up, the will is sent."""
        with self._lock:
            self._attempt = None
            self._take_answers(attempt)
            # What was said on the will's topic held only for that connection.
            void = self._will and self._will[0]
            unconfirmed = [m for m in attempt.in_flight.values() if m.qos and m.topic != void]
            if unconfirmed and not attempt.dropped:
                unconfirmed[0].failed_sends += 1
                if unconfirmed[0].failed_sends >= MOST_FAILED_SENDS:
                    topic = unconfirmed.pop(0).topic
                    log.warning(
                        "The broker keeps hanging up on a message to %r; dropped it.", topic
                    )
            self._outbox.put_back(unconfirmed)
        client = attempt.client
        if sock := client.socket():
            sock.close()
        # They refer back to the client, which closes its other sockets only when it is freed.
        client.on_connect = client.on_disconnect = client.on_message = None
        client.on_subscribe = client.on_unsubscribe = client.on_publish = None

    def _take_answers(self, attempt: _Attempt) -> None:
        while attempt.answers:
            packet_id, reason = attempt.answers.popleft()
            if (name := attempt.filters.pop(packet_id, None)) and reason.is_failure:
                attempt.refused_filters.add(name)
            message = attempt.in_flight.pop(packet_id, None)
            if message and reason.is_failure and message.topic != attempt.refused_topic:
                attempt.refused_topic = topic = message.topic
                log.warning(
                    "The broker refused a message to %r (%s); check its ACL.", topic, reason
                )

    def _receive(self, attempt: _Attempt, received: MQTTMessage) -> None:
        packet_id = received.mid if received.qos else 0
        # A broker begins with what waits in the session, before it grants our subscriptions.
        backlog = bool(packet_id and attempt.resumed) and (
            not attempt.established
            or bool(attempt.backlog)
            or time.monotonic() < attempt.backlog_until
        )
        if backlog:
            attempt.backlog.add(packet_id)
        owed = bool(packet_id)

        def ack() -> None:
            nonlocal owed
            with self._lock:
                if owed and attempt is self._attempt:
                    if backlog:
                        attempt.backlog_until = time.monotonic() + BACKLOG_PAUSE
                        attempt.backlog.discard(packet_id)
                    attempt.client.ack(packet_id, 1)
                owed = False

        properties = received.properties
        message = Message(
            topic=received.topic,
            payload=bytes(received.payload),
            retained=bool(received.retain),
            response_topic=getattr(properties, "ResponseTopic", None),
            correlation=getattr(properties, "CorrelationData", None),
            sender=dict(getattr(properties, "UserProperty", ())).get("sender"),
            ack=ack,
            packet_id=packet_id,
            backlog=backlog,
        )
        matching = [s for s in self._subscriptions if topic_matches_sub(s.filter, message.topic)]
        # Where filters overlap the broker sends a copy for each, and says whose copy it is.
        identifiers = getattr(properties, "SubscriptionIdentifier", ())
        taken = False
        for each in [s for s in matching if _identifier(s.filter) in identifiers] or matching:
            if each.retained or not message.retained:
                try:
                    each.handler(message)
                    taken = True
                except Exception:
                    log.exception("The handler of %r failed.", message.topic)
        if not (taken and self._persistent):
            ack()

    def _report(self, problem: str | None, *, trace: bool = False) -> None:
        if problem and problem != self.problem:
            log.warning("%s", problem, exc_info=trace)
        self.problem = problem

    # Any thread

    def _send(self) -> None:
        """Hand paho what is due: subscriptions, messages, and at the close a disconnection."""
        with self._lock:
            attempt = self._attempt
            if not attempt or attempt.dropped:
                return
            if attempt.sending:
                self._send_subscriptions(attempt)
                self._send_messages(attempt)
            if self._closing.is_set() and not (self._outbox or attempt.in_flight):
                attempt.dropped = True
                attempt.client.disconnect()

    def _send_subscriptions(self, attempt: _Attempt) -> None:
        wanted, asked, client = self._subscriptions, attempt.subscribed, attempt.client
        if wanted is asked:
            return
        for gone in {each.filter for each in asked} - {each.filter for each in wanted}:
            client.unsubscribe(gone)
            attempt.refused_filters.discard(gone)
        new = [each for each in wanted if each not in asked]
        identified = getattr(attempt.limits, "SubscriptionIdentifierAvailable", True)
        for name in dict.fromkeys(each.filter for each in new):
            replay = any(each.retained for each in new if each.filter == name)
            options = SubscribeOptions(int(self._persistent), retainHandling=0 if replay else 2)
            identifier = _identifier(name) if identified else None
            properties = _properties(PacketTypes.SUBSCRIBE, SubscriptionIdentifier=identifier)
            attempt.filters[client.subscribe(name, 0, options, properties)[1]] = name
        if any(each.retained for each in new):
            # Retained messages follow their grant, so it takes one more answer to have them all.
            attempt.filters[client.unsubscribe(_UNUSED_FILTER)[1]] = ""
        attempt.subscribed = wanted

    def _send_messages(self, attempt: _Attempt) -> None:
        most = min(getattr(attempt.limits, "ReceiveMaximum", MOST_IN_FLIGHT), MOST_IN_FLIGHT)
        while len(attempt.in_flight) < most and (message := self._outbox.take()):
            if message.size > getattr(attempt.limits, "MaximumPacketSize", 2**28):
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
            sent = attempt.client.publish(
                message.topic, message.payload, message.qos, message.retain, properties
            )
            attempt.in_flight[sent.mid] = message


def _identifier(topic_filter: str) -> int:
    """A filter's subscription identifier: the same in every run, as a session outlives one."""
    return zlib.crc32(topic_filter.encode()) % (2**28 - 1) + 1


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


def _explain_error(broker: Broker, error: OSError | ElmcamError) -> str:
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


def _explain_end(broker: Broker, attempt: _Attempt) -> str:
    reason = attempt.reason
    if reason == "Session taken over":
        return f"Another client on {broker} has our id; give each device its own name."
    if attempt.limits:
        return f"Lost the broker {broker} ({reason or 'no reason given'}); reconnecting."
    if reason in ("Not authorized", "Bad user name or password"):
        return f"The broker {broker} refused the login; check the user name and password."
    if reason:
        return f"The broker {broker} refused us ({reason}); it must accept MQTT 5."
    return (
        f"The broker {broker} hung up before accepting us; "
        "check whether it needs mqtts:// or a client certificate."
    )
