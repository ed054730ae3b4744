"""Frozen maps from a picture to named blocks of numbers."""
