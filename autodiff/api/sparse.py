"""`tf.sparse`: sparse tensors and their ops."""

from autodiff.ops.sparse import sparse as _sparse
from autodiff.ops.sparse import sparse_arithmetic as _sparse_arithmetic
from autodiff.ops.sparse import sparse_tensor as _sparse_tensor
from autodiff.ops.sparse.sparse_tensor import SparseTensor as SparseTensor

add = _sparse_arithmetic.sparse_add
matmul = sparse_dense_matmul = _sparse_arithmetic.sparse_tensor_dense_matmul
placeholder = _sparse_tensor.sparse_placeholder
reduce_sum = _sparse_arithmetic.sparse_reduce_sum
reduce_sum_sparse = _sparse_arithmetic.sparse_reduce_sum_sparse
reorder = _sparse.sparse_reorder
to_dense = _sparse.sparse_tensor_to_dense
transpose = _sparse.sparse_transpose
