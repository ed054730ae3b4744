"""The parts of `measure_service.py`."""
