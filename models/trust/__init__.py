"""How far an answer can be trusted: held-out scores and novelty."""
