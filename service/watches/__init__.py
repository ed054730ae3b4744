"""Watches: a source and a region, classified again and again."""
