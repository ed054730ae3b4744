"""Wires the service together from the settings, runs it, and takes it apart again."""

import os
import re
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing

from threadpoolctl import threadpool_limits

from device.private_broker import PrivateBroker
from device.settings import Settings
from device.telemetry.sensors import Sensors
from device.tokens import predict_token, serving_token
from models.features.registry import FEATURES
from service.features.bank import FeatureBank
from service.features.cache import FeatureCache
from service.health import Health
from service.http.access import Guard
from service.http.api import Api
from service.http.app import create_app
from service.http.deepstack_routes import add_deepstack_routes
from service.http.example_routes import add_example_routes
from service.http.page_routes import add_page_routes
from service.http.server import HttpServer, listen
from service.http.system_routes import add_system_routes
from service.http.task_routes import add_task_routes
from service.machine import SYSTEM_CLOCK, Clock
from service.metrics import Metrics
from service.monitor import BoardReading, Monitor
from service.mqtt.broker import Broker
from service.mqtt.bus import Bus
from service.mqtt.statuses import Statuses
from service.mqtt.task_topics import add_task_topics
from service.mqtt.telemetry_topic import TelemetryTopic
from service.store.store import Store
from service.tasks.resources import Resources
from service.tasks.tasks import Tasks
from service.telemetry import Telemetry


class Appliance:
    """It serves from the moment that it is made. `run` does the chores until it is told to stop."""

    def __init__(
        self, settings: Settings, *, telemetry: Telemetry | None = None, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.settings = settings
        self.telemetry = telemetry or Sensors()
        self.clock = clock
        self.health = Health()
        # Each is called about once a second.
        self.chores: list[Callable[[], object]] = []
        with ExitStack() as parts:
            self._parts = parts
            self.store = parts.enter_context(
                closing(Store(settings.state, quota_mb=settings.quota_mb))
            )
            listener = parts.enter_context(listen(*settings.http_address))
            self.port = listener.getsockname()[1]
            self.name = self._remembered_name()
            self.token = serving_token(settings)
            self.broker = self._open_broker()
            self.tasks = self._open_tasks()
            self.metrics = Metrics(self.tasks)
            self.monitor = parts.enter_context(closing(Monitor(self.telemetry, clock)))
            self.monitor.listeners.append(self._spare_board)
            self.bus = self._open_bus(self.broker) if self.broker else None
            self._open_http(listener)
            if self.bus:
                self.bus.start()
                self.health.watch("mqtt", self.bus.alive)
            self.monitor.start()
            self.health.watch("monitor", self.monitor.alive)
            # This closes first, so that requests that wait for a refit are let go.
            parts.callback(self.tasks.close)
            self._parts = parts.pop_all()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(1):
            for chore in self.chores:
                chore()

    def close(self) -> None:
        self._parts.close()

    def remarks(self) -> list[str]:
        """What is amiss outside the service, for `systemctl status`."""
        found = [self.bus and self.bus.lasting.problem, self.tasks.resources.strain]
        return [remark for remark in found if remark]

    def _spare_board(self, reading: BoardReading) -> None:
        self.tasks.resources.strain = reading.strain

    def _remembered_name(self) -> str:
        """Topics and Home Assistant's entities hang on it, so it outlasts a new host name."""
        with self.store.reading() as view:
            kept = view.remembered("name")
        host = re.sub(r"[^a-z0-9_-]+", "-", socket.gethostname().partition(".")[0].lower())
        name = self.settings.name or kept or host.strip("-_")[:64] or "elmcam"
        if name != kept:
            with self.store.writing() as transaction:
                transaction.remember("name", name)
        return name

    def _open_broker(self) -> Broker | None:
        if self.settings.mqtt != "private":
            return self.settings.broker()
        private = PrivateBroker(self.settings.state / "mosquitto", self.settings.mqtt_private_port)
        return self._parts.enter_context(closing(private)).start()

    def _open_tasks(self) -> Tasks:
        settings = self.settings
        threads = settings.threads or min(4, os.cpu_count() or 1)
        # Half, so that a refit leaves cores for predictions.
        threadpool_limits(max(1, threads // 2), "blas")
        bank = FeatureBank(
            settings.cache,
            weights=settings.weights,
            download=settings.download_weights,
            threads=threads,
        )
        self._parts.callback(bank.close)
        tasks = Tasks(Resources(self.store, FeatureCache(bank, self.store), self.clock))
        self._parts.callback(tasks.close)
        if not any(tasks):
            bank.prefetch(FEATURES["auto"])
        self.chores.append(tasks.tend)
        return tasks

    def _open_bus(self, broker: Broker) -> Bus:
        bus = self._parts.enter_context(closing(Bus(broker, self.name, self.metrics)))
        add_task_topics(bus, self.tasks)
        self.chores.append(Statuses(bus, self.tasks).publish)
        TelemetryTopic(bus, self.monitor, self.clock)
        self.health.mqtt_ready = bus.ready
        return bus

    def _open_http(self, listener: socket.socket) -> None:
        guard = Guard(self.token, predict_token(self.settings))
        api = Api()
        add_task_routes(api, self.tasks)
        add_example_routes(api, self.tasks)
        add_deepstack_routes(api, self.tasks)
        add_page_routes(api, guard)
        add_system_routes(api, self.health, self.metrics, self.monitor)
        server = HttpServer(create_app(api, guard, self.metrics), listener)
        self._parts.callback(server.close)
        self.health.watch("http", server.alive)
