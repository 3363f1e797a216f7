"""The rules of `ops.sparse`."""
