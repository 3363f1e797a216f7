"""The rules of `ops.math`."""
