"""What Home Assistant would make of the messages that a peer has heard."""

import json
from contextlib import suppress

from jinja2.sandbox import ImmutableSandboxedEnvironment


class HomeAssistant:
    def __init__(self, broker):
        self.peer = broker.peer("#")

    def latest(self):
        return {message.topic: message.payload for message in self.peer.messages()}

    def entities(self, prefix="homeassistant"):
        """Each entity's configuration, by name."""
        found = [
            json.loads(payload)
            for topic, payload in self.latest().items()
            if topic.startswith(f"{prefix}/") and topic.endswith("/config") and payload
        ]
        assert len({entity["unique_id"] for entity in found}) == len(found)
        return {entity["name"]: entity for entity in found}

    def state(self, name):
        """None where there is no such entity."""
        entity, latest = self.entities().get(name), self.latest()
        if entity is None:
            return None
        topics = [each["topic"] for each in entity.get("availability", [])]
        assert len(topics) < 2 or entity["availability_mode"] == "all"
        if any(
            latest.get(topic) != b"online" for topic in topics or [entity["availability_topic"]]
        ):
            return "unavailable"
        if entity.get("state_topic") not in latest:
            return "unknown"
        value = render(entity["value_template"], latest[entity["state_topic"]])
        return value if value != "None" and value in entity.get("options", [value]) else "unknown"

    def attributes(self, name):
        entity = self.entities()[name]
        payload = self.latest().get(entity["json_attributes_topic"], b"")
        return json.loads(render(entity["json_attributes_template"], payload))

    def press(self, name):
        button = self.entities()[name]
        self.peer.publish(button["command_topic"], button["payload_press"])


def render(template, payload):
    variables = {"value": payload.decode()}
    with suppress(ValueError):
        variables["value_json"] = json.loads(payload)
    return ImmutableSandboxedEnvironment().from_string(template).render(variables).strip()
