"""A real Mosquitto on a free port, and a client that stands for everyone else on it."""

import json
import os
import shutil
import socket
import subprocess
import threading
from dataclasses import dataclass

from paho.mqtt import client as paho
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from device.addresses import listens
from service.mqtt.client.broker import Broker
from tests.support.ports import unused_port
from tests.support.waiting import wait_until

PROGRAM = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")


def make_certificate(folder, name, key_type="ec -pkeyopt ec_paramgen_curve:prime256v1"):
    """A self-signed certificate for 127.0.0.1, which is its own authority; and its key."""
    certificate, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = (
        f"openssl req -x509 -newkey {key_type} -nodes -days 2 "
        f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(
        [*command.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True
    )
    return certificate, key


class Mosquitto:
    """A broker that keeps its port and its saved sessions across `stop`, `kill` and `start`.

    `users` maps names to passwords, `acl` is an ACL file's text, and `extra` is more lines of
    configuration. `address` logs in as the first user. As a context manager it starts itself.
    """

    def __init__(self, folder, *, users=None, tls=False, acl=None, extra=""):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.port = unused_port()
        self.url = f"{'mqtts' if tls else 'mqtt'}://127.0.0.1:{self.port}"
        self.users = users or {}
        self.ca_file = None
        self.process = None
        self._peers = []
        lines = [
            f"listener {self.port} 127.0.0.1",
            f"allow_anonymous {'false' if users else 'true'}",
            "user root",
            "persistence true",
            "set_tcp_nodelay true",
            "max_queued_messages 100000",
        ]
        if users:
            passwords = folder / "passwords"
            passwords.write_text("".join(f"{name}:{word}\n" for name, word in users.items()))
            subprocess.run(["mosquitto_passwd", "-U", passwords], check=True, capture_output=True)
            lines.append("password_file passwords")
        if tls:
            self.ca_file, _ = make_certificate(folder, "broker")
            lines += ["certfile broker.crt", "keyfile broker.key"]
        if acl:
            (folder / "acl").write_text(acl)
            lines.append("acl_file acl")
        (folder / "mosquitto.conf").write_text("\n".join([*lines, extra, ""]))
        self.address = self.address_for(next(iter(self.users), None))

    def address_for(self, user):
        password = self.users.get(user)
        return Broker.parse(self.url, username=user, password=password, ca_file=self.ca_file)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [PROGRAM, "-c", "mosquitto.conf"], cwd=self.folder, stdout=log, stderr=log
            )
        wait_until(lambda: self.process.poll() is not None or listens(self.port))
        assert self.process.poll() is None, self.log
        return self

    def stop(self):
        """Stop cleanly, saving sessions and queues."""
        if self.process:
            self.process.terminate()
            self.process.wait(30)

    def kill(self):
        """Crash: the next start knows only what the last clean stop saved."""
        self.process.kill()
        self.process.wait(30)

    def restart(self):
        self.stop()
        self.start()

    def peer(self, *filters, version=5, user=None):
        """A connected `Peer`, subscribed to `filters`, that is closed with the broker."""
        peer = Peer(self.address_for(user) if user else self.address, *filters, version=version)
        self._peers.append(peer)
        return peer

    def close(self):
        for peer in self._peers:
            peer.close()
        if self.process:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()


@dataclass(frozen=True)
class Heard:
    topic: str
    payload: bytes
    retained: bool
    correlation: bytes | None

    @property
    def text(self):
        return self.payload.decode()

    @property
    def json(self):
        return json.loads(self.payload)


class Peer:
    """A plain paho client on MQTT 5 or 3.1.1 (`version=3`). It reconnects and resubscribes."""

    def __init__(self, address, *filters, version=5):
        self._heard = []
        self._filters = []
        self._granted = set()
        self._subscribing = None
        self._connected = threading.Event()
        protocol = paho.MQTTv5 if version == 5 else paho.MQTTv311
        self.client = client = paho.Client(paho.CallbackAPIVersion.VERSION2, protocol=protocol)
        if address.tls:
            client.tls_set_context(address.tls_context())
        if address.username:
            client.username_pw_set(address.username, address.password)
        client.reconnect_delay_set(0.05, 0.2)
        client.on_connect = self._on_connect
        client.on_disconnect = lambda *_: self._connected.clear()
        client.on_subscribe = lambda _client, _data, mid, *_: self._granted.add(mid)
        client.on_message = self._on_message
        client.connect(address.host, address.port)
        client.loop_start()
        wait_until(lambda: self.ready)
        for topic_filter in filters:
            self.subscribe(topic_filter)

    @property
    def ready(self):
        """Connected and subscribed; wait for this after a broker's restart."""
        return self._connected.is_set() and self._subscribing in {None, *self._granted}

    def subscribe(self, topic_filter):
        self._filters.append(topic_filter)
        _, mid = self.client.subscribe(topic_filter, qos=1)
        wait_until(lambda: mid in self._granted)

    def publish(
        self, topic, payload=b"", *, qos=1, retain=False, response_topic=None, correlation=None
    ):
        """Return once the broker has the message. A dict is sent as JSON."""
        properties = Properties(PacketTypes.PUBLISH) if response_topic or correlation else None
        if response_topic:
            properties.ResponseTopic = response_topic
        if correlation:
            properties.CorrelationData = correlation
        if isinstance(payload, dict):
            payload = json.dumps(payload)
        wait_until(self._connected.is_set)
        sent = self.client.publish(topic, payload, qos, retain, properties)
        sent.wait_for_publish(30)
        assert sent.is_published()

    def messages(self, topic_filter="#"):
        """All that was heard on matching topics, oldest first."""
        return [m for m in list(self._heard) if paho.topic_matches_sub(topic_filter, m.topic)]

    def collect(self, topic_filter, count, timeout=30):
        """Wait for at least `count` matching messages, and return them all."""
        wait_until(lambda: len(self.messages(topic_filter)) >= count, timeout)
        return self.messages(topic_filter)

    def wait_for(self, topic_filter, where=lambda message: True, timeout=30):
        """The newest matching message that satisfies `where`, once there is one."""
        found = wait_until(lambda: list(filter(where, self.messages(topic_filter))), timeout)
        return found[-1]

    def clear(self):
        self._heard.clear()

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _on_connect(self, client, _data, _flags, reason, _properties):
        if not reason.is_failure:
            client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self._filters:
                _, self._subscribing = client.subscribe([(each, 1) for each in self._filters])
            self._connected.set()

    def _on_message(self, _client, _data, message):
        correlation = getattr(message.properties, "CorrelationData", None)
        self._heard.append(Heard(message.topic, message.payload, bool(message.retain), correlation))
