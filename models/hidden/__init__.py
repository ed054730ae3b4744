"""Hidden layers and their input weights."""
