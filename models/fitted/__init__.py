"""Features that are fitted to the examples, and frozen afterwards."""
