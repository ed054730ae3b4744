"""Keeps an eye on the board while the service runs."""

import logging
import threading

from pydantic import Field

from service.events import Events
from service.machine import Clock
from service.strain import SLOWDOWN, StrainDetector
from service.telemetry import Board, Reading, Telemetry

log = logging.getLogger(__name__)

READ_SECONDS = 10.0


class BoardReading(Reading, frozen=True):
    board: Board
    strain: str | None = Field(description="Why the service is sparing the board, if it is")
    slowdown: float = Field(description="How many times longer the watches wait between looks")


class Monitor:
    """Reads on a thread of its own, so that firmware that hangs holds up nothing else."""

    def __init__(self, telemetry: Telemetry, clock: Clock) -> None:
        self.readings = Events[BoardReading]()
        self.latest: BoardReading | None = None
        self._telemetry = telemetry
        self._clock = clock
        self._detector = StrainDetector()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="monitor", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def alive(self) -> bool:
        return self._thread.is_alive()

    def close(self) -> None:
        self._closing.set()
        if self.alive():
            self._thread.join(1)

    def read(self) -> BoardReading:
        """A fresh reading, with the strain of the last sample."""
        return self._report(self._telemetry.read(), self.strain())

    def step(self) -> None:
        reading, before = self._telemetry.read(), self.strain()
        strain = self._detector.observe(reading, self._clock.monotonic())
        if strain and strain != before:
            log.warning("Slowing the watches, and putting off background refits. %s", strain)
        elif before and not strain:
            log.info("The board has recovered. Watches and refits are back at full speed.")
        self.latest = report = self._report(reading, strain)
        self.readings.publish(report)

    def strain(self) -> str | None:
        return self.latest.strain if self.latest else None

    def _report(self, reading: Reading, strain: str | None) -> BoardReading:
        return BoardReading(
            board=self._telemetry.board(),
            strain=strain,
            slowdown=SLOWDOWN if strain else 1,
            **dict(reading),
        )

    def _run(self) -> None:
        while not self._closing.is_set():
            self.step()
            self._closing.wait(READ_SECONDS)
