"""Ops for variables and hash tables."""
