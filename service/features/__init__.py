"""Runs the frozen extractors, fetches the networks that they need, and caches their blocks."""
