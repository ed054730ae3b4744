"""All the watches, by name."""

import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress

from pydantic import ValidationError

from service import limits
from service.cameras.alignment import SavedAlignment
from service.cameras.camera import Cameras
from service.errors import RefusedError
from service.events import Events
from service.jobs import JobQueue
from service.machine import Clock
from service.names import checked_name
from service.store import watch_rows
from service.store.store import Store
from service.strain import SLOWDOWN
from service.tasks.events import TaskEvent
from service.tasks.tasks import Tasks
from service.validation import explain
from service.watches.alignments import Alignments
from service.watches.captures import RecentTriggers
from service.watches.definition import Definition
from service.watches.events import WatchChanged, WatchEvent
from service.watches.history.history import History
from service.watches.state_saver import StateSaver
from service.watches.status import SavedState
from service.watches.watch import Follower, Watch

log = logging.getLogger(__name__)


class Watches:
    """`follow` starts teaching from a watch's sensor. A simulation's `jobs` has no threads."""

    def __init__(
        self,
        store: Store,
        tasks: Tasks,
        cameras: Cameras,
        clock: Clock,
        *,
        follow: Callable[[Watch], Follower],
        jobs: JobQueue,
        history: History,
    ) -> None:
        self.cameras = cameras
        self.history = history
        self.events = Events[WatchEvent]()
        self._store, self._tasks, self._follow, self._jobs = store, tasks, follow, jobs
        self._triggers = RecentTriggers()
        self._clock = clock
        self._strain: str | None = None
        self._lock = threading.RLock()
        self._closed = False
        self._watches: dict[str, Watch] = {}
        self._alignments = Alignments(store, clock, jobs, self._note_movement)
        with store.reading() as view:
            for name, definition, saved in watch_rows.read(view):
                try:
                    self._watches[name] = self._make(
                        name,
                        Definition.model_validate_json(definition),
                        SavedState.model_validate_json(saved),
                    )
                except (ValidationError, RefusedError) as error:
                    cause = explain(error) if isinstance(error, ValidationError) else error
                    log.error("Watch %s is left out until it is defined again. %s", name, cause)
        self._saver = StateSaver(self, self._lock, store, clock, jobs)
        self._share_regions()
        for watch in self:
            watch.start(follow)
        tasks.events.subscribe(self._note_task)
        cameras.events.subscribe(self._note_source)
        self.events.subscribe(self._note_watch)

    def __iter__(self) -> Iterator[Watch]:
        return (watch for _, watch in sorted(self._watches.items()))

    def find(self, name: str) -> Watch | None:
        return self._watches.get(name)

    def get(self, name: str) -> Watch:
        if watch := self.find(checked_name(name, "watch")):
            return watch
        raise RefusedError("no_watch", f"There is no watch {name}. Create it with PUT.")

    def put(self, name: str, definition: Definition) -> Watch:
        """Create a watch, or replace its definition."""
        self.cameras.get(definition.source)
        task, follow = self._tasks.find(definition.task), definition.follow
        if follow and not follow.labels and (task is None or task.kind.discrete):
            raise RefusedError(
                "bad_request", "`follow.labels` is needed, unless the task answers with a number."
            )
        return self.restore(name, definition)

    def restore(
        self,
        name: str,
        definition: Definition,
        alignment: SavedAlignment | None = None,
        *,
        saved: SavedState | None = None,
    ) -> Watch:
        """Like `put`, but a watch whose source is missing is kept, offline.

        `alignment` is what a backup knows of the view on which its region was drawn, and `saved`
        what a deleted watch had found out.
        """
        with self._changing():
            old = self.find(checked_name(name, "watch"))
            if old and old.definition == definition:
                return old
            if not old and len(self._watches) >= limits.MAX_WATCHES:
                raise RefusedError(
                    "limit_reached", f"There can be {limits.MAX_WATCHES} watches. Delete one first."
                )
            _check_sensor(name, definition)
            watch = self._make(name, definition, saved or SavedState())
            goes_on = old and old.definition.subject == definition.subject
            with watch.taking_over(old) if old and goes_on else nullcontext():
                asked, found_out = definition.model_dump_json(), watch.saved().model_dump_json()
                with self._store.writing() as transaction:
                    watch_rows.save(transaction, name, asked, found_out)
                self._watches = self._watches | {name: watch}
            if alignment and definition.aligned_regions:
                self._alignments.of(definition.source).adopt(alignment, definition.aligned_regions)
            self._share_regions()
            watch.start(self._follow)
            if old:
                old.close()
            if old and not goes_on:
                self._triggers.drop(name)
        watch.announce()
        return watch

    def set_paused(self, name: str, paused: bool) -> Watch:
        with self._changing():
            definition = self.get(name).definition.model_copy(update={"paused": paused})
            return self.restore(name, definition)

    def rename(self, name: str, new_name: str) -> Watch:
        """Its state, its history and its frames in the review queue go with it."""
        with self._changing():
            old = self.get(name)
            if checked_name(new_name, "watch") == name:
                return old
            if self.find(new_name):
                raise RefusedError("name_taken", f"There is a watch {new_name} already.")
            _check_sensor(new_name, old.definition)
            watch = self._make(new_name, old.definition, SavedState())
            with watch.taking_over(old):
                with self._store.writing() as transaction:
                    # One that was left out at the start may still have the name.
                    watch_rows.delete(transaction, new_name)
                    watch_rows.rename(transaction, name, new_name)
                    self.history.rename(name, new_name, transaction)
                others = {other: kept for other, kept in self._watches.items() if other != name}
                self._watches = others | {new_name: watch}
            watch.start(self._follow)
            old.close()
            self._triggers.rename(name, new_name)
        self.events.publish(WatchChanged(name))
        watch.announce()
        return watch

    def delete(self, name: str) -> None:
        """Its history goes, and its frames leave the review queue. What it has taught stays."""
        with self._changing():
            watch = self.get(name)
            with self._store.writing() as transaction:
                self.history.drop(name, transaction)
                watch_rows.delete(transaction, name)
            self._watches = {other: kept for other, kept in self._watches.items() if other != name}
            watch.close()
            self._triggers.drop(name)
            self._share_regions()
        self.events.publish(WatchChanged(name))

    def accept_view(self, name: str) -> Watch:
        """If its camera's view is lost, all that source's watches start again from the new one."""
        source = self.get(name).definition.source
        self._alignments.accept(source)
        for watch in self:
            if watch.definition.source == source:
                watch.look_again()
        return self.get(name)

    def set_value(self, name: str, text: str) -> Watch:
        """It is on the disk when this returns."""
        with self._changing():
            watch = self.get(name)
            watch.set_value(text, self._clock)
            self._saver.save()
        return watch

    def redefine_all(self, changed: Callable[[Definition], Definition]) -> None:
        with self._changing():
            for watch in self:
                self.restore(watch.name, changed(watch.definition))

    def set_strain(self, strain: str | None) -> None:
        """Say why the board should be spared, if it should. Watches then look less often."""
        if strain != self._strain:
            self._strain = strain
            self.cameras.set_slowdown(SLOWDOWN if strain else 1.0)
            for watch in self:
                watch.announce()

    def close(self) -> None:
        with self._lock:
            if self._closed:
                return
            self._closed = True
        for watch in self:
            watch.close()
        self.cameras.close()
        self._jobs.close()
        self.history.close()
        with suppress(RefusedError):
            self._saver.save(final=True)
            self._alignments.save()

    def _make(self, name: str, definition: Definition, saved: SavedState) -> Watch:
        return Watch(
            name,
            definition,
            saved,
            camera=self.cameras.find(definition.source),
            alignment=self._alignments.of(definition.source),
            tasks=self._tasks,
            triggers=self._triggers,
            history=self.history,
            publish=self.events.publish,
            slowed=lambda: self._strain,
        )

    def _changing(self) -> threading.RLock:
        if self._closed:
            raise RefusedError.stopping()
        return self._lock

    def _share_regions(self) -> None:
        self._alignments.follow([watch.definition for watch in self])
        self._share_places()
        if any(_awaits_view(watch) for watch in self):
            self._jobs.put(self._take_first_views, lane="views", key="all")

    def _take_first_views(self) -> None:
        """The camera may be knocked before a watch's first trigger."""
        for watch in {w.definition.source: w for w in self if _awaits_view(w)}.values():
            with suppress(RefusedError):
                watch.region.find(watch.camera, watch.camera.current_frame())

    def _share_places(self) -> None:
        for camera in self.cameras:
            watches = (watch for watch in self if watch.definition.source == camera.name)
            camera.regions = frozenset(place for watch in watches for place in watch.parts.places())

    def _note_movement(self, source: str) -> None:
        """A watch's lock may be held. Those that are not looking have news too."""

        def announce() -> None:
            for watch in self:
                if watch.definition.source == source:
                    watch.announce()

        self._share_places()
        self._jobs.put(announce, lane="refresh", key=("moved", source))

    def _note_source(self, source: str) -> None:
        """A watch keeps the camera that it was made with, so it starts anew, as at a restart."""
        with self._lock:
            if self._closed:
                return
            renewed = {}
            for old in (watch for watch in self if watch.definition.source == source):
                old.close()
                renewed[old.name] = self._make(old.name, old.definition, old.saved())
            self._watches = self._watches | renewed
            self._share_regions()
            for watch in renewed.values():
                watch.start(self._follow)
        for watch in renewed.values():
            watch.announce()

    def _note_task(self, event: TaskEvent) -> None:
        for watch in self._watches.values():
            if event.task in watch.definition.tasks:
                watch.outdated = True
                self._jobs.put(self._refresh, lane="refresh", key="all")

    def _note_watch(self, event: WatchEvent) -> None:
        if (
            isinstance(event, WatchChanged)
            and event.worth_saving
            and (watch := self.find(event.watch))
        ):
            self._saver.save_soon(watch)

    def _refresh(self) -> None:
        began = time.thread_time()
        for watch in self:
            watch.refresh()
        # While a folder is being taught, this would otherwise take a whole core.
        time.sleep(min(2 * (time.thread_time() - began), 1.0))


def _awaits_view(watch: Watch) -> bool:
    definition, alignment = watch.definition, watch.region.alignment
    idle = not (definition.interval or definition.paused)
    return bool(idle and definition.aligned_regions and alignment and alignment.needs_frame)


def _check_sensor(name: str, definition: Definition) -> None:
    follow = definition.follow
    if follow and re.fullmatch(rf"elmcam/[^/]+/watches/{name}/state", follow.topic):
        raise RefusedError(
            "bad_request", "A watch that followed its own state would learn its own mistakes."
        )
