"""Connections to the broker. Nothing here knows a task or a watch."""
