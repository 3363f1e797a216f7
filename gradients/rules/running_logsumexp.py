"""Rules for the running log-sum-exp.

Each result is a mixture of its own element and the result before it, in the shares sigmoid(odds)
and sigmoid(-odds). So cotangents go back by a linear recurrence whose factors lie in [0, 1].
"""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.gradients.widening import in_float64
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.math.cumulative import CUMSUM, LINEAR_RECURRENCE
from autodiff.ops.math.running_logsumexp import CUMULATIVE_LOGSUMEXP, RUNNING_LOG_ODDS
from autodiff.ops.math.transcendental import sigmoid


def _through_mixtures(op: Operation, grad: Tensor, *, exclusive: bool) -> Tensor:
    (x, axis), reverse = op.inputs, op.get_attr("reverse")
    odds = RUNNING_LOG_ODDS(x, axis, reverse=reverse)
    kept = sigmoid(-odds)
    if exclusive:
        return sigmoid(odds) * LINEAR_RECURRENCE(kept, grad, axis, reverse=not reverse)
    return sigmoid(odds) * (grad + LINEAR_RECURRENCE(kept, grad * kept, axis, reverse=not reverse))


def _is_exclusive(op: Operation) -> bool:
    return bool(op.attributes.get("exclusive"))


def _reaches_back(op: Operation, counts: Tensor) -> Grads:
    reverse = not op.get_attr("reverse")
    return CUMSUM(counts, op.inputs[1], exclusive=_is_exclusive(op), reverse=reverse), None


@gradient_of(
    CUMULATIVE_LOGSUMEXP,
    footprint=_reaches_back,
    leaves_out=lambda op: (0,) if _is_exclusive(op) else (),
)
@in_float64
def CumulativeLogsumexpGrad(op: Operation, grad: Tensor) -> Grads:
    return _through_mixtures(op, grad, exclusive=_is_exclusive(op)), None


@gradient_of(RUNNING_LOG_ODDS, footprint=_reaches_back)
def RunningLogOddsGrad(op: Operation, grad: Tensor) -> Grads:
    return grad - _through_mixtures(op, grad, exclusive=True), None
