"""HTTP: a thin adapter over the task operations."""
