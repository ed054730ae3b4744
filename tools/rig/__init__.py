"""What the measuring scripts share: a running service, the camera sets and a results table."""
