"""Text has no derivative."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.strings import string_patterns, strings

not_differentiable(
    strings.AS_STRING, strings.STRING_JOIN, strings.REDUCE_JOIN, strings.STRING_LENGTH
)
not_differentiable(string_patterns.REGEX_REPLACE, string_patterns.STATIC_REGEX_REPLACE)
not_differentiable(strings.STRING_SPLIT, strings.STRING_SPLIT_V2)
