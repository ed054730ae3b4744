"""Sets up the demo: a service, a broker and a camera that are all its own."""

import os
import shlex
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from device.addresses import free_port
from device.appliance import Appliance
from device.client import Client
from device.demo import cellar, line
from device.demo.camera import DemoCamera
from device.demo.tour import SOURCE, TASK, Stopped, Tour
from device.settings import Settings, load
from device.sign_in import base_url
from service.mqtt.client.connection import Connection

NAME = "demo"
_CAMERA_TOPIC = "demo/driveway"


def run_demo(
    http: str | None,
    *,
    stay: bool,
    stop: threading.Event,
    say: Callable[[str], object],
) -> None:
    with ExitStack() as parts, suppress(Stopped):
        folder = parts.enter_context(tempfile.TemporaryDirectory(prefix="elmcam-demo-"))
        appliance = parts.enter_context(closing(Appliance(_settings(Path(folder), http))))
        periodic = threading.Thread(target=appliance.run, args=[stop], name="periodic")
        periodic.start()
        parts.callback(periodic.join)
        parts.callback(stop.set)
        broker = appliance.broker
        assert broker
        assert appliance.mqtt
        root = appliance.mqtt.root
        mqtt = parts.enter_context(closing(Connection(broker, "demo-tour")))
        camera = parts.enter_context(closing(DemoCamera(mqtt, _CAMERA_TOPIC)))
        client = Client.of(appliance.settings)
        tour = Tour(mqtt, root, client, camera, stop, say)
        mqtt.start()

        page = base_url(appliance.settings.http_address)
        page += f"/#token={appliance.token}" if appliance.token else ""
        say(f"A simulated camera films a garage for the broker at {broker}.\nSee it at {page}\n")
        tour.teach()
        tour.watch()
        tour.inspect()
        tour.read()
        if stay:
            device = shlex.quote(sys.argv[0])
            say(
                "\n5. Your turn. All of it goes on, and a day passes in five minutes.\n"
                f"   Open {page} and teach it whether the bin is out. Or try:\n"
                f"     mosquitto_sub -p {broker.port} -v -t '{root}/watches/+/state'\n"
                f"     {device} evaluate {TASK} --url {client.url}\n"
                "   Ctrl-C ends the demo, and deletes what it has learned."
            )
            tour.go_on()


def _settings(state: Path, http: str | None) -> Settings:
    # No settings file, since that describes the real service.
    return load(
        Path(os.devnull),
        state=state,
        name=NAME,
        http=http or f"127.0.0.1:{free_port(8080) or free_port()}",
        mqtt="private",
        sources={
            SOURCE: {"url": f"mqtt:{_CAMERA_TOPIC}"},
            cellar.SOURCE: {"url": f"mqtt:{cellar.TOPIC}"},
            line.SOURCE: {"url": f"mqtt:{line.TOPIC}"},
        },
    ).model_copy(update={"url": None})
