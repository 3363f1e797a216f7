"""The rules of `ops.base`."""
