"""The rules of `ops.state`."""
