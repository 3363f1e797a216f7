"""The rule of a `strided_slice` that could not be written as a subscript."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.arrays.indexing import returned_to_sources
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import strides as ops


@gradient_of(ops.SLICE_BY_MASKS, linear=True, leaves_out=(0,))
def StridedSliceByMasksGrad(op: Operation, grad: Tensor) -> Grads:
    return returned_to_sources(op, grad), None, None, None
