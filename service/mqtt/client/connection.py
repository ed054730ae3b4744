"""A connection to the broker that reconnects by itself, and keeps what is still to be sent."""

import logging
import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from paho.mqtt.client import Client, MQTTMessage, MQTTv5, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion

from models.errors import ElmcamError
from service.mqtt.client.attempt import Attempt, Subscription, explain_error
from service.mqtt.client.broker import Broker
from service.mqtt.client.messages import Message, Outbox, Outgoing
from service.names import is_filter, is_topic

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 3.0
FLUSH_SECONDS = 3.0
# Seconds in which the broker answers an acknowledgement with more of the backlog, if it has any.
BACKLOG_PAUSE = 1.0
MOST_FAILED_SENDS = 3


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
        self._subscriptions: tuple[Subscription, ...] = ()
        self._callbacks: list[Callable[[], object]] = []
        self._outbox = Outbox()
        self._attempt: Attempt | None = None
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
        added = Subscription(topic_filter, handler, retained)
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

    def start_and_wait(self, seconds: float) -> None:
        """Until all that is retained has come, or there is a `problem`."""
        self.start()
        deadline = time.monotonic() + seconds
        while not (self.ready or self.problem) and time.monotonic() < deadline:
            time.sleep(0.01)

    def reconnect(self) -> None:
        """Hang up without the will. The broker redelivers what is unacknowledged or retained."""
        with self._lock:
            if (attempt := self._attempt) and attempt.established:
                attempt.hang_up()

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
            attempt = Attempt(self.broker, client, self._persistent)
            client.on_message = partial(self._receive, attempt)
            try:
                attempt.open(self._will, self._max_packet, self._window)
                self._attempt = attempt
                self._serve(attempt)
            except (OSError, ElmcamError) as error:
                self._report(explain_error(self.broker, error))
            except Exception as error:
                self._report(f"MQTT with {self.broker} failed ({error!r}).", trace=True)
            self._end(attempt)
            # A connection that is lost at once, as when two clients share an id, is no success.
            if attempt.dropped or time.monotonic() - began > 2 * LONGEST_PAUSE:
                pause = FIRST_PAUSE
            self._closing.wait(pause)
            pause = min(2 * pause, LONGEST_PAUSE)

    def _serve(self, attempt: Attempt) -> None:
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
                attempt.take_answers()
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
            self._report(attempt.explain_end())

    def _end(self, attempt: Attempt) -> None:
        """Return unconfirmed messages to the outbox. Unless we hung up, the will is sent."""
        with self._lock:
            self._attempt = None
            attempt.take_answers()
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
        attempt.close()

    def _receive(self, attempt: Attempt, _c: Client, _u: Any, received: MQTTMessage) -> None:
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
        for each in [s for s in matching if s.identifier in identifiers] or matching:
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
                attempt.send_subscriptions(self._subscriptions)
                attempt.send_messages(self._outbox)
            if self._closing.is_set() and not (self._outbox or attempt.in_flight):
                attempt.hang_up()
