"""Rules for guarded products. A factor of 0 still has a slope, which the expansions would mask.

`DivNoNan` needs no rule: where its divisor is 0 it really is constant.
"""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import guarded as ops
from autodiff.ops.guarded import log_power_term, power_term
from autodiff.ops.transcendental import log


@gradient_of(ops.XLOGY)
def XlogyGrad(op: Operation, grad: Tensor) -> Grads:
    x, y = op.inputs
    return grad * log(y), grad * ops.XDIVY(x, y, power=1)


@gradient_of(ops.XDIVY)
def XdivyGrad(op: Operation, grad: Tensor) -> Grads:
    (x, y), power = op.inputs, op.attributes["power"]
    return ops.divided(grad, y, power), -power * grad * ops.XDIVY(x, y, power=power + 1)


@gradient_of(ops.POWER_TERM)
def PowerTermGrad(op: Operation, grad: Tensor) -> Grads:
    factor, x, y = op.inputs
    return (
        grad * x**y,
        grad * power_term(factor * y, x, y - 1),
        grad * log_power_term(factor, x, y, 1),
    )


@gradient_of(ops.LOG_POWER_TERM)
def LogPowerTermGrad(op: Operation, grad: Tensor) -> Grads:
    """`logs` is a count, which only these rules set."""
    factor, x, y, logs = op.inputs
    through_power = log_power_term(factor * y, x, y - 1, logs)
    through_logarithm = log_power_term(factor * logs, x, y - 1, logs - 1)
    return (
        grad * log_power_term(1, x, y, logs),
        grad * (through_power + through_logarithm),
        grad * log_power_term(factor, x, y, logs + 1),
        None,
    )
