"""Ops for random draws."""
