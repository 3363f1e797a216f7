"""The rules of `norm`, and of the direction that its gradient is made of.

At the origin a norm has the subgradient 0 and no second derivative. Each slope here is 0 there,
and itself has a slope of NaN there, so a higher order is never a quiet, wrong number.
"""

from __future__ import annotations

import math

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.gradients.rules.math.reductions import SumGrad, to_winners, with_kept_axes
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.elementwise import cast, sign
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.linalg.norms import DIRECTION, LEADS, NORM
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import sqrt


def _if_largest(op: Operation) -> tuple[int, ...]:
    return (0,) if op.attributes["ord"] == math.inf else ()


@gradient_of(NORM, footprint=SumGrad, reduces=True, leaves_out=_if_largest)
@in_float32
def NormGrad(op: Operation, grad: Tensor) -> Grads:
    x, axes = op.inputs
    ord, norm = op.attributes["ord"], with_kept_axes(op, op.outputs[0])
    if ord == math.inf:
        winners = equal(abs(x), norm)
        chosen = cast(winners, x.dtype)
        slope = _flat_slope(x, norm) * chosen / reduce_sum(chosen, axes, keepdims=True)
        return to_winners(with_kept_axes(op, grad) * slope, winners, norm), None
    slope = (
        _flat_slope(x, norm) if ord == 1 else _round_slope(DIRECTION(x, axes, ord=ord), ord, norm)
    )
    return with_kept_axes(op, grad) * slope, None


def _flat_slope(x: Tensor, norm: Tensor) -> Tensor:
    # This factor is 1 wherever it matters. The root is there for its infinite slope at 0.
    return sign(x) * sign(sqrt(norm))


def _round_slope(direction: Tensor, ord: float, norm: Tensor) -> Tensor:
    if ord % 2 == 0:
        return direction if ord == 2 else direction ** (ord - 1)
    at_origin = cast(equal(norm, 0), norm.dtype)
    return sign(direction) * (abs(direction) + at_origin) ** (ord - 1)


not_differentiable(LEADS)


def _whole_vectors(op: Operation, counts: Tensor) -> Grads:
    """Each element of a direction depends on all of its vector."""
    x, axes = op.inputs
    return broadcast_to(reduce_sum(counts, axes, keepdims=True), shape(x)), None


@gradient_of(DIRECTION, footprint=_whole_vectors)
def DirectionGrad(op: Operation, grad: Tensor) -> Grads:
    """(grad - slope * sum(direction * grad)) / norm, where `slope` is the norm's.

    If one element makes up most of the norm, its two terms all but cancel. The formula maps any
    multiple of `slope` to 0, so first take away the one that leaves that element no cotangent.
    """
    (x, axes), direction, ord = op.inputs, op.outputs[0], op.attributes["ord"]
    norm = NORM(x, axes, ord=ord, keep_dims=True)
    slope, scaled = _round_slope(direction, ord, norm), grad / norm
    leads = LEADS(slope * direction)
    multiple = reduce_sum(where_v2(leads, scaled / slope, 0), axes, keepdims=True)
    rest = where_v2(leads, 0, scaled - multiple * slope)
    return rest - slope * reduce_sum(direction * rest, axes, keepdims=True), None
