"""The pieces of a string have no derivative."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.strings import string_splitting as ops

not_differentiable(ops.STRING_SPLIT, ops.STRING_SPLIT_V2)
