"""As in TensorFlow, no gradient passes through a hash table."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.state import tables as ops

not_differentiable(ops.FIND, ops.SIZE, ops.EXPORT, ops.CHECK_KEYS)
not_differentiable(ops.CHANGE, ops.INSERT, ops.REMOVE, ops.IMPORT)
