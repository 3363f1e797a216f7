"""Ops whose results move only in steps, and so pass no gradient."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.math import rounding
from autodiff.ops.math.extremes import ARG_MAX, ARG_MIN

# A staircase passes no gradient, so `x - floor(x)` has slope 1 throughout.
not_differentiable(rounding.FLOOR, rounding.CEIL, rounding.RINT, rounding.ROUND)
# A place is an integer, so no gradient passes through it.
not_differentiable(ARG_MAX, ARG_MIN)
