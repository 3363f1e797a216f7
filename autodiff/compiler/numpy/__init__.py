"""The `numpy` back end: a program as Python source, and the running of it."""
