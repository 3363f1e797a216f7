"""Positions in an order have no gradient. That of `sort` is the rule of `Permute`."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.arrays import sorting as ops

not_differentiable(ops.ARGSORT, ops.SEARCH_SORTED, ops.BUCKETIZE)
