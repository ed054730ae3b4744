"""MQTT: the connection to a broker, and the topics that ride on it."""
