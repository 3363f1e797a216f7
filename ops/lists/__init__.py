"""Ops for the stacks of loops, and the storage of `TensorArray`s."""
