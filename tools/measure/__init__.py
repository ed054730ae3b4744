"""The measuring command: `python tools/measure --help`."""
