"""The compiler: from a pruned graph to NumPy source and C."""
