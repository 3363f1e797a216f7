"""The rules of `ops.lists`."""
