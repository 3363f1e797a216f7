"""The rules of `ops.random`."""
