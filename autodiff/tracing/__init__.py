"""Plain NumPy functions to graphs, and `grad`, `jit` and their kin. See docs/architecture.md."""
