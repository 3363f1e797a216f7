"""Rules for functions of elements. Each reads as its formula: the builder undoes broadcasting."""

from __future__ import annotations

import math
from collections.abc import Callable

from autodiff.gradients.cotangents import Cotangent, Mask
from autodiff.gradients.registry import Grads, Slope, gradient_of, not_differentiable
from autodiff.gradients.widening import in_float32
from autodiff.graph.op_types import OpType
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.complex_numbers import times_i
from autodiff.ops.base.conversion import as_tensor, operands
from autodiff.ops.base.elementwise import RECIPROCAL
from autodiff.ops.math import guarded, rounding, special
from autodiff.ops.math import transcendental as ops
from autodiff.ops.math.division import FLOOR_DIV, FLOOR_MOD, TRUNCATE_DIV, TRUNCATE_MOD
from autodiff.ops.math.extremes import ARG_MAX, ARG_MIN
from autodiff.ops.math.guarded import MASKED_PRODUCT, SCALED_QUOTIENT, log_power_term, power_term
from autodiff.ops.math.special import POLYGAMMA_RISE, POLYGAMMA_TERM, polygamma


def unary_rule(
    definition: OpType,
    formula: Callable[[Tensor, Tensor, Tensor], Tensor],
    slope: Slope = Slope.SINGULAR,
) -> None:
    """Register `formula(grad, x, y)` for the op that takes x to y. It runs in at least float32."""

    def rule(op: Operation, grad: Tensor) -> Grads:
        return formula(grad, op.inputs[0], op.outputs[0])

    rule.__name__ = f"{definition.name}Grad"
    gradient_of(definition, slope=slope)(in_float32(rule))


def _over_roots(x: Tensor, other: Tensor) -> Tensor:
    """1 / (sqrt(x + 1) * sqrt(other)). On a cut, the sign of a zero imaginary part tells x's side.
    Adding a real number would lose that sign, but taking one away keeps it."""
    return ops.rsqrt(other) * ops.rsqrt(x - -1)


def _slope_of_asin(x: Tensor) -> Tensor:
    return _over_roots(x, -(x - 1)) if x.dtype.is_complex else ops.rsqrt(ops.ONE_MINUS_SQUARE(x))


def _slope_of_tan(x: Tensor, y: Tensor) -> Tensor:
    """Far from the real axis y is close to i, so 1 + y**2 would cancel."""
    return ops.SECH_SQUARED(times_i(x)) if x.dtype.is_complex else 1 + y * y


def _over_radius(grad: Tensor, x: Tensor) -> Tensor:
    """grad / sqrt(1 + x**2)"""
    if x.dtype.is_complex:
        return grad * _slope_of_asin(times_i(x))
    return grad / ops.HYPOT(*operands(x, 1))


unary_rule(RECIPROCAL, lambda grad, x, y: -grad * y * y)
unary_rule(ops.SQRT, lambda grad, x, y: 0.5 * grad / y)
unary_rule(ops.EXP, lambda grad, x, y: grad * y)
unary_rule(ops.LOG, lambda grad, x, y: grad / x)
unary_rule(ops.SIN, lambda grad, x, y: grad * ops.cos(x), Slope.SMOOTH)
unary_rule(ops.COS, lambda grad, x, y: -grad * ops.sin(x), Slope.SMOOTH)
unary_rule(ops.TANH, lambda grad, x, y: grad * ops.SECH_SQUARED(x), Slope.SMOOTH)
unary_rule(ops.SIGMOID, lambda grad, x, y: grad * (0.25 * ops.SECH_SQUARED(0.5 * x)), Slope.SMOOTH)
unary_rule(ops.SECH_SQUARED, lambda grad, x, y: grad * (-2 * ops.tanh(x) * y), Slope.SMOOTH)
unary_rule(ops.LOG_SIGMOID, lambda grad, x, y: grad * ops.sigmoid(-x), Slope.SMOOTH)
unary_rule(ops.RSQRT, lambda grad, x, y: -0.5 * grad * y / x)
unary_rule(ops.EXPM1, lambda grad, x, y: grad * ops.exp(x))
unary_rule(ops.LOG1P, lambda grad, x, y: grad / (1 + x))
unary_rule(ops.TAN, lambda grad, x, y: grad * _slope_of_tan(x, y))
unary_rule(ops.SINH, lambda grad, x, y: grad * ops.cosh(x))
unary_rule(ops.COSH, lambda grad, x, y: grad * ops.sinh(x))
unary_rule(ops.ASIN, lambda grad, x, y: grad * _slope_of_asin(x))
unary_rule(ops.ACOS, lambda grad, x, y: -grad * _slope_of_asin(x))
unary_rule(ops.ASINH, lambda grad, x, y: _over_radius(grad, x), Slope.SMOOTH)
unary_rule(ops.ACOSH, lambda grad, x, y: grad * _over_roots(x, x - 1))
unary_rule(ops.ATANH, lambda grad, x, y: grad / ops.ONE_MINUS_SQUARE(x))
unary_rule(ops.ONE_MINUS_SQUARE, lambda grad, x, y: grad * (-2 * x), Slope.SMOOTH)
not_differentiable(ops.RADIUS_UNIT)


@gradient_of(ops.ATAN, slope=Slope.SMOOTH)
@in_float32
def AtanGrad(op: Operation, grad: Tensor) -> Grads:
    (x,) = op.inputs
    if x.dtype.is_complex:
        return grad / (1 - times_i(x)) / (1 + times_i(x))
    radius = ops.HYPOT(*operands(x, 1))
    return grad / radius / radius


