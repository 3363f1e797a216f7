"""The values of `top_k` are gathered, so they go through its expansion. The places have no rule."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.arrays import ranking as ops

not_differentiable(ops.TOP_PLACES, ops.IN_TOP_K)
