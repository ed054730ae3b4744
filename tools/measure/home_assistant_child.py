"""Run by Home Assistant's own Python: its core and MQTT integration, on loopback.

Arguments: a folder, an HTTP port, the broker's port, and an automation in YAML. Each line of the
input is an action to call, or the Energy dashboard's sources to check. Each line of the output is
an event. Both are JSON.
"""

import asyncio
import json
import logging
import sys
from typing import Any

import yaml
from homeassistant import bootstrap, core, loader, setup

_WATCHED_LOGS = (
    "homeassistant.components.mqtt",
    "homeassistant.components.sensor",
    "homeassistant.helpers.templ",
)


def emit(kind: str, **fields: object) -> None:
    print(json.dumps({"kind": kind} | fields), flush=True)


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.name.startswith(_WATCHED_LOGS):
            emit("warning", text=record.getMessage())


async def check_energy(hass: Any, sources: list[dict[str, str]]) -> None:
    """The dashboard's own validation, once the recorder has compiled its statistics."""
    from homeassistant.components import recorder
    from homeassistant.components.energy import data, validate
    from homeassistant.components.recorder import statistics
    from homeassistant.components.recorder.tasks import StatisticsTask
    from homeassistant.util import dt

    now, instance = dt.utcnow(), recorder.get_instance(hass)
    await instance.async_block_till_done()
    period = now.replace(minute=now.minute - now.minute % 5, second=0, microsecond=0)
    instance.queue_task(StatisticsTask(period, False))
    # The recorder's thread does not say when it is done.
    for _ in range(60):
        await asyncio.sleep(0.5)
        known = await instance.async_add_executor_job(statistics.get_metadata, hass)
        if all(source["stat_energy_from"] in known for source in sources):
            break
    manager = await data.async_get_manager(hass)
    await manager.async_update({"energy_sources": data.ENERGY_SOURCE_SCHEMA(sources)})
    found = (await validate.async_validate(hass)).as_dict()["energy_sources"]
    emit("energy", issues=[[issue["type"] for issue in each] for each in found])


async def main(folder: str, http_port: str, mqtt_port: str, automation: str) -> None:
    logging.basicConfig(handlers=[Warnings(), logging.StreamHandler()])
    # So that nothing reaches out, and nothing more has to be installed.
    bootstrap.DEFAULT_INTEGRATIONS.clear()
    hass = core.HomeAssistant(folder)
    hass.config.skip_pip = True
    loader.async_setup(hass)
    http = {"server_host": ["127.0.0.1"], "server_port": int(http_port)}
    await bootstrap.async_from_config_dict(
        {
            "http": http,
            "recorder": {"commit_interval": 0},
            "automation": [yaml.safe_load(automation)],
        },
        hass,
    )

    async def report_state(event: Any) -> None:
        # The picture is read as an automation would attach it, before any further message.
        entity, state = event.data["entity_id"], event.data["new_state"]
        images = list(hass.data["image"].entities) if "image" in hass.data else []
        picture = await images[0].async_image() if images else None
        shown = {"state": state and state.state, "parts": state and state.attributes.get("parts")}
        emit("state", entity=entity, picture=(picture or b"").hex(), **shown)

    async def notify(call: Any) -> None:
        emit("notification", text=call.data["message"])

    hass.bus.async_listen("state_changed", report_state)
    hass.services.async_register("notify", "notify", notify)
    assert await setup.async_setup_component(hass, "energy", {})
    await hass.async_start()
    flows = hass.config_entries.flow
    form = await flows.async_init("mqtt", context={"source": "user"})
    answers: dict[str, Any] = {"broker": "127.0.0.1", "port": int(mqtt_port)}
    if "other_settings" in form["data_schema"].schema:
        answers["other_settings"] = {"set_client_cert": False, "set_ca_cert": "off"}
    outcome = await flows.async_configure(form["flow_id"], answers)
    assert outcome["type"] == "create_entry", outcome
    emit("ready")
    while line := (await asyncio.to_thread(sys.stdin.readline)).strip():
        asked = json.loads(line)
        if "energy" in asked:
            await check_energy(hass, asked["energy"])
        else:
            await hass.services.async_call(*asked["action"].split("."), asked["data"])
    await hass.async_stop()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