@gradient_of(ops.ATAN2)
@in_float32
def Atan2Grad(op: Operation, grad: Tensor) -> Grads:
    unit = ops.RADIUS_UNIT(*op.inputs)
    y, x = (side / unit for side in op.inputs)
    square = x * x + y * y
    return SCALED_QUOTIENT(grad, x / square, unit), -SCALED_QUOTIENT(grad, y / square, unit)


@gradient_of(ops.HYPOT)
def HypotGrad(op: Operation, grad: Tensor) -> Grads:
    return [grad * (side / op.outputs[0]) for side in op.inputs]


def _slope_of_erf(x: Tensor) -> Tensor:
    return 2 / math.sqrt(math.pi) * ops.exp(-x * x)


unary_rule(special.ERF, lambda grad, x, y: grad * _slope_of_erf(x), Slope.SMOOTH)
unary_rule(special.ERFC, lambda grad, x, y: -grad * _slope_of_erf(x), Slope.SMOOTH)
unary_rule(special.LGAMMA, lambda grad, x, y: grad * special.digamma(x))
unary_rule(special.DIGAMMA, lambda grad, x, y: POLYGAMMA_TERM(*operands(grad, 1, x)))


@gradient_of(special.POLYGAMMA)
@in_float32
def PolygammaGrad(op: Operation, grad: Tensor) -> Grads:
    """The order is a whole number, so like an integer it has no gradient."""
    order, x = op.inputs
    return None, POLYGAMMA_TERM(grad, order + 1, x)


@gradient_of(POLYGAMMA_TERM)
def PolygammaTermGrad(op: Operation, grad: Tensor) -> Grads:
    scale, order, x = op.inputs
    return POLYGAMMA_TERM(grad, order, x), None, POLYGAMMA_TERM(grad * scale, order + 1, x)


# The derivative of a difference of polygammas is such a difference again.
@gradient_of(POLYGAMMA_RISE)
def PolygammaRiseGrad(op: Operation, grad: Tensor) -> Grads:
    order, x, step = op.inputs
    return None, grad * POLYGAMMA_RISE(order + 1, x, step), grad * polygamma(order + 1, x + step)


# A staircase passes no gradient, so `x - floor(x)` has slope 1 throughout.
not_differentiable(rounding.FLOOR, rounding.CEIL, rounding.RINT, rounding.ROUND)
# A place is an integer, so no gradient passes through it.
not_differentiable(ARG_MAX, ARG_MIN)
# A whole quotient is a staircase, so only the remainders have slopes.
not_differentiable(FLOOR_DIV, TRUNCATE_DIV)


@gradient_of(FLOOR_MOD, TRUNCATE_MOD)
@in_float32
def ModGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    # x / y can round up to a whole number that the remainder did not reach, so count from that.
    return grad, -grad * (((x - op.outputs[0]) / y + 0.5) // 1)


# In a guarded product a factor of 0 still has a slope, which the expansion would mask. `DivNoNan`
# needs no rule: where its divisor is 0 it really is constant.
@gradient_of(SCALED_QUOTIENT)
def ScaledQuotientGrad(op: Operation, grad: Tensor) -> Grads:
    factor, x, y = op.inputs
    return (
        SCALED_QUOTIENT(grad, x, y),
        SCALED_QUOTIENT(grad, factor, y),
        -SCALED_QUOTIENT(grad, op.outputs[0], y),
    )


@gradient_of(guarded.MUL_NO_NAN)
def MulNoNanGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return guarded.MUL_NO_NAN(grad, y), guarded.MUL_NO_NAN(x, grad)


@gradient_of(guarded.XLOGY)
@in_float32
def XlogyGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * ops.log(y), guarded.XDIVY(grad, x, y, power=1)


@gradient_of(guarded.XDIVY)
def XdivyGrad(op: Operation, grad: Tensor) -> Grads:
    (scale, x, y), power = op.inputs, op.attributes["power"]
    return (
        guarded.XDIVY(grad, x, y, power=power),
        guarded.divided(grad, scale, y, power),
        -power * guarded.XDIVY(grad * scale, x, y, power=power + 1),
    )


@gradient_of(guarded.POWER_TERM)
def PowerTermGrad(op: Operation, grad: Tensor) -> Grads:
    scale, factor, x, y = op.inputs
    return (
        power_term(grad, factor, x, y),
        power_term(grad * scale, 1, x, y),
        power_term(grad * scale, factor * y, x, y - 1),
        log_power_term(grad * scale, factor, x, y, 1),
    )


@gradient_of(guarded.LOG_POWER_TERM)
def LogPowerTermGrad(op: Operation, grad: Tensor) -> Grads:
    """`logs` is a count, which only these rules set."""
    scale, factor, x, y, logs = op.inputs
    through_power = log_power_term(grad * scale, factor * y, x, y - 1, logs)
    through_logarithm = log_power_term(grad * scale, factor * logs, x, y - 1, logs - 1)
    return (
        log_power_term(grad, factor, x, y, logs),
        log_power_term(grad * scale, 1, x, y, logs),
        through_power + through_logarithm,
        log_power_term(grad * scale, factor, x, y, logs + 1),
        None,
    )


# A masked product follows the product rule, under the same masks.
def _times(grad: Tensor, factor: Tensor, is_used: Tensor) -> Tensor | Cotangent:
    if is_used.spec.entries == (True,):
        return grad * factor
    product = MASKED_PRODUCT(grad * factor, grad, as_tensor(True), factor, is_used)
    return Cotangent(product, Mask(None, is_used, is_soft=True))


@gradient_of(MASKED_PRODUCT, leaves_out=(1, 3))
def MaskedProductGrad(op: Operation, grad: Tensor) -> Grads:
    _, left, left_used, right, right_used = op.inputs
    return None, _times(grad, right, right_used), None, _times(grad, left, left_used), None
