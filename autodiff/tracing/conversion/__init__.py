"""Rewrites the source of a function so that its calls, loads, stores and control flow reach us."""
