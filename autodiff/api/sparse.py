"""`tf.sparse`: sparse tensors and their ops."""

from autodiff.api.namespaces import publish as _publish
from autodiff.ops.sparse.sparse import sparse_reorder as reorder
from autodiff.ops.sparse.sparse import sparse_tensor_to_dense as to_dense
from autodiff.ops.sparse.sparse import sparse_transpose as transpose
from autodiff.ops.sparse.sparse_arithmetic import sparse_add as add
from autodiff.ops.sparse.sparse_arithmetic import sparse_reduce_sum as reduce_sum
from autodiff.ops.sparse.sparse_arithmetic import sparse_reduce_sum_sparse as reduce_sum_sparse
from autodiff.ops.sparse.sparse_products import sparse_tensor_dense_matmul as matmul
from autodiff.ops.sparse.sparse_tensor import SparseTensor
from autodiff.ops.sparse.sparse_tensor import sparse_placeholder as placeholder

__all__ = [
    "SparseTensor",
    "add",
    "matmul",
    "placeholder",
    "reduce_sum",
    "reduce_sum_sparse",
    "reorder",
    "sparse_dense_matmul",
    "to_dense",
    "transpose",
]

sparse_dense_matmul = matmul

_publish(__name__)
