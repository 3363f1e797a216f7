"""Ops for what reaches out of a run: Python functions, printing, assertions and summaries."""
