"""A task's recent changes, and undoing them."""
