"""Text has no derivative."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.strings import strings as ops

not_differentiable(ops.AS_STRING, ops.STRING_JOIN, ops.REDUCE_JOIN, ops.STRING_LENGTH)
