"""The board's clock, heat, power and memory. It only reads, and changes no setting."""
