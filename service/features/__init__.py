"""Runs the frozen extractors, and looks after the files that the pretrained ones need."""
