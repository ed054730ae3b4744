"""Whether the service can do its work. A missing broker or camera is not ill health."""

from collections.abc import Callable

from pydantic import BaseModel, Field


class HealthStatus(BaseModel):
    healthy: bool
    mqtt: bool = Field(description="Whether the broker is connected and the topics subscribed")
    faults: list[str] = Field(description="The parts that have stopped working")


class Health:
    def __init__(self) -> None:
        self.mqtt_ready: Callable[[], bool] = lambda: False
        self._checks: dict[str, Callable[[], bool]] = {}

    def watch(self, part: str, works: Callable[[], bool]) -> None:
        """Add a part, such as a thread, without which the service should be restarted."""
        self._checks[part] = works

    def status(self) -> HealthStatus:
        faults = [part for part, works in list(self._checks.items()) if not works()]
        return HealthStatus(healthy=not faults, mqtt=self.mqtt_ready(), faults=faults)
