"""The rule for matrix products."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.products import AXES_LAST, MATMUL, matmul
from autodiff.ops.math.reductions import SUM_TO

not_differentiable(AXES_LAST)


@gradient_of(MATMUL)
def MatMulGrad(op: Operation, grad: Tensor) -> Grads:
    a, b = op.inputs
    flip_a, flip_b = op.get_attr("transpose_a"), op.get_attr("transpose_b")
    to_a = matmul(b, grad, flip_b, True) if flip_a else matmul(grad, b, False, not flip_b)
    to_b = matmul(grad, a, True, flip_a) if flip_b else matmul(a, grad, not flip_a, False)
    if a.spec.rank == b.spec.rank == 2:
        return to_a, to_b
    return SUM_TO(to_a, shape(a)), SUM_TO(to_b, shape(b))
