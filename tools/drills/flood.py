"""More pictures than memory should hold. The service must slow down or refuse, and then go on."""

from collections import Counter
from contextlib import closing

from drills.parts import Sender, require, stripes
from rig.results import show
from rig.serving import Served
from service.crop import Crop


def flood(served: Served, port: int, megabytes: int) -> None:
    served.call("PUT", "/v1/tasks/flood", {"recipe": {"features": "edges", "hidden": 256}})
    scenes = [stripes(number, 1500) for number in range(3)]
    for picture, label in scenes:
        served.teach("flood", picture, label)
    served.settled("flood")
    before = served.resident_mb()

    def frame(number: int) -> tuple[bytes, str]:
        # Decoders ignore what follows a JPEG's end, and it makes each one new.
        picture, label = scenes[number % len(scenes)]
        return picture + str(number).encode(), label

    count = megabytes * 10**6 // len(scenes[0][0])
    waiting = {Crop(frame(number)[0]).key: number for number in range(count)}
    outcomes: Counter[str] = Counter()
    with closing(Sender(port)) as sender:
        for attempt in range(1, 21):
            for number in waiting.values():
                picture, label = frame(number)
                sender.send(f"flood/teach/{label}", picture)
                if attempt == 1:
                    sender.send("flood/predict", picture)
            for answer in sender.drain("flood"):
                kind = answer["topic"].rpartition("/")[2]
                outcomes[answer["error"]["code"] if kind == "error" else kind] += 1
                if kind == "receipt":
                    waiting.pop(answer["id"], None)
            show(f"labels without a receipt after round {attempt}, of {count}", len(waiting))
            if not waiting:
                break
    for outcome, times in sorted(outcomes.items()):
        show(f"answers: {outcome}", times)
    show("size of a picture", len(scenes[0][0]) / 1e6, "MB")
    show("memory before", before, "MB")
    show("peak memory", served.peak_mb(), "MB")
    require(outcomes.keys() <= {"receipt", "prediction", "busy"}, "there were errors")
    require(served.settled("flood")["examples"] == len(scenes) + count, "labels are missing")
    require(served.call("GET", "/healthz")["healthy"], "the service is not healthy")
