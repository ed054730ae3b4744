"""Whether each source gives a picture."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from PIL import ImageStat

from device.cameras import attached
from device.client import Client
from device.doctor.finding import Finding
from device.doctor.running import Running
from device.settings import Settings
from device.sources import added
from device.sources.settings import SourceSettings, open_source
from models.errors import ElmcamError
from service import pictures

# Of 255. A lens cap leaves a little noise.
_BLACK = 8
_SETTINGS = "Check the source on the web page, under Cameras, or in the settings file."


def check_cameras(settings: Settings, running: Running | None) -> list[Finding]:
    if running is None:
        sources = {**added.read(settings.state), **settings.sources}
        return _each(lambda name: _directly(name, sources[name]), [*sources])
    client = running.client
    try:
        listed = client.call("GET", "/v1/sources", timeout=10)["sources"]
    except ElmcamError as error:
        detail = f"The service holds the cameras, and would not list them. {error}"
        return [Finding("camera", "fault", detail, "Run this with sudo, or set ELMCAM_TOKEN.")]

    def through_service(name: str) -> Finding:
        if name in served:
            return _finding(name, lambda: _from_service(client, name))
        detail = f"{name}: It was added to the settings after the service started."
        return Finding("camera", "warning", detail, "Restart the service.")

    served = [source["source"] for source in listed]
    return _each(through_service, [*dict.fromkeys([*served, *settings.sources])])


def _each(check: Callable[[str], Finding], names: list[str]) -> list[Finding]:
    if not names:
        return [_unconfigured()]
    # Side by side, since a dead camera takes a while to give up on.
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(check, names))


def _from_service(client: Client, name: str) -> bytes:
    return client.send("GET", f"/v1/sources/{name}/image", timeout=90).content


def _directly(name: str, settings: SourceSettings) -> Finding:
    with closing(open_source(settings)) as source:
        if source.pushes:
            return Finding("camera", "skipped", f"{name}: Only the running service hears it.")
        return _finding(name, lambda: frame.data if (frame := source.read()) else b"")


def _finding(name: str, read: Callable[[], bytes]) -> Finding:
    try:
        picture = pictures.decode(read(), None)
    except ElmcamError as error:
        cause = str(error).removeprefix(f"The source {name} is offline. ")
        return Finding.fault("camera", f"{name}: {cause}", _SETTINGS)
    if ImageStat.Stat(picture.convert("L")).mean[0] < _BLACK:
        detail = f"{name}: Its picture is black."
        return Finding("camera", "warning", detail, "Uncover the lens, or light the scene.")
    return Finding("camera", "ok", f"{name}: It gives pictures.")


def _unconfigured() -> Finding:
    for model in attached().values():
        remedy = "Add it on the web page, under Cameras."
        return Finding("camera", "warning", f"No source is set, but {model} is attached.", remedy)
    return Finding(
        "camera",
        "warning",
        "No source is set, and no camera is attached.",
        "For watches, attach one or give a network camera's URL (docs/sources.md). "
        "Pictures that are sent to a task need none.",
    )
