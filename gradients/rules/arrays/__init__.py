"""The rules of `ops.arrays`."""
