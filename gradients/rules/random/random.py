"""Draws are constants. What scales them afterwards is differentiated as usual."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.random import random as ops

not_differentiable(ops.MIX_KEY, ops.RANDOM_BITS, ops.RANDOM_UNIFORM, ops.RANDOM_UNIFORM_INT)
not_differentiable(ops.EVENLY_BELOW, ops.RANDOM_STANDARD_NORMAL, ops.TRUNCATED_NORMAL)
