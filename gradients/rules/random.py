"""Random ops have no rules of their own."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.random import random, sampling

# Draws are constants. What scales them afterwards is differentiated as usual.
not_differentiable(random.MIX_KEY, random.RANDOM_BITS)
not_differentiable(random.RANDOM_UNIFORM, random.RANDOM_UNIFORM_INT)
not_differentiable(random.EVENLY_BELOW, random.RANDOM_STANDARD_NORMAL, random.TRUNCATED_NORMAL)
# Classes have no gradient. A shuffle goes through its expansion, which finds the same order.
not_differentiable(sampling.CLASSES_AT, sampling.MULTINOMIAL)
