"""Rules for the ops that check, print, call Python, or take data in and out."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, Slope, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.outside import callbacks, checks, iterators, printing, summaries

not_differentiable(checks.ASSERT, printing.PRINT_V2, printing.STRING_FORMAT)
# A summary is text, which has no derivative.
not_differentiable(summaries.SCALAR_SUMMARY, summaries.HISTOGRAM_SUMMARY, summaries.IMAGE_SUMMARY)
not_differentiable(summaries.TEXT_SUMMARY, summaries.MERGE_SUMMARY)
# An element of a dataset is data: no gradient goes back to what the dataset was made from.
not_differentiable(
    iterators.MAKE_ITERATOR, iterators.ITERATOR_GET_NEXT, iterators.ITERATOR_TO_STRING_HANDLE
)


@gradient_of(checks.CHECK_NUMERICS, slope=Slope.CONSTANT, adjoint=True)
def CheckNumericsGrad(op: Operation, grad: Tensor) -> Grads:
    return checks.check_numerics(grad, f"in the gradient of {op.attributes['message']}")


@gradient_of(printing.PRINT, transparent=True, linear=True)
def PrintGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, *[None] * (len(op.inputs) - 1)


@gradient_of(callbacks.PY_FUNC, callbacks.PY_FUNC_STATELESS)
def UnknownGradient(op: Operation, *grads: Tensor) -> Grads:
    """A Python function has a derivative that we cannot know, which differs from having none."""
    raise LookupError(
        f"No gradient is known for the Python function of the {origin_of(op)}\n"
        f"Give it one with tf.custom_gradient or gradient_override_map({{'{op.type}': ...}}), "
        "or cut the path with tf.stop_gradient."
    )
