"""The device's name. Topics and entities hang on it, so it outlasts a new host name."""

import re
import secrets
import socket

from device.settings import Settings
from service.mqtt.client.device import is_online
from service.store.store import Store


def remembered_name(settings: Settings, store: Store) -> str:
    with store.reading() as view:
        kept = view.remembered("name")
    name = settings.name or kept or _new_name(settings)
    if name != kept:
        with store.writing() as transaction:
            transaction.remember("name", name)
    return name


def _new_name(settings: Settings) -> str:
    host = re.sub(r"[^a-z0-9_-]+", "-", socket.gethostname().partition(".")[0].lower())
    name = host.strip("-_")[:64] or "elmcam"
    shared = settings.broker()
    if name == "raspberrypi" or (shared and is_online(shared, name)):
        return f"{name[:59]}-{secrets.token_hex(2)}"
    return name
