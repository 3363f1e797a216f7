"""As in TensorFlow, no gradient passes a write to a variable."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.state import variable_writes as ops

not_differentiable(ops.BELOW_LIMIT, ops.COUNT_UP_TO, ops.BLEND)
