"""The rule of `reduce_logsumexp`, whose expansion has a kink at ties that the op lacks."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.rules.math.reductions import SumGrad, with_kept_axes
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import where_v2
from autodiff.ops.math.logsumexp import LOG_SUM_EXP, shifted
from autodiff.ops.math.reductions import reduce_sum, widened


@gradient_of(LOG_SUM_EXP, footprint=SumGrad, reduces=True)
def ReduceLogSumExpGrad(op: Operation, grad: Tensor) -> Grads:
    """The softmax. Written as exp(x - result) it would lose digits where x is large."""
    x, axes = op.inputs
    _, is_masked, weights = shifted(widened(x), axes)
    total = where_v2(is_masked, 1, reduce_sum(weights, axes, keepdims=True))
    share = where_v2(is_masked, 0, widened(with_kept_axes(op, grad))) / total
    return cast(share * weights, x.dtype), None
