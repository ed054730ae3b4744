"""Faults and loads, put to a real service and a real Mosquitto on loopback."""
