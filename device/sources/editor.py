"""Opens the sources of the settings file and of the API, and changes the latter while they run."""

import threading
from contextlib import closing
from dataclasses import replace

from device.cameras import attached
from device.settings import Settings
from device.sources import added
from device.sources.fitting import fit
from device.sources.settings import SourceSettings, open_source
from service import limits
from service.cameras.camera import Camera, Cameras
from service.cameras.editing import AttachedCamera, SourceDetails, SourceKeys
from service.errors import RefusedError
from service.machine import Clock
from service.mqtt.client.connection import Connection
from service.names import checked_name


class Editor:
    """The service's `SourceEditor`. Of two sources with one name, the settings file's is used."""

    def __init__(self, settings: Settings, mqtt: Connection | None, clock: Clock) -> None:
        self.editable = settings.sources_from_api
        self._state, self._fixed = settings.state, settings.sources
        self._mqtt, self._clock = mqtt, clock
        # Replace it, and never change it in place: then readers need no lock.
        self._added = added.read(settings.state)
        self._lock = threading.Lock()
        self.cameras = Cameras(self._open(name, source) for name, source in self._all().items())

    def details(self) -> list[SourceDetails]:
        return [self._describe(camera) for camera in self.cameras]

    def attached(self) -> list[AttachedCamera]:
        devices = {_device(SourceSettings(url=url)): model for url, model in attached().items()}
        return [
            AttachedCamera(url=str(url), model=model, source=self._holder(url))
            for url, model in devices.items()
        ]

    def put(self, name: str, keys: SourceKeys) -> SourceDetails:
        with self._lock:
            source, camera = self._changed(name, keys), self.cameras.find(name)
            if not camera and len(self._added) >= limits.MAX_SOURCES:
                raise RefusedError(
                    "limit_reached", f"{limits.MAX_SOURCES} cameras can be added. Remove one first."
                )
            if (holder := self._holder(_device(source))) not in (None, name):
                raise RefusedError(
                    "bad_request", f"The source {holder} has this camera, and only one can."
                )
            # Saving an offline one again ends its pause after a refused login.
            if not camera or source != self._added[name] or camera.feed.availability.problem:
                camera = self._open(name, source)
                self._save(self._added | {name: source})
                self.cameras.replace(name, camera)
            return self._describe(camera)

    def delete(self, name: str) -> None:
        with self._lock:
            self._check_allowed(name)
            self.cameras.get(name)
            self._save({other: kept for other, kept in self._added.items() if other != name})
            self.cameras.replace(name, None)

    def test(self, name: str, keys: SourceKeys, size: int) -> bytes:
        with self._lock:
            source = self._changed(name, keys)
            holder = self._holder(_device(source))
            held = (self.cameras.get(holder), self._all()[holder]) if holder else None
        if held:
            # An attached camera opens only once, so turn the picture of the source that has it.
            camera, running = held
            turned = source.model_copy(update={"rotate": (source.rotate - running.rotate) % 360})
            frame = camera.current_frame()
            return camera.jpeg(replace(frame, data=fit(frame.data, turned)), None, size)
        if source.scheme == "mqtt" and not self._mqtt:
            raise RefusedError.offline(name, "MQTT is off; start the service with --mqtt.")
        camera = self._open(name, source)
        camera.feed.trial = True
        with closing(camera.feed):
            camera.feed.start()
            return camera.jpeg(camera.current_frame(), None, size)

    def _all(self) -> dict[str, SourceSettings]:
        return self._fixed | {k: v for k, v in self._added.items() if k not in self._fixed}

    def _holder(self, device: str | None) -> str | None:
        return next((k for k, v in self._all().items() if device and _device(v) == device), None)

    def _open(self, name: str, settings: SourceSettings) -> Camera:
        source = open_source(settings, mqtt=self._mqtt, clock=self._clock)
        return Camera(name, settings.scheme, source, self._clock)

    def _describe(self, camera: Camera) -> SourceDetails:
        source = None if camera.name in self._fixed else self._added.get(camera.name)
        return SourceDetails(
            **dict(camera.status()),
            settings=source.shown() if source else None,
            secrets=source.secrets() if source else [],
        )

    def _changed(self, name: str, keys: SourceKeys) -> added.AddedSource:
        self._check_allowed(name)
        return added.changed(self._added.get(name), keys.model_dump(exclude_unset=True))

    def _check_allowed(self, name: str) -> None:
        if not self.editable:
            raise RefusedError(
                "forbidden", "`sources_from_api` is false, so only the settings file adds cameras."
            )
        if checked_name(name, "source") in self._fixed:
            raise RefusedError(
                "forbidden",
                f"The settings file has the source {name}. Change it there, or use another name.",
            )

    def _save(self, sources: dict[str, added.AddedSource]) -> None:
        added.write(self._state, sources)
        self._added = sources


def _device(source: SourceSettings) -> str | None:
    """An attached camera's URL as the API takes it, however the source spells it."""
    if source.scheme == "v4l2":
        return f"v4l2:{source.usb_path.resolve()}"
    return f"picamera:{int(source.target)}" if source.scheme == "picamera" else None
