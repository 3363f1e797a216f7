"""Rules for reads and writes at tuples of indices. Each costs only the elements that it names."""

from __future__ import annotations

from autodiff.gradients.cotangents import Update
from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import scattering as ops
from autodiff.ops.arrays.indexing import IndexedSlices, most_repeats
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import zeros_like

not_differentiable(ops.IS_LAST)


@gradient_of(ops.GATHER_ND, linear=True, leaves_out=(0,))
def GatherNdGrad(op: Operation, grad: Tensor) -> Grads:
    x, indices = op.inputs
    names_rows = (indices.spec.shape or ())[1:] == (1,) and not op.get_attr("batch_dims")
    if names_rows:
        return IndexedSlices(grad, indices[:, 0], shape(x)), None

    def add(total: Tensor, part: Tensor) -> Tensor:
        return ops.SCATTER_ADD(total, indices, part, **op.attributes)

    return Update(grad, add, most_repeats(indices)), None


@gradient_of(ops.SCATTER_ND, linear=True)
def ScatterNdGrad(op: Operation, grad: Tensor) -> Grads:
    return None, ops.gather_nd(grad, op.inputs[0]), None


@gradient_of(ops.SCATTER_ADD, linear=True)
def TensorScatterAddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, None, ops.GATHER_ND(grad, op.inputs[1], **op.attributes)


@gradient_of(ops.SCATTER_UPDATE, linear=True, leaves_out=(0, 2))
def TensorScatterUpdateGrad(op: Operation, grad: Tensor) -> Grads:
    """What was written over gets nothing, be it an old element or an earlier update."""
    indices = op.inputs[1]
    rows = ops.gather_nd(grad, indices)
    lasting = where_v2(align_leading(ops.IS_LAST(indices), rows), rows, 0)
    return ops.tensor_scatter_nd_update(grad, indices, zeros_like(rows)), None, lasting


not_differentiable(
    ops.SCATTER_MULTIPLY, ops.SCATTER_DIVIDE, ops.SCATTER_MINIMUM, ops.SCATTER_MAXIMUM
)
