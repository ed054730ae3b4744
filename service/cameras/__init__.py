"""The sources by name, the feed that reads each, and the decoding of their frames."""
