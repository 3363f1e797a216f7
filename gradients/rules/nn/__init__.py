"""The rules of `ops.nn`."""
