"""Measures the share of a core that reading each kind of source once a second takes.

    python -m tools.source_costs PHOTO

The cameras are the tests' own, on loopback, in a process whose work is not counted.
"""

import io
import multiprocessing
import tempfile
import time
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path

import click
import psutil
from PIL import Image

from device.sources.registry import open_source
from device.sources.settings import SourceSettings
from service.machine import Frame
from service.watches.feed import Feed

FRAME_RATE = 15


def run_cameras(photo: Path, ports: Connection) -> None:
    cameras = import_module("tests.support.network_cameras")
    scene = Image.open(photo).convert("RGB")
    small, large, video = cameras.HttpCamera(), cameras.HttpCamera(), cameras.RtspCamera(30)
    video.scene = scene.resize((1280, 720))
    for camera, size in ((small, (1280, 720)), (large, (2560, 1440))):
        encoded = io.BytesIO()
        scene.resize(size).save(encoded, "JPEG", quality=85)
        camera.picture = encoded.getvalue()
    # A real camera's noise makes every snapshot's bytes new.
    picture = large.picture
    small.rate = video.rate = FRAME_RATE
    ports.send((small.port, large.port, video.port))
    while not ports.poll(0.2):
        large.picture = picture + str(time.monotonic()).encode()


def cpu_seconds(excluded: int | None) -> float:
    us = psutil.Process()
    children = (child for child in us.children() if child.pid != excluded)
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in children)


@click.command()
@click.argument("photo", type=click.Path(exists=True, path_type=Path))
@click.option("--seconds", default=10.0, help="How long to measure each source.")
def main(photo: Path, seconds: float) -> None:
    ours, theirs = multiprocessing.Pipe()
    cameras = multiprocessing.Process(target=run_cameras, args=(photo, theirs), daemon=True)
    cameras.start()
    small, large, video = (f"127.0.0.1:{port}" for port in ours.recv())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, photo.name).write_bytes(photo.read_bytes())
        for name, settings in {
            "folder": SourceSettings(url=f"folder:{folder}"),
            "snapshot": SourceSettings(url=f"http://{small}/snapshot"),
            "snapshot, 2560 shrunk to 1280": SourceSettings(url=f"http://{large}/snapshot"),
            "MJPEG": SourceSettings(url=f"http://{small}/stream"),
            "RTSP": SourceSettings(url=f"rtsp://{video}/"),
            "RTSP, keyframes": SourceSettings(url=f"rtsp://{video}/", keyframes=True),
        }.items():
            feed = Feed(name, open_source(settings))
            feed.start()
            feed.fresh()
            frames: list[Frame] = []
            before = cpu_seconds(cameras.pid)
            feed.use(interval=1, on_frame=frames.append)
            time.sleep(seconds)
            share = (cpu_seconds(cameras.pid) - before) / seconds
            feed.close()
            click.echo(f"{name:30} {share:6.1%} of a core, {len(frames)} frames")
    ours.send(None)
    cameras.join()


if __name__ == "__main__":
    main()
