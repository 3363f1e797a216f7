"""These ops find positions and then gather, so their gradients are those of `gather`."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.arrays import selecting as ops

not_differentiable(ops.REPEATED_POSITIONS, ops.DISTINCT)
