"""Recurrent cells, and the functions that run them along sequences."""
