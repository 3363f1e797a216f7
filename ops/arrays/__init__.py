"""Ops for indexing, slicing, sorting and segments."""
