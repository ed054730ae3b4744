"""The parts of `race.py`: the peers' recipes, and the work that both sides are given."""
