"""Where frames come from: one kind a file, each with a line in `registry.py`."""
