"""Random draws and text, which have no derivative."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.random import random, sampling
from autodiff.ops.strings import string_patterns, strings

# Draws are constants. What scales them afterwards is differentiated as usual.
not_differentiable(random.MIX_KEY, random.RANDOM_BITS)
not_differentiable(random.RANDOM_UNIFORM, random.RANDOM_UNIFORM_INT)
not_differentiable(random.EVENLY_BELOW, random.RANDOM_STANDARD_NORMAL, random.TRUNCATED_NORMAL)
# Classes have no gradient. A shuffle goes through its expansion, which finds the same order.
not_differentiable(sampling.CLASSES_AT, sampling.MULTINOMIAL)

not_differentiable(
    strings.AS_STRING, strings.STRING_JOIN, strings.REDUCE_JOIN, strings.STRING_LENGTH
)
not_differentiable(string_patterns.REGEX_REPLACE, string_patterns.STATIC_REGEX_REPLACE)
not_differentiable(strings.STRING_SPLIT, strings.STRING_SPLIT_V2)
