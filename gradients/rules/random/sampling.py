"""Classes have no gradient. A shuffle goes through its expansion, which finds the same order."""

from __future__ import annotations

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.random import sampling as ops

not_differentiable(ops.CLASSES_AT, ops.MULTINOMIAL)
