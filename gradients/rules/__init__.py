"""The rule of each op, in the module that has the same path as the op's own under `ops`.

A family with few rules has one module for all of them.
"""
