"""How a task chooses its settings by held-out loss."""
