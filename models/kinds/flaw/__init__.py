"""Learning good parts, and finding where another differs from them."""
