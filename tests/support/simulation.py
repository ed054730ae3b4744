"""Real watches, tasks and store, with no threads of the watches' own, on a clock that is told."""

import json
from contextlib import ExitStack, closing
from functools import partial

from platformdirs import user_cache_path

from models.recipe import Recipe
from service.cameras.camera import Camera, Cameras
from service.crop import Crop
from service.features.cache import FeatureCache
from service.features.extractors import Extractors
from service.jobs import JobQueue
from service.messages import Lesson
from service.mqtt.client.messages import Message
from service.store.store import Store
from service.tasks.tasks import Tasks
from service.teaching.budget import StorageBudget
from service.teaching.review import ReviewQueue
from service.teaching.sensor import SensorFollower
from service.teaching.teacher import SensorTeacher
from service.watches.definition import Definition
from service.watches.history.budget import Bounds
from service.watches.history.history import History
from service.watches.watches import Watches
from tests.support.clock import FakeClock
from tests.support.service import SMALL
from tests.support.sources import FakeSource
from tests.support.waiting import wait_until

TASK = "shapes"
NO_HISTORY = Bounds(0, 50, 1000)


class Wire:
    """Stands for the broker's connection, and delivers at once."""

    def __init__(self):
        self.problem = None
        self.handlers = []
        self.connects = 1

    def subscribe(self, topic, handler):
        self.handlers.append((topic, handler))
        return lambda: self.handlers.remove((topic, handler))

    def reconnect(self):
        self.problem = None
        self.connects += 1

    def say(self, topic, payload):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        for wanted, handler in self.handlers:
            if wanted == topic:
                handler(Message(topic, text.encode()))


class Simulation:
    """One source, `cam`, and one task, `TASK`. Keywords are those of the `StorageBudget`."""

    def __init__(self, folder, *, history=NO_HISTORY, quota_mb=None, **budget_options):
        self.bounds = history
        self.folder = folder
        self.clock = FakeClock()
        self.source = FakeSource(clock=self.clock)
        self.budget_options = {"daily_mb": 20, "per_label": 200} | budget_options
        self.quota_mb = quota_mb
        self._open()

    @property
    def task(self):
        return self.tasks.get(TASK)

    def create(self, lessons=(), recipe=SMALL):
        self.tasks.create(TASK, Recipe(**recipe))
        for example_id, label, picture in lessons:
            self.teach(picture, label, example_id)
        if lessons:
            self.tasks.retrain(TASK).result()

    def teach(self, picture, label, example_id=None):
        lesson = Lesson(crop=Crop(picture), label=label, origin="http", id=example_id)
        return self.tasks.teach(TASK, lesson)

    def rest(self):
        """Wait for the refits, which run in real time."""
        wait_until(lambda: not any(task.refitting for task in self.tasks), 300)

    def watch(self, name="door", **fields):
        fields = {"task": TASK, "source": "cam", "interval": 1} | fields
        return self.watches.put(name, Definition(**fields))

    def show(self, picture, seconds=1, *, step=1):
        """Let time pass, with this picture, or a function of the step's number, in view."""
        for number in range(round(seconds / step)):
            self.source.picture = picture(number) if callable(picture) else picture
            self.clock.advance(step)
            self.step()

    def step(self):
        self.watches.cameras.step()
        self.history.schedule_write()
        self.jobs.drain()

    def files(self):
        """Changes with any write to the database."""
        paths = sorted(self.folder.glob("*.db*"))
        return [(p.stat().st_size, p.stat().st_mtime_ns) for p in paths if "shm" not in p.name]

    def restart(self):
        self.close()
        self._open()
        self.rest()

    def close(self):
        self._parts.close()

    def _open(self):
        self._parts = ExitStack()

        def kept(part):
            return self._parts.enter_context(closing(part))

        self.store = kept(Store(self.folder, quota_mb=self.quota_mb))
        self.extractors = kept(Extractors(user_cache_path("elmcam"), download=False, threads=1))
        features = FeatureCache(self.extractors, self.store)
        self.tasks = kept(Tasks(self.store, features, self.clock, lambda: None))
        self.wire = Wire()
        cameras = Cameras([Camera("cam", "fake", self.source, self.clock)])
        budget = StorageBudget(self.store, self.clock, **self.budget_options)
        self.jobs = jobs = JobQueue("watches", threads=0)
        teacher = SensorTeacher(self.tasks, budget)
        follow = partial(
            SensorFollower, mqtt=self.wire, teacher=teacher, clock=self.clock, jobs=jobs
        )
        self.history = History(self.store, self.clock, jobs, self.bounds, room=budget.room)
        self.watches = kept(
            Watches(
                self.store,
                self.tasks,
                cameras,
                self.clock,
                follow=follow,
                jobs=jobs,
                history=self.history,
            )
        )
        self.review = ReviewQueue(self.store, self.tasks, budget, self.clock, jobs)
        self.watches.events.subscribe(self.review.note_watch)
