from collections import Counter

import click

from measure.mqtt import Publisher, mosquitto
from measure.pictures import stripes
from measure.run import Run, measurement, require


@measurement
@click.option("--megabytes", default=1000, help="Of labels, and of questions.")
def flood(run: Run, megabytes: int) -> None:
    """More pictures over MQTT than memory should hold. It must slow down or refuse, and go on."""
    scenes = [stripes(number, 1500) for number in range(3)]
    count = megabytes * 10**6 // len(scenes[0][0])
    waiting, outcomes = set(range(count)), Counter[str]()
    with (
        mosquitto(run.folder, "max_queued_messages 100000", f"max_queued_bytes {2**28}") as port,
        run.service(mqtt=f"mqtt://127.0.0.1:{port}", threads=1) as service,
        Publisher(port, service.root) as publisher,
    ):
        service.create("flood", features="edges", hidden=256)
        for scene in scenes:
            service.teach("flood", *scene)
        service.settled("flood")
        run.show("memory before", service.resident_mb(), "MB")
        for attempt in range(20):
            for number in sorted(waiting):
                picture, label = scenes[number % len(scenes)]
                # Decoders ignore what follows a JPEG's end, and it makes each one new.
                picture += str(number).encode()
                publisher.send_example("flood", picture, label, id=str(number))
                if attempt == 0:
                    publisher.send("flood/predict", picture)
            for answer in publisher.drain("flood"):
                if "error" in answer:
                    outcomes[answer["error"]["code"]] += 1
                elif "status" in answer:
                    outcomes["receipt"] += 1
                    waiting.discard(int(answer["id"]))
                else:
                    outcomes["prediction"] += 1
            if not waiting:
                break
        run.show("rounds of sending", attempt + 1)
        for outcome, times in sorted(outcomes.items()):
            run.show(f"answers: {outcome}", times)
        run.show("peak memory", service.peak_mb(), "MB")
        require(outcomes.keys() <= {"receipt", "prediction", "busy"}, "there were errors")
        require(service.settled("flood")["examples"] == len(scenes) + count, "labels are missing")
        require(service.call("GET", "/healthz")["healthy"], "the service is not healthy")
