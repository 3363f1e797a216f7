"""Passes: each is a function from program to program."""
