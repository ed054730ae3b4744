"""All the checks, in order."""

from collections.abc import Callable, Iterator

from device.doctor.board import check_cooling, check_disk, check_memory, check_power
from device.doctor.broker import check_broker
from device.doctor.cameras import check_cameras
from device.doctor.finding import Finding
from device.doctor.libraries import check_blas, check_runtime, check_weights
from device.doctor.running import check_service
from device.settings import Settings
from models.errors import ElmcamError
from service.telemetry import Telemetry


def checkup(load: Callable[[], Settings], telemetry: Telemetry) -> Iterator[Finding]:
    # First, since the other checks take memory and warm the processor.
    reading, running = telemetry.read(), None
    try:
        settings = load()
        finding, running = check_service(settings)
    except ElmcamError as error:
        yield Finding("settings", "fault", str(error), "Fix that; docs/settings.md has each key.")
        for check in "service", "camera", "broker", "weights", "disk":
            yield Finding(check, "skipped", "It needs the settings.")
    else:
        yield finding
        yield from check_cameras(settings, running)
        yield check_broker(settings, running)
        yield check_weights(settings)
        yield check_disk(settings.state, running.health.storage if running else None)
    yield check_runtime()
    yield check_blas()
    yield check_memory(reading, serving=running is not None)
    yield check_power(telemetry.board(), reading)
    yield check_cooling(reading)
