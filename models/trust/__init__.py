"""How far an answer can be trusted: held-out scores, confidence and novelty."""
