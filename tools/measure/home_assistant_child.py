"""Run by Home Assistant's own Python: its core and MQTT integration, on loopback.

Arguments: a folder, an HTTP port, the broker's port, and an automation in YAML. Each line of the
input is an entity to press. Each line of the output is an event, in JSON.
"""

import asyncio
import json
import logging
import sys
from typing import Any

import yaml
from homeassistant import bootstrap, core, loader


def emit(kind: str, **fields: object) -> None:
    print(json.dumps({"kind": kind} | fields), flush=True)


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith(("homeassistant.components.mqtt", "homeassistant.helpers.templ")):
            emit("warning", text=record.getMessage())


async def main(folder: str, http_port: str, mqtt_port: str, automation: str) -> None:
    logging.basicConfig(handlers=[Warnings(), logging.StreamHandler()])
    # So that nothing reaches out, and nothing more has to be installed.
    bootstrap.DEFAULT_INTEGRATIONS.clear()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    http = {"server_host": ["127.0.0.1"], "server_port": int(http_port)}
    await bootstrap.async_from_config_dict(
        {"http": http, "automation": [yaml.safe_load(automation)]}, hass
    )

    async def report_state(event: Any) -> None:
        # The picture is read as an automation would attach it, before any further message.
        entity, state = event.data["entity_id"], event.data["new_state"]
        images = list(hass.data["image"].entities) if "image" in hass.data else []
        picture = await images[0].async_image() if images else None
        emit("state", entity=entity, state=state and state.state, picture=(picture or b"").hex())

    async def notify(call: Any) -> None:
        emit("notification", text=call.data["message"])

    hass.bus.async_listen("state_changed", report_state)
    hass.services.async_register("notify", "notify", notify)
    await hass.async_start()
    flows = hass.config_entries.flow
    form = await flows.async_init("mqtt", context={"source": "user"})
    answers: dict[str, Any] = {"broker": "127.0.0.1", "port": int(mqtt_port)}
    if "other_settings" in form["data_schema"].schema:
        answers["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off"}
    outcome = await flows.async_configure(form["flow_id"], answers)
    assert outcome["type"] == "create_entry", outcome
    emit("ready")
    while entity := (await asyncio.to_thread(sys.stdin.readline)).strip():
        await hass.services.async_call("button", "press", {"entity_id": entity})
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
