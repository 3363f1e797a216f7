"""The rules of the ops, in about one module for each family of `ops`."""
