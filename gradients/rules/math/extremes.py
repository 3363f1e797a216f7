"""A place is an integer, so no gradient passes through it."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.math.extremes import ARG_MAX, ARG_MIN

not_differentiable(ARG_MAX, ARG_MIN)
