"""The discovery messages. Labels travel as data, and are never part of a template or a topic."""

import hashlib
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from models.kinds.flaw.limit import FLAWED, GOOD
from service.home_assistant.quantities import Quantity
from service.watches.status import UNKNOWN

# Topic → payload. One message an entity, so that each can be removed alone, in any release.
Messages = dict[str, str]

# Home Assistant takes the bare word for "no value".
_NONE_LABEL = "None (label)"
_STATE = (
    f"{{{{ 'None' if value in ('', '{UNKNOWN}') else '{_NONE_LABEL}' if value == 'None' "
    "else value }}"
)
_NUMBER = "{{ value if value | float(none) is number else 'None' }}"
# Deleting a watch sends empty payloads, which are not JSON.
_GIVEN = "{% set given = value_json if value_json is mapping else {} %}"
# Each change of a value or an attribute is a row in the database. So numbers move in steps, and
# the last known state, whose time moves with every look, is there only while it is of use.
_ATTRIBUTES = _GIVEN + (
    "{{ {'task': given.get('task'), 'source': given.get('source'), 'drift': given.get('drift'), "
    "'problem': given.get('problem'), 'slowed': given.get('slowed'), "
    "'verdict': given.get('verdict'), "
    f"'last_known': given.get('last_known') if given.get('state') == '{UNKNOWN}' else none}} "
    "| tojson }}"
)
_PARTS = "'parts': (given.get('parts') or []) | map(attribute='state') | list"
_COUNT_ATTRIBUTES = _ATTRIBUTES.replace("{{ {", f"{{{{ {{{_PARTS}, ")
_CONFIDENCE = _GIVEN + (
    "{{ 5 * (20 * given.confidence) | round | int if given.get('confidence') is number "
    "else 'None' }}"
)
_PAUSED = _GIVEN + "{{ 'ON' if given.get('paused') else 'OFF' if given else 'None' }}"
_PROBLEM = f"{{{{ 'ON' if value == '{FLAWED}' else 'OFF' if value == '{GOOD}' else 'None' }}}}"
_TEMPERATURE = _GIVEN + (
    "{{ given.temperature_c | round | int if given.get('temperature_c') is number else 'None' }}"
)
_THROTTLING = _GIVEN + (
    "{{ 'ON' if given.get('throttled') or given.get('frequency_capped') "
    "or given.get('under_voltage') "
    "else 'OFF' if given.get('throttle_bits') is number else 'None' }}"
)
_STRAIN = _GIVEN + (
    "{{ {'under_voltage': given.get('under_voltage'), 'strain': given.get('strain')} | tojson }}"
)
_TYPED: dict[str, Any] = {"entity_category": "config", "max": 64}
_VERSION = version("elmcam")


@dataclass(frozen=True)
class Abilities:
    """What decides a watch's entities, beside its state."""

    # That a button can teach.
    labels: frozenset[str] = frozenset()
    triggered: bool = False
    aligned: bool = False
    flaws: bool = False
    # If its state is a number.
    quantity: Quantity | None = None


