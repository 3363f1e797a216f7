"""Seeded random programs of nested loops, branches, captures and arrays.

Each is built as a graph and also run unrolled, by Python's own `while` and `if`, on numbers that
carry their derivatives. Value, gradient and a Hessian-vector product must agree. To run many:

    python -m tests.random_programs --backend native --first 0 --count 1000

With `--maps` they also hold maps and `recompute_grad`, and are differentiated in both modes.
"""
