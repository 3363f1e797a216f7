"""A Python function has a derivative that we cannot know, which is not the same as having none."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.outside import callbacks as ops


@gradient_of(ops.PY_FUNC, ops.PY_FUNC_STATELESS)
def UnknownGradient(op: Operation, *grads: Tensor) -> Grads:
    raise LookupError(
        f"No gradient is known for the Python function of the {origin_of(op)}\n"
        f"Give it one with tf.custom_gradient or gradient_override_map({{'{op.type}': ...}}), "
        "or cut the path with tf.stop_gradient."
    )
