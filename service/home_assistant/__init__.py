"""Home Assistant's MQTT discovery: the watches and the board as the entities of one device."""
