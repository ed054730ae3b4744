"""Answers that are numbers: a bump on a scale is fitted, and its peak is read."""
