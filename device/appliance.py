"""Wires the service together from the settings, runs it, and takes it apart again."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial

from threadpoolctl import threadpool_limits

from device.naming import remembered_name
from device.private_broker import PrivateBroker
from device.settings import Settings
from device.sign_in import base_url, lasting_url
from device.sources.editor import Editor
from device.telemetry.sensors import Sensors
from device.tokens import predict_token, serving_token
from models.features.registry import FEATURES
from service import limits
from service.archive.imports import Imports
from service.changes.changes import Changes
from service.features.cache import FeatureCache
from service.features.extractors import Extractors
from service.health import Health
from service.home_assistant.discovery import Discovery
from service.home_assistant.entities import Entities
from service.http.access import Guard
from service.http.api import Api
from service.http.archive_routes import add_archive_routes
from service.http.change_routes import add_change_routes
from service.http.deepstack_routes import add_deepstack_routes
from service.http.example_routes import add_example_routes
from service.http.history_routes import add_history_routes
from service.http.page_routes import add_page_routes
from service.http.pool_routes import add_pool_routes
from service.http.review_routes import add_review_routes
from service.http.server import HttpServer, listen
from service.http.sessions import Sessions
from service.http.source_routes import add_source_routes
from service.http.system_routes import add_system_routes
from service.http.task_routes import add_task_routes
from service.http.watch_routes import add_watch_routes
from service.jobs import JobQueue
from service.machine import SYSTEM_CLOCK, Clock
from service.metrics import Metrics
from service.monitor import Monitor
from service.mqtt.client.broker import Broker
from service.mqtt.client.device import DeviceClient
from service.mqtt.topics.changes import add_change_commands
from service.mqtt.topics.commands import Commands
from service.mqtt.topics.devices import Devices
from service.mqtt.topics.pools import pool_links
from service.mqtt.topics.tasks import TaskStatuses, add_task_commands
from service.mqtt.topics.telemetry import TelemetryTopic
from service.mqtt.topics.watch_states import WatchStates
from service.mqtt.topics.watches import add_watch_commands
from service.pool.pools import Pools
from service.store.store import Store
from service.tasks.tasks import Tasks
from service.teaching.budget import StorageBudget
from service.teaching.labels import Labels
from service.teaching.review import ReviewQueue
from service.teaching.sensor import SensorFollower
from service.teaching.teacher import SensorTeacher
from service.telemetry import Telemetry
from service.watches.history.budget import Bounds
from service.watches.history.history import History
from service.watches.metrics import WatchMetrics
from service.watches.watches import Watches


class Appliance:
    """It serves from the moment that it is made. `run` runs the periodic jobs until stopped."""

    def __init__(
        self, settings: Settings, *, telemetry: Telemetry | None = None, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.settings = settings
        self.telemetry = telemetry or Sensors()
        self.clock = clock
        self.health = Health()
        # Each is called about once a second.
        self.periodic_jobs: list[Callable[[], object]] = []
        with ExitStack() as parts:
            self._parts = parts
            self.store = parts.enter_context(
                closing(Store(settings.state, quota_mb=settings.quota_mb))
            )
            self.health.storage = self.store.condition
            listener = parts.enter_context(listen(*settings.http_address))
            self.port = listener.getsockname()[1]
            self.token = serving_token(settings)
            self.broker = self._open_broker()
            self.name = remembered_name(settings, self.store)
            self.monitor = parts.enter_context(closing(Monitor(self.telemetry, clock)))
            self.monitor.start()
            self.tasks = self._open_tasks()
            self.metrics = Metrics(self.tasks, self.store)
            self.mqtt = None
            if self.broker:
                self.mqtt = parts.enter_context(closing(DeviceClient(self.broker, self.name)))
            self.watches = self._open_watches()
            self.labels = Labels(self.tasks, self.watches)
            self.changes = Changes(self.store, self.tasks, self.watches, self.review, clock)
            self.periodic_jobs.append(self.changes.expire)
            self._open_pools()
            if self.mqtt:
                self._open_mqtt(self.mqtt)
            self.watches.cameras.start()
            self._open_http(listener)
            self.health.watch("monitor", self.monitor.alive)
            # These close first, so that requests that wait for a refit or a frame are let go.
            parts.callback(self.watches.close)
            parts.callback(self.tasks.close)
            self._parts = parts.pop_all()

    def run(self, stop: threading.Event) -> None:
        while not stop.wait(1):
            self.health.run_periodic_jobs(self.periodic_jobs)

    def close(self) -> None:
        self._parts.close()

    def remarks(self) -> list[str]:
        """What is amiss outside the service, for `systemctl status`."""
        found = [self.health.status().name_clash]
        found += [self.mqtt.persistent.problem if self.mqtt else None, self.monitor.strain()]
        found += [camera.feed.availability.problem for camera in self.watches.cameras]
        return [remark for remark in found if remark]

    def _open_broker(self) -> Broker | None:
        if self.settings.mqtt != "private":
            return self.settings.broker()
        private = PrivateBroker(self.settings.state / "mosquitto", self.settings.mqtt_private_port)
        return self._parts.enter_context(closing(private)).start()

    def _open_tasks(self) -> Tasks:
        settings = self.settings
        threads = settings.threads or min(4, os.cpu_count() or 1)
        threadpool_limits(threads, "blas")
        extractors = Extractors(
            settings.cache,
            weights=settings.weights,
            download=settings.download_weights,
            threads=threads,
        )
        self._parts.callback(extractors.close)
        self.features = FeatureCache(extractors, self.store)
        tasks = Tasks(self.store, self.features, self.clock, self.monitor.strain)

        def start_up() -> None:
            tasks.warm_up()
            # From now on a refit leaves half of the cores for predictions.
            threadpool_limits(max(1, threads // 2), "blas")

        (starting := threading.Thread(target=start_up, name="start-up")).start()
        self._parts.callback(starting.join)
        self._parts.callback(tasks.close)
        if not any(tasks):
            extractors.prefetch(FEATURES["auto"])
        self.periodic_jobs.append(tasks.refit_if_needed)
        return tasks

    def _open_watches(self) -> Watches:
        settings, clock = self.settings, self.clock
        mqtt = self.mqtt.clean if self.mqtt else None
        self.sources = Editor(settings, mqtt, clock)
        cameras = self.sources.cameras
        budget = StorageBudget(
            self.store,
            clock,
            daily_mb=settings.follow_daily_mb,
            per_label=settings.follow_per_label,
        )
        # A thread for each of its lanes. Each waiting job may hold a frame.
        jobs = JobQueue("watches", threads=3, most_jobs=limits.MAX_WAITING_FRAMES)
        teacher = SensorTeacher(self.tasks, budget)
        follow = partial(SensorFollower, mqtt=mqtt, teacher=teacher, clock=clock, jobs=jobs)
        bounds = Bounds(
            settings.history_mb, settings.history_daily_mb, settings.history_daily_writes
        )
        history = History(self.store, clock, jobs, bounds, room=budget.room)
        self.periodic_jobs.append(history.schedule_write)
        watches = Watches(
            self.store, self.tasks, cameras, clock, follow=follow, jobs=jobs, history=history
        )
        self._parts.callback(watches.close)
        self.review = ReviewQueue(self.store, self.tasks, budget, clock, jobs)
        watches.events.subscribe(self.review.note_watch)
        self.periodic_jobs.append(lambda: watches.set_strain(self.monitor.strain()))
        self.health.watch("watches", lambda: cameras.alive() and jobs.alive)
        self.metrics.registry.register(WatchMetrics(watches))
        return watches

    def _open_pools(self) -> None:
        links = self._parts.enter_context(pool_links(self.mqtt)) if self.mqtt else None
        self.pools = Pools(self.name, links, self.tasks, self.store, self.features)
        self._parts.callback(self.pools.close)
        address = self.settings.http_address[0], self.port
        page = lasting_url(address) or base_url(address)
        self.devices = Devices(self.name, page, self.mqtt, self.health, self.pools, self.store)
        self._parts.callback(self.devices.close)
        self.periodic_jobs += [self.pools.poll, self.devices.publish]
        self.health.watch("pools", lambda: self.pools.alive)

    def _open_mqtt(self, client: DeviceClient) -> None:
        settings, clock, tasks, watches = self.settings, self.clock, self.tasks, self.watches
        folder, prefix = settings.state / "deliveries", settings.home_assistant_prefix
        commands = Commands(client, self.metrics, folder, tasks.wait_until_idle, prefix)
        self._parts.callback(commands.close)
        add_task_commands(commands, tasks, self.changes)
        add_change_commands(commands, tasks, self.changes, self.labels)
        add_watch_commands(commands, watches)
        discovery = None
        pictures = settings.home_assistant and settings.home_assistant_pictures
        if settings.home_assistant:
            page = lasting_url((settings.http_address[0], self.port))
            entities = Entities(self.name, client.root, prefix, pictures, page)
            discovery = Discovery(client, entities, tasks, watches, clock)
        states = WatchStates(client, watches, clock, pictures=pictures)
        self._parts.callback(states.close)
        telemetry = TelemetryTopic(client, self.monitor, clock)
        self.periodic_jobs += [
            TaskStatuses(client, tasks).publish,
            states.publish,
            client.expire_name_clash,
        ]
        if discovery:
            discovery.on_birth += [states.repeat, telemetry.publish]
            self.periodic_jobs.append(discovery.publish)
        self.health.mqtt_ready, self.health.name_clash = client.ready, client.name_clash
        client.start()
        self.health.watch("mqtt", commands.alive)

    def _open_http(self, listener: socket.socket) -> None:
        guard = Guard(Sessions(self.token, self.store), self.token, predict_token(self.settings))
        api = Api(self.changes.recording)
        add_task_routes(api, self.tasks)
        add_example_routes(api, self.tasks, self.changes)
        add_source_routes(api, self.sources.cameras, self.sources)
        add_watch_routes(api, self.watches)
        add_history_routes(api, self.watches, self.clock)
        add_review_routes(api, self.review, self.watches)
        add_change_routes(api, self.changes, self.labels)
        add_pool_routes(api, self.pools, self.devices)
        add_deepstack_routes(api, self.tasks)
        imports = Imports(self.tasks, self.watches, self.store.folder, self.clock)
        self._parts.callback(imports.close)
        self.periodic_jobs.append(imports.cancel_stalled)
        add_archive_routes(api, self.store, self.tasks, imports, self.clock)
        add_page_routes(api, guard)
        add_system_routes(api, self.health, self.metrics, self.monitor, self.mqtt)
        server = HttpServer(api, guard, self.metrics, listener)
        self._parts.callback(server.close)
        self.health.watch("http", server.alive)
