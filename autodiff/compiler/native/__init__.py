"""The C back end: regions, their loops and buffers, the C text, and its building and calling."""
