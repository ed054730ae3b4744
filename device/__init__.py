"""The machine: command line, cameras, telemetry and benchmark."""
