"""Summaries as Python objects, and the event files that TensorBoard reads."""
