"""A connection to the broker that mends itself."""

import contextlib
import logging
import socket
import ssl
import threading
import time
from collections.abc import Callable

from models.errors import ElmcamError
from service.mqtt.broker import Broker
from service.mqtt.link import Link, Session
from service.mqtt.message import Message, is_filter, is_topic
from service.mqtt.outbox import Outbox, Outgoing
from service.mqtt.subscriptions import Handler, Subscription, Subscriptions

__all__ = ["Connection", "Message"]

log = logging.getLogger(__name__)

FIRST_PAUSE = 0.1
LONGEST_PAUSE = 3.0
FLUSH_SECONDS = 3.0


class Connection:
    """MQTT 5 to one broker, with a network thread of its own. Every method is thread-safe.

    A lasting connection has a session that the broker keeps while we are away. It subscribes at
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
        lasting: bool,
        will: tuple[str, str] | None = None,
        max_packet: int | None = None,
        window: int = 20,
    ) -> None:
        self.broker = broker
        self.problem: str | None = None
        self.connects = 0
        self._session = Session(broker, client_id, lasting, will, max_packet, window)
        self._subscriptions = Subscriptions()
        self._outbox = Outbox()
        self._callbacks: list[Callable[[], object]] = []
        self._link: Link | None = None
        self._unwanted: Link | None = None
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._flush_until = 0.0
        self._bell, self._alarm = socket.socketpair()
        self._bell.setblocking(False)
        self._thread = threading.Thread(target=self._run, name=f"mqtt-{client_id}", daemon=True)

    @property
    def connected(self) -> bool:
        return self._link is not None

    @property
    def ready(self) -> bool:
        """Whether we are connected, and the broker has granted every subscription so far."""
        link = self._link
        return bool(
            link and link.confirmed is self._subscriptions.current and not link.refused_filters
        )

    @property
    def alive(self) -> bool:
        """Whether the network thread runs, as it does while the broker is away."""
        return self._thread.is_alive()

    def subscribe(
        self, topic_filter: str, handler: Handler, *, retained: bool = False
    ) -> Callable[[], None]:
        """Pass matching messages to `handler`, until the returned function is called.

        A message that no handler takes without raising is acknowledged and gone. So on a lasting
        connection subscribe before `start`, and do not unsubscribe in order to stop.
        """
        if not is_filter(topic_filter):
            raise ElmcamError(
                f"{topic_filter!r} is not an MQTT topic; + must fill a level, and # the last one."
            )
        subscription = Subscription(topic_filter, handler, retained)
        self._subscriptions.add(subscription)
        self._wake()

        def unsubscribe() -> None:
            self._subscriptions.remove(subscription)
            self._wake()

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
        elif not self._closing.is_set() and (qos or retain or self._link):
            if isinstance(payload, str):
                payload = payload.encode(errors="replace")
            self._outbox.put(Outgoing(topic, payload, retain, min(qos, 1), correlation, sender))
            self._wake()

    def start(self) -> None:
        """Begin connecting in the background, for as long as it takes."""
        with self._lock:
            if self._thread.ident is None and not self._closing.is_set():
                self._thread.start()

    def reconnect(self) -> None:
        """Drop the link, without the will, so that the broker redelivers what is unacknowledged."""
        self._unwanted = self._link
        self._wake()

    def close(self) -> None:
        """Send what is queued and then the will's payload, and hang up, within a few seconds."""
        with self._lock:
            if not self._closing.is_set():
                if will := self._session.will:
                    self.publish(*will, retain=True)
                self._flush_until = time.monotonic() + FLUSH_SECONDS
                self._closing.set()
        self._wake()
        if self._thread.ident is None:
            self._bell.close()
            self._alarm.close()
        elif self._thread is not threading.current_thread():
            self._thread.join(FLUSH_SECONDS + 1)

    def _wake(self) -> None:
        # A full bell is ringing already, and a closed one has nobody to wake.
        with contextlib.suppress(OSError):
            self._bell.send(b"!")

    def _run(self) -> None:
        pause = FIRST_PAUSE
        with self._bell, self._alarm:
            while not self._closing.is_set():
                began = time.monotonic()
                link = Link(self._session, self._subscriptions, self._outbox, self._wake)
                try:
                    link.open()
                    self._serve(link)
                except (OSError, ElmcamError) as error:
                    self._report(self._explain_error(error))
                except Exception as error:
                    self._report(f"MQTT with {self.broker} failed ({error!r}).", trace=True)
                self._link = None
                # If the will's payload did not get out, let the broker send the will itself.
                finished = self._closing.is_set() and link.flushed
                link.end(politely=finished or link is self._unwanted)
                # A link that is dropped at once, as when two clients share an id, is no success.
                if link is self._unwanted or time.monotonic() - began > 2 * LONGEST_PAUSE:
                    pause = FIRST_PAUSE
                self._closing.wait(pause)
                pause = min(2 * pause, LONGEST_PAUSE)

    def _serve(self, link: Link) -> None:
        while link.up:
            closing = self._closing.is_set()
            if link is self._unwanted and not closing:
                return
            if closing and (link.flushed or time.monotonic() > self._flush_until):
                return
            link.turn(self._alarm, timeout=0.1 if closing else 5)
            if link.confirmed is None or not link.up:
                continue
            refused = ", ".join(sorted(link.refused_filters))
            self._report(
                f"The broker {self.broker} refuses to let us read {refused}; check its ACL."
                if refused
                else None
            )
            if self._link is not link:
                self.connects += 1
                self._link = link
                log.info("Connected to %s as %s.", self.broker, self._session.client_id)
                self._greet()
        self._report(self._explain_end(link))

    def _greet(self) -> None:
        for callback in list(self._callbacks):
            try:
                callback()
            except Exception:
                log.exception("A callback failed after connecting to %s.", self.broker)

    def _report(self, problem: str | None, *, trace: bool = False) -> None:
        if problem and problem != self.problem:
            log.warning("%s", problem, exc_info=trace)
        self.problem = problem

    def _explain_error(self, error: OSError | ElmcamError) -> str:
        if isinstance(error, ElmcamError):
            return str(error)
        if isinstance(error, ssl.SSLCertVerificationError):
            return (
                f"The certificate of {self.broker} is not trusted ({error.verify_message}); "
                "give its authority's CA file, and use the host name that it was made for."
            )
        if isinstance(error, ssl.SSLError):
            return f"TLS with {self.broker} failed ({error.reason}); check that the port has TLS."
        return (
            f"Cannot reach the broker {self.broker} ({error.strerror or 'timed out'}); "
            "check that it runs, and its address."
        )

    def _explain_end(self, link: Link) -> str:
        reason = str(link.reason or "")
        if link.accepted:
            if reason == "Session taken over":
                return f"Another client on {self.broker} has our id; give each device its own name."
            return f"Lost the broker {self.broker} ({reason or 'no reason given'}); reconnecting."
        if reason in ("Not authorized", "Bad user name or password"):
            return f"The broker {self.broker} refused the login; check the user name and password."
        if reason:
            return f"The broker {self.broker} refused us ({reason}); it must accept MQTT 5."
        return (
            f"The broker {self.broker} hung up before accepting us; "
            "check whether it needs mqtts:// or a client certificate."
        )
