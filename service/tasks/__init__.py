"""Tasks: the one set of operations under HTTP, MQTT and the watches."""
