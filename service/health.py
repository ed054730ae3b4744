"""Whether the service can do its work. Ill health is what a restart may cure.

So a missing broker or camera is not ill health, nor is a full or damaged store, or a name that
another device has too.
"""

import logging
import threading
from collections.abc import Callable, Iterable
from importlib.metadata import version

from pydantic import BaseModel, Field

log = logging.getLogger(__name__)

VERSION = version("elmcam")
NAME_CLASH = (
    "Another device on the broker has the same name; give one of them another `name` in its "
    "settings file, and restart it."
)


class HealthStatus(BaseModel):
    healthy: bool
    version: str = VERSION
    mqtt: bool = Field(description="Whether the broker is connected and the topics subscribed")
    storage: str = Field(description="`ok`; or `full` or `damaged`, when teaching is refused")
    faults: list[str] = Field(description="The parts that have stopped working")
    name_clash: str | None = Field(None, description="Set while another device has our name")


class Health:
    def __init__(self) -> None:
        self.mqtt_ready: Callable[[], bool] = lambda: False
        self.name_clash: Callable[[], bool] = lambda: False
        self.storage: Callable[[], str] = lambda: "ok"
        self._checks: dict[str, Callable[[], bool]] = {}
        self._failing_jobs: set[Callable[[], object]] = set()
        # The name in /healthz is a released one.
        self.watch("chores", lambda: not self._failing_jobs)

    def watch(self, part: str, works: Callable[[], bool]) -> None:
        """Add a part, such as a thread, without which the service should be restarted."""
        self._checks[part] = works

    def watch_threads(self) -> None:
        """From now on any thread of this process that dies of an exception is a fault."""

        def note(death: threading.ExceptHookArgs) -> None:
            # Names can hold a task's or a source's, and anyone may read the faults.
            name = death.thread.name if death.thread else "thread"
            self.watch(name.partition("-")[0], lambda: False)
            log.critical("The thread %s has died.", name, exc_info=death.exc_value)

        threading.excepthook = note

    def run_periodic_jobs(self, jobs: Iterable[Callable[[], object]]) -> None:
        """One that raises holds up no other, and is a fault until it works again."""
        for job in jobs:
            try:
                job()
            except Exception:
                if job not in self._failing_jobs:
                    log.exception("A periodic job failed.")
                self._failing_jobs.add(job)
            else:
                self._failing_jobs.discard(job)

    def status(self) -> HealthStatus:
        faults = [part for part, works in list(self._checks.items()) if not works()]
        return HealthStatus(
            healthy=not faults,
            mqtt=self.mqtt_ready(),
            storage=self.storage(),
            faults=faults,
            name_clash=NAME_CLASH if self.name_clash() else None,
        )
