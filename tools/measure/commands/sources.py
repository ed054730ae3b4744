from importlib import import_module

import click
from PIL import Image

from measure.car_park import frames
from measure.pictures import jpeg
from measure.run import Run, measurement, wait_until


@measurement
@click.option("--seconds", default=10.0, help="For each source.")
def sources(run: Run, seconds: float) -> None:
    """The share of a core that each kind of source takes, for a watch that looks once a second.

    The cameras are the tests' own. The watch's task is empty, so nothing is predicted.
    """
    cameras = import_module("tests.support.network_cameras")
    scene = Image.open(frames(run.data)[0][0])
    (folder := run.folder / "frames").mkdir()
    scene.save(folder / "frame.jpg")
    with cameras.HttpCamera() as web, cameras.RtspCamera(30) as video:
        web.picture, video.scene = jpeg(scene), scene
        web.rate = video.rate = 15
        kinds: dict[str, dict[str, object]] = {
            "folder": {"url": f"folder:{folder}"},
            "snapshot": {"url": f"http://127.0.0.1:{web.port}/snapshot"},
            "MJPEG at 15 frames a second": {"url": f"http://127.0.0.1:{web.port}/stream"},
            "RTSP at 15 frames a second": {"url": f"rtsp://127.0.0.1:{video.port}/"},
            "RTSP, keyframes only": {"url": f"rtsp://127.0.0.1:{video.port}/", "keyframes": True},
        }
        for number, (what, keys) in enumerate(kinds.items()):
            run.show(what, _share(run, f"source-{number}", keys, seconds), "%")


def _share(run: Run, name: str, keys: dict[str, object], seconds: float) -> float:
    service = run.service(name)
    service.add_source(name, **keys)
    with service:
        service.call("PUT", "/v1/watches/watch", {"task": "task", "source": name, "interval": 1})
        wait_until(lambda: sum(service.metric("watch_looks_total")) >= 2, "The second frame")
        return service.core_share(seconds)
