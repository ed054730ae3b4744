"""The service, for Python programs. docs/client.md describes it, and it is promised for good."""

import io
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from device.addresses import task_path, watch_path
from device.client import Client
from models.arrays import Pixels
from service.errors import RefusedError
from service.names import checked_id

Picture = bytes | str | PathLike[str] | Image.Image | Pixels
Reply = dict[str, Any]


class Elmcam:
    """One device, over HTTP. Replies are its JSON, as dicts. Any thread may use it.

    `timeout` is the seconds to wait for a reply, and to go on asking a service that is busy.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8080", token: str | None = None, *, timeout: float = 120
    ) -> None:
        self._timeout = min(5, timeout), timeout
        self._client = Client(
            url.strip() if "://" in url else f"http://{url.strip()}",
            token and token.strip(),
            retry_timeout=timeout,
            url_option="`url`",
        )

    def teach(
        self,
        task: str,
        picture: Picture,
        label: str | float,
        *,
        id: str | None = None,
        group: str | None = None,
        region: Sequence[float] | None = None,
    ) -> Reply:
        """Returns the receipt, once the example is on the disk. A new task is made as needed."""
        return self._send(task, "examples", picture, region, label=label, id=id, group=group)

    def predict(
        self,
        task: str,
        picture: Picture,
        *,
        region: Sequence[float] | None = None,
        explain: bool = False,
    ) -> Reply:
        """Returns the prediction. Its `label` is only a guess unless its `verdict` is `sure`."""
        return self._send(task, "predict", picture, region, explain=explain or None)

    def forget(self, task: str, id: str) -> Reply:
        """Erase the example whose receipt had this id."""
        return self.call("DELETE", f"{task_path(task)}/examples/{checked_id(id)}")

    def task(self, task: str) -> Reply:
        """Returns the task's status."""
        return self.call("GET", task_path(task))

    def configure(self, task: str, **keys: Any) -> Reply:
        """Create a task or change these of its keys, and return its status."""
        return self.call("PUT", task_path(task), keys)

    def watch(self, watch: str) -> Reply:
        """Returns the watch's status, with its state."""
        return self.call("GET", watch_path(watch))

    def trigger(self, watch: str) -> Reply:
        """Returns the prediction for a frame that the watch takes now."""
        return self.call("POST", f"{watch_path(watch)}/trigger")

    def call(self, method: str, path: str, body: Any = None, /, **query: Any) -> Reply:
        """Any other route that replies in JSON. `body` is sent as JSON."""
        return self._call(method, "/" + path.lstrip("/"), json=body, params=query)

    def _send(
        self, task: str, route: str, picture: Picture, region: Sequence[float] | None, **query: Any
    ) -> Reply:
        if region is not None:
            query["region"] = region if isinstance(region, str) else ",".join(map(str, region))
        path = f"{task_path(task)}/{route}"
        return self._call("POST", path, data=_encoded(picture), params=query)

    def _call(self, method: str, path: str, **options: Any) -> Reply:
        reply: Reply = self._client.call(method, path, timeout=self._timeout, **options)
        return reply


def _encoded(picture: Picture) -> bytes:
    if isinstance(picture, bytes | bytearray | memoryview):
        return bytes(picture)
    if isinstance(picture, str | PathLike):
        return Path(picture).read_bytes()
    if isinstance(picture, np.ndarray) and picture.dtype == np.uint8 and picture.size:
        has_channels = picture.ndim == 3 and picture.shape[2] in (3, 4)
        picture = Image.fromarray(picture) if has_channels or picture.ndim == 2 else picture
    if not isinstance(picture, Image.Image):
        raise RefusedError(
            "bad_picture",
            "A picture is a file's path or bytes, a Pillow image, or uint8 height × width × 3.",
        )
    file, exif = io.BytesIO(), picture.getexif()
    if picture.mode not in ("1", "L", "LA", "I;16", "P", "RGB", "RGBA"):
        picture = picture.convert("RGB")
    # Without loss; and with the orientation, so that a photograph is turned as its file would be.
    picture.save(file, "PNG", compress_level=1, exif=exif)
    return file.getvalue()
