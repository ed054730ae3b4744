"""Whether the broker lets us in."""

import secrets
import time
from contextlib import closing

from device.doctor.finding import Finding
from device.doctor.running import Running
from device.private_broker import mosquitto_command
from device.settings import Settings
from models.errors import ElmcamError
from service.mqtt.client.broker import Broker
from service.mqtt.client.connection import Connection

_TIMEOUT = 15.0


def check_broker(settings: Settings, running: Running | None) -> Finding:
    if running and running.health.name_clash:
        return Finding.fault("broker", running.health.name_clash, "Set `name`.")
    if running and running.health.mqtt:
        return Finding("broker", "ok", "The service is connected and subscribed.")
    if settings.mqtt is None:
        remedy = 'For Home Assistant, set `mqtt = "mqtt://HOST:1883"` in the settings file.'
        return Finding("broker", "warning", "The settings name no broker.", remedy)
    try:
        if broker := settings.broker():
            _visit(broker)
        else:
            mosquitto_command()
    except ElmcamError as error:
        return Finding.fault("broker", str(error), "Check `mqtt` in the settings file.")
    detail = f"{broker} accepts the login" if broker else "Mosquitto is installed"
    if running:
        return Finding(
            "broker",
            "fault",
            f"{detail}, but the service is not connected and subscribed.",
            "Restart it if the settings have changed. Otherwise its log names the cause, "
            "such as the broker's ACL.",
        )
    return Finding("broker", "ok", f"{detail}.")


def _visit(broker: Broker) -> None:
    # Under the service's own id, this would throw the service off the broker.
    client_id = f"elmcam-doctor-{secrets.token_hex(4)}"
    with closing(Connection(broker, client_id)) as connection:
        connection.start()
        deadline = time.monotonic() + _TIMEOUT
        while not connection.ready:
            if connection.problem:
                raise ElmcamError(connection.problem)
            if time.monotonic() > deadline:
                raise ElmcamError(f"{broker} does not answer; check that its port is MQTT's.")
            time.sleep(0.02)
