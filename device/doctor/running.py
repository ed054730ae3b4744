"""The service, if it runs. It holds the cameras, so they are checked through it."""

from dataclasses import dataclass

import requests

from device.client import Client
from device.doctor.finding import Finding
from device.settings import Settings
from device.systemd import UNIT_FILE
from service.health import HealthStatus

_LOG = "read its log (`journalctl -u elmcam`)" if UNIT_FILE.exists() else "read its log"


@dataclass(frozen=True)
class Running:
    client: Client
    health: HealthStatus


def check_service(settings: Settings) -> tuple[Finding, Running | None]:
    client = Client.of(settings)
    try:
        with requests.Session() as session:
            session.trust_env = False
            reply = session.get(f"{client.url}/healthz", timeout=10)
        health = HealthStatus.model_validate_json(reply.content)
    except requests.ReadTimeout:
        detail = f"{client.url} takes connections, and does not answer."
        return Finding("service", "fault", detail, f"Restart it, and {_LOG}."), None
    except requests.RequestException:
        detail = f"Nothing answers at {client.url}."
        if UNIT_FILE.exists():
            remedy = f"Run `sudo systemctl restart elmcam`, and {_LOG}."
            return Finding("service", "fault", detail, remedy), None
        return Finding("service", "warning", detail, "Start it with `device serve`."), None
    except ValueError:
        detail = f"Something other than elmcam answers at {client.url}."
        return Finding("service", "fault", detail, "Set `http` to a free port."), None
    if health.healthy:
        finding = Finding("service", "ok", f"It serves at {client.url}.")
    else:
        detail = f"These parts have stopped working: {', '.join(health.faults)}."
        finding = Finding("service", "fault", detail, f"Restart it, and {_LOG}.")
    return finding, Running(client, health)
