"""The topics under `elmcam/{device}/`, as thin adapters to the tasks, watches and board."""
