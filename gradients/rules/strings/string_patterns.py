"""Replacing text has no derivative."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.strings import string_patterns as ops

not_differentiable(ops.REGEX_REPLACE, ops.STATIC_REGEX_REPLACE)
