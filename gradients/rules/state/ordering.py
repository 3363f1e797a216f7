"""As in TensorFlow, no gradient passes a write to a variable."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.state import ordering as ops

not_differentiable(ops.TAKE_TURN)
