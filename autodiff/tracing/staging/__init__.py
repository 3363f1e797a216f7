"""Turns `if`, `while` and `for` into `Cond` and `While`, where that is sure to mean the same."""