@dataclass(frozen=True)
class Entities:
    """`root` is the device's own topic, and `prefix` Home Assistant's."""

    device: str
    root: str
    prefix: str
    pictures: bool
    web_page: str | None

    @property
    def filter(self) -> str:
        """Matches all of this device's messages, and no others."""
        return self._topic("+", "+")

    def board(self) -> Messages:
        shared = {
            "state_topic": f"{self.root}/telemetry",
            "availability_topic": f"{self.root}/status",
            "entity_category": "diagnostic",
        }
        temperature = {
            "name": "Temperature",
            "device_class": "temperature",
            "state_class": "measurement",
            "unit_of_measurement": "°C",
            "value_template": _TEMPERATURE,
        }
        throttling = {
            "name": "Throttling",
            "device_class": "problem",
            "value_template": _THROTTLING,
            "json_attributes_topic": shared["state_topic"],
            "json_attributes_template": _STRAIN,
        }
        return {
            **self._message("sensor", "temperature", shared | temperature),
            **self._message("binary_sensor", "throttling", shared | throttling),
        }

    def state(
        self, watch: str, states: Iterable[str], quantity: Quantity | None = None
    ) -> Messages:
        topics = f"{self.root}/watches/{watch}"
        fields: dict[str, Any] = {
            "state_topic": f"{topics}/state",
            "value_template": _STATE,
            "json_attributes_topic": f"{topics}/attributes",
            "json_attributes_template": _ATTRIBUTES,
            "icon": "mdi:eye",
        }
        if quantity:
            del fields["icon"]
            fields |= {"value_template": _NUMBER} | quantity.fields()
            if quantity.is_count:
                fields["json_attributes_template"] = _COUNT_ATTRIBUTES
        # An empty list of options is refused.
        elif options := sorted({_NONE_LABEL if state == "None" else state for state in states}):
            fields |= {"device_class": "enum", "options": options}
        return self._of_watch(watch, "sensor", "state", "", fields)

    def others(self, watch: str, able: Abilities) -> Messages:
        """All of a watch's entities but its state."""
        topics = f"{self.root}/watches/{watch}"
        confidence = {
            "state_topic": f"{topics}/attributes",
            "value_template": _CONFIDENCE,
            "unit_of_measurement": "%",
            "entity_category": "diagnostic",
            "icon": "mdi:gauge",
        }
        messages = self._of_watch(watch, "sensor", "confidence", "confidence", confidence)
        pause = {
            "command_topic": f"{topics}/pause",
            "state_topic": f"{topics}/attributes",
            "value_template": _PAUSED,
            # A paused watch is unavailable, and must still be resumable.
            "availability": [{"topic": f"{self.root}/status"}],
            "icon": "mdi:pause",
        }
        messages |= self._of_watch(watch, "switch", "paused", "paused", pause)
        if able.flaws:
            problem = {
                "state_topic": f"{topics}/state",
                "value_template": _PROBLEM,
                "json_attributes_topic": f"{topics}/attributes",
                "json_attributes_template": _ATTRIBUTES,
                "device_class": "problem",
            }
            messages |= self._of_watch(watch, "binary_sensor", "problem", "problem", problem)
        if self.pictures:
            picture = {"image_topic": f"{topics}/image", "content_type": "image/jpeg"}
            messages |= self._of_watch(watch, "image", "picture", "picture", picture)
        if able.triggered:
            look = {"command_topic": f"{topics}/trigger", "payload_press": "{}", "icon": "mdi:eye"}
            messages |= self._of_watch(watch, "button", "look", "look now", look)
        if able.aligned:
            accept = {
                "command_topic": f"{topics}/accept",
                "payload_press": "{}",
                "entity_category": "config",
                "icon": "mdi:crop-free",
            }
            messages |= self._of_watch(watch, "button", "accept", "accept new view", accept)
        if able.quantity and not able.quantity.is_count:
            typed = {"command_topic": f"{topics}/capture", "icon": "mdi:school"} | _TYPED
            messages |= self._of_watch(watch, "text", "teach", "teach", typed)
        if able.quantity and able.quantity.rising:
            typed = {"command_topic": f"{topics}/set", "icon": "mdi:counter"} | _TYPED
            messages |= self._of_watch(watch, "text", "set", "set value", typed)
        for label in sorted(able.labels):
            teach = {
                "command_topic": f"{topics}/capture",
                "payload_press": json.dumps({"label": label}),
                "entity_category": "config",
                "icon": "mdi:school",
            }
            kind = f"teach-{hashlib.sha256(label.casefold().encode()).hexdigest()[:12]}"
            messages |= self._of_watch(watch, "button", kind, f"teach {label}", teach)
        return messages

    def _of_watch(
        self, watch: str, platform: str, kind: str, title: str, fields: dict[str, Any]
    ) -> Messages:
        name = f"{watch} {title}".strip()
        topics = f"{self.root}/status", f"{self.root}/watches/{watch}/availability"
        object_id = "_".join(re.findall(r"[^\W_]+", name.lower()))
        shared = {
            "name": name[0].upper() + name[1:],
            "availability": [{"topic": topic} for topic in topics],
            # By default the later message would win.
            "availability_mode": "all",
            "default_entity_id": f"{platform}.{object_id}",
            # The same, for releases before 2025.10.
            "object_id": object_id,
        }
        # No kind has an underscore, so no two entities can share an id.
        return self._message(platform, f"{kind}_{watch}", shared | fields)

    def _message(self, platform: str, entity: str, fields: dict[str, Any]) -> Messages:
        device = {
            "identifiers": [f"elmcam_{self.device}"],
            "name": f"elmcam {self.device}",
            "model": "Teachable camera",
            "sw_version": _VERSION,
        }
        if self.web_page:
            device["configuration_url"] = self.web_page
        shared = {
            "unique_id": f"elmcam:{self.device}:{entity}",
            "device": device,
            "origin": {"name": "elmcam", "sw_version": _VERSION},
        }
        return {self._topic(platform, entity): json.dumps(fields | shared, ensure_ascii=False)}

    def _topic(self, platform: str, entity: str) -> str:
        return f"{self.prefix}/{platform}/elmcam_{self.device}/{entity}/config"
