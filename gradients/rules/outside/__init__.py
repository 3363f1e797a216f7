"""The rules of `ops.outside`."""
