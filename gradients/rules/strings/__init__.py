"""The rules of `ops.strings`."""
