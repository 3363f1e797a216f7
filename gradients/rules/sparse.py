"""Rules for sparse tensors. `sparse_to_dense` goes through its expansion."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.reordering import invert_permutation
from autodiff.ops.base import sources
from autodiff.ops.base.shaping import size, transpose
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.sparse.sparse import ROW_ORDER, SPARSE_REORDER, sparse_reorder
from autodiff.ops.sparse.sparse_arithmetic import SPARSE_MATMUL
from autodiff.ops.sparse.sparse_tensor import SparseTensor

not_differentiable(ROW_ORDER)


@gradient_of(SPARSE_REORDER, linear=True)
def SparseReorderGrad(op: Operation, indices_grad: None, values_grad: Tensor) -> Grads:
    """The values were permuted, so their cotangents go back by the inverse permutation.

    To find the permutation, number the elements 0, 1, 2 ... and reorder those numbers in the same
    way. Place k then holds the number of the element that went there.
    """
    indices, values, dense_shape = op.inputs
    numbered = SparseTensor(indices, sources.range(size(values)), dense_shape)
    came_from = sparse_reorder(numbered).values
    went_to = invert_permutation(came_from)
    return None, gather(values_grad, went_to), None


@gradient_of(SPARSE_MATMUL)
def SparseTensorDenseMatMulGrad(op: Operation, grad: Tensor) -> Grads:
    """As for a dense product, but of grad @ b.T only the stored places are computed.

    That costs one row for each stored element.
    """
    indices, values, dense_shape, b = op.inputs
    adjoint_a, adjoint_b = op.get_attr("adjoint_a"), op.get_attr("adjoint_b")
    rows, inner = (indices[:, column] for column in ((1, 0) if adjoint_a else (0, 1)))
    values_grad = reduce_sum(
        gather(grad, rows) * gather(transpose(b) if adjoint_b else b, inner), 1
    )
    b_grad = SPARSE_MATMUL(
        indices, values, dense_shape, grad, adjoint_a=not adjoint_a, adjoint_b=False
    )
    return None, values_grad, None, transpose(b_grad) if adjoint_b else b_grad
