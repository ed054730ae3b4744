"""MQTT: a client of the broker, and the topics that are served through it."""
