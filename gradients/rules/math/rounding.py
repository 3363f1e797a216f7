"""A staircase passes no gradient, so `x - floor(x)` has slope 1 throughout."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.math import rounding as ops

not_differentiable(ops.FLOOR, ops.CEIL, ops.RINT, ops.ROUND)
