"""Top-level names."""

from autodiff.ops.cumulative import *
from autodiff.ops.extremes import *
from autodiff.ops.logsumexp import *
from autodiff.ops.sparse_tensor import *
