import click

from measure.car_park import CarPark, frames, spaces
from measure.run import Run, measurement


@measurement
@click.option("--frames", "most", default=20, help="At most so many to teach, and to test.")
def parking(run: Run, most: int) -> None:
    """Forty watches on a car park, taught by captures and asked on other days."""
    training, test = (some[:most] for some in frames(run.data))
    with CarPark(run) as lot:
        lot.put_in_view(training[0].read_bytes())
        for space in spaces(training[0]):
            lot.watch(space.watch, region=space.region, interval=0.5, hold=0.5)
        for frame in training:
            lot.put_in_view(frame.read_bytes())
            for space in spaces(frame):
                lot.call("POST", f"/v1/watches/{space.watch}/capture", label=space.label)
        run.show("examples captured", lot.settled("lot")["examples"])
        states = []
        for frame in test:
            lot.put_in_view(frame.read_bytes())
            lot.await_looks(4)
            watches = lot.watches()
            states += [(watches[space.watch]["state"], space.label) for space in spaces(frame)]
        right = 100 * sum(state == label for state, label in states) / len(states)
        run.show(f"states right, of {len(states)}", right, "%", least=97)
        run.show("states unknown, which count as wrong", sum(s == "unknown" for s, _ in states))
        run.show("resident memory", lot.resident_mb(), "MB")
    run.show("the database", (lot.folder / "state/elmcam.db").stat().st_size / 1e6, "MB")
