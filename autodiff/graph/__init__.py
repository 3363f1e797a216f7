"""Graphs, tensors and op definitions: everything that the other layers build on."""
