"""Ops for the parts of neural networks."""
