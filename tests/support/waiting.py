"""Waiting that holds on a loaded machine."""

import time


def wait_until(condition, timeout=30):
    """Poll `condition`, and return its first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still false after {timeout} s: {condition}")
        time.sleep(0.01)
    return value
