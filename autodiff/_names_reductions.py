"""Top-level names."""

from autodiff import sparse as sparse
from autodiff.ops.clipping import *
from autodiff.ops.cumulative import *
from autodiff.ops.extremes import *
from autodiff.ops.logsumexp import *
from autodiff.ops.norms import *
from autodiff.ops.sparse import *
from autodiff.ops.sparse_arithmetic import *
from autodiff.ops.sparse_products import *
from autodiff.ops.sparse_tensor import *
