import time

import click

from measure.car_park import CarPark, frames, spaces
from measure.pictures import with_noise
from measure.run import Run, measurement


@measurement
@click.option("--seconds", default=30.0, help="For each number of watches.")
def idle(run: Run, seconds: float) -> None:
    """What watches cost while a 1280×720 scene shows only sensor noise, once a second."""
    training, _ = frames(run.data)

    def counts() -> tuple[float, float]:
        return lot.process.io_counters().write_bytes, sum(lot.metric("watch_passes_total"))

    def observe(what: str) -> None:
        lot.await_looks(3)
        time.sleep(1)
        before = counts()
        run.show(f"{what}: share of one core", lot.core_share(seconds), "%")
        written, passes = (new - old for new, old in zip(counts(), before, strict=True))
        run.show(f"{what}: bytes written", written, most=0)
        run.show(f"{what}: network passes", passes)

    with CarPark(run) as lot:
        for seed in range(8):
            lot.put_in_view(with_noise(training[10], seed), f"{seed}.jpg")
        lot.teach_spaces(training[9:11])
        observe("no watch")
        lot.watch("whole", interval=1)
        observe("one watch")
        lot.call("DELETE", "/v1/watches/whole")
        for space in spaces(training[10]):
            lot.watch(space.watch, region=space.region, interval=1)
        observe("40 watches")
