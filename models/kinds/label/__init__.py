"""Answers that are labels: one-hot targets, with every label counting the same."""
