"""A summary is text, which has no derivative."""

from autodiff.gradients.registry import not_differentiable
from autodiff.ops.outside import summaries as ops

not_differentiable(ops.SCALAR_SUMMARY, ops.HISTOGRAM_SUMMARY, ops.IMAGE_SUMMARY, ops.TEXT_SUMMARY)
not_differentiable(ops.MERGE_SUMMARY)
