"""Rules for guarded products. A factor of 0 still has a slope, which the expansions would mask.

`DivNoNan` needs no rule: where its divisor is 0 it really is constant.
"""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.widening import in_float32
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.math import guarded as ops
from autodiff.ops.math.guarded import SCALED_QUOTIENT, log_power_term, power_term
from autodiff.ops.math.transcendental import log


@gradient_of(SCALED_QUOTIENT)
def ScaledQuotientGrad(op: Operation, grad: Tensor) -> Grads:
    factor, x, y = op.inputs
    return (
        SCALED_QUOTIENT(grad, x, y),
        SCALED_QUOTIENT(grad, factor, y),
        -SCALED_QUOTIENT(grad, op.outputs[0], y),
    )


@gradient_of(ops.MUL_NO_NAN)
def MulNoNanGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return ops.MUL_NO_NAN(grad, y), ops.MUL_NO_NAN(x, grad)


@gradient_of(ops.XLOGY)
@in_float32
def XlogyGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * log(y), ops.XDIVY(grad, x, y, power=1)


@gradient_of(ops.XDIVY)
def XdivyGrad(op: Operation, grad: Tensor) -> Grads:
    (scale, x, y), power = op.inputs, op.attributes["power"]
    return (
        ops.XDIVY(grad, x, y, power=power),
        ops.divided(grad, scale, y, power),
        -power * ops.XDIVY(grad * scale, x, y, power=power + 1),
    )


@gradient_of(ops.POWER_TERM)
def PowerTermGrad(op: Operation, grad: Tensor) -> Grads:
    scale, factor, x, y = op.inputs
    return (
        power_term(grad, factor, x, y),
        power_term(grad * scale, 1, x, y),
        power_term(grad * scale, factor * y, x, y - 1),
        log_power_term(grad * scale, factor, x, y, 1),
    )


@gradient_of(ops.LOG_POWER_TERM)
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
