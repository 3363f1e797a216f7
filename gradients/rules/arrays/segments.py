"""Rules for reductions over segments. The sorted ones are made of these."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, Slope, gradient_of
from autodiff.gradients.rules.math.reductions import to_winners
from autodiff.gradients.widening import in_float64
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import segments as ops
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.segment_products import PROD_OF_OTHERS
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import fill
from autodiff.ops.math.reductions import widened


def _spread(segments: Tensor, ids: Tensor, left_out: int = 0) -> Tensor:
    """For each row its segment's value, or `left_out` if its id is negative."""
    spare = fill(concat([[1], shape(segments)[1:]], 0), as_tensor(left_out, segments.dtype))
    return gather(concat([spare, segments], 0), maximum(ids + 1, 0))


@gradient_of(ops.UNSORTED_SUM, linear=True, leaves_out=(0,))
def UnsortedSegmentSumGrad(op: Operation, grad: Tensor) -> Grads:
    return _spread(grad, op.inputs[1]), None, None


@gradient_of(
    ops.UNSORTED_MAX,
    ops.UNSORTED_MIN,
    footprint=UnsortedSegmentSumGrad,
    reduces=True,
    slope=Slope.SMOOTH,
    leaves_out=(0,),
)
def UnsortedSegmentMinOrMaxGrad(op: Operation, grad: Tensor) -> Grads:
    data, ids, count = op.inputs
    best = _spread(op.outputs[0], ids)
    is_best = equal(data, best)
    ties = ops.UNSORTED_SUM(widened(cast(is_best, data.dtype)), ids, count)
    share = widened(_spread(grad, ids)) / _spread(ties, ids, left_out=1)
    return to_winners(share, is_best, best), None, None


@gradient_of(
    ops.UNSORTED_PROD,
    footprint=UnsortedSegmentSumGrad,
    reduces=True,
    slope=Slope.SMOOTH,
    leaves_out=(0,),
)
@in_float64
def UnsortedSegmentProdGrad(op: Operation, grad: Tensor) -> Grads:
    data, ids, _ = op.inputs
    return PROD_OF_OTHERS(ids, data) * _spread(grad, ids), None, None
