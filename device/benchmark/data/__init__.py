"""The public data sets: what they are, where they lie, and how their files are read."""
