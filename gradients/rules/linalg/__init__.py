"""The rules of `ops.linalg`."""
