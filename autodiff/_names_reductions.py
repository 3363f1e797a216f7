"""Top-level names."""

from autodiff.ops.sparse_tensor import *
