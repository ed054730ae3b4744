"""Learners: hidden layers and a least-squares readout."""
