"""Ops for functions of elements, and reductions."""
