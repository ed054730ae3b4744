import time
from pathlib import Path

from PIL import Image

from measure.car_park import CarPark, frames, spaces
from measure.pictures import jpeg
from measure.run import Run, measurement

# To the right and down, as fractions of the frame, and degrees clockwise.
KNOCKS = ((0.01, 0.01, 0.5), (0.04, 0.04, 2), (-0.05, 0.05, -3), (0.05, -0.05, 3))
# Spaces nearer to the edge than this can be knocked out of the picture.
MARGIN = 0.09


@measurement
def knock(run: Run) -> None:
    """Twelve parking watches, asked on other days before and after their camera is knocked."""
    training, test = frames(run.data)
    inner = [s for s in spaces(training[0]) if all(MARGIN < x < 1 - MARGIN for x in s.region)]
    chosen = {space.watch: space for space in (inner[n * len(inner) // 12] for n in range(12))}

    def labels(frame: Path) -> dict[str, str]:
        return {space.watch: space.label for space in spaces(frame) if space.watch in chosen}

    def ask(x: float, y: float, degrees: float) -> tuple[int, float]:
        """How many states are wrong or unknown, and the longest time that a frame was given."""
        wrong, longest = 0, 0.0
        for frame in test:
            view = Image.open(frame)
            move = round(x * view.width), round(y * view.height)
            lot.put_in_view(jpeg(view.rotate(-degrees, Image.Resampling.BICUBIC, translate=move)))
            began = time.monotonic()
            lot.await_looks(4)
            watches = lot.watches()
            longest = max(longest, time.monotonic() - began)
            wrong += sum(watches[name]["state"] != label for name, label in labels(frame).items())
        return wrong, longest

    with CarPark(run) as lot:
        lot.put_in_view(training[0].read_bytes())
        for name, space in chosen.items():
            lot.watch(name, region=space.region, interval=0.5, hold=0.5)
        for frame in training:
            lot.put_in_view(frame.read_bytes())
            for name, label in labels(frame).items():
                lot.call("POST", f"/v1/watches/{name}/capture", label=label)
        lot.settled("lot")
        unmoved, _ = ask(0, 0, 0)
        run.show(f"unmoved: wrong or unknown, of {len(chosen) * len(test)}", unmoved)
        for x, y, degrees in KNOCKS:
            wrong, longest = ask(x, y, degrees)
            what = f"knocked by {x:+.0%}, {y:+.0%} and {degrees:+g}°"
            run.show(f"{what}: wrong or unknown", wrong, most=unmoved + 2)
            run.show(f"{what}: asked within", longest, "s", most=20)
