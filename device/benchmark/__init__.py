"""`device benchmark`: the papers' models on public data sets, with the board's telemetry."""
