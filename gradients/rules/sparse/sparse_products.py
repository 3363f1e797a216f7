"""The rule for a sparse matrix times a dense one. It costs one row for each stored element."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.transposing import transpose
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.sparse.sparse_products import SPARSE_MATMUL


@gradient_of(SPARSE_MATMUL)
def SparseTensorDenseMatMulGrad(op: Operation, grad: Tensor) -> Grads:
    """As for a dense product, but of grad @ b.T only the stored places are computed."""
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
