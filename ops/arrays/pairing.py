"""Matching labels with predictions, so that a column never broadcasts against a row."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes, specs
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import rank, reshape, shape, size, squeeze


def without_spare_axis(x: Tensor, other: Tensor) -> Tensor:
    """`x`, less its last axis if that is one more than `other` has, and can be of size 1."""
    if x.spec.rank == 0 or not x.shape[-1].is_compatible_with(1):
        return x
    if x.spec.rank is not None and other.spec.rank is not None:
        return squeeze(x, [-1]) if x.spec.rank == other.spec.rank + 1 else x
    if x.spec.rank is not None and x.shape[-1].value is None:
        return x  # It is hardly a column, and would lose its static rank.
    is_spare = equal(rank(x), rank(other) + 1) & equal(concat([[0], shape(x)], 0)[-1], 1)
    return reshape(x, shape(x)[: rank(x) - cast(is_spare, dtypes.int32)])


def shaped_alike(x: Tensor, other: Tensor, message: str) -> Tensor:
    """`x`, checked for the shape of `other`, now if that can be done and else in the run."""
    if not x.shape.is_compatible_with(other.shape):
        raise ValueError(f"The shapes are {x.shape} and {other.shape}, but {message}.")
    # Each is followed by the other, so that the two have one length whatever the ranks are.
    pair = shape(x), shape(other)
    found, expected = (concat([[size(a)], a, b], 0) for a, b in (pair, pair[::-1]))
    return require(equal(found, expected), x, message)


def labels_and_predictions(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    """The two with one shape. A column counts as a vector, and never broadcasts against one."""
    labels, predictions = as_tensor(labels), as_tensor(predictions)
    labels, predictions = (
        without_spare_axis(labels, predictions),
        without_spare_axis(predictions, labels),
    )
    message = "the labels must have the shape of the predictions"
    return shaped_alike(labels, predictions, message), predictions


def never_crossed(x: Tensor, other: Tensor, message: str) -> Tensor:
    """`x`, checked not to broadcast with `other` to more elements than either has."""
    if not (x.spec.is_static and other.spec.is_static):
        counts = [size(y, out_type=dtypes.int64) for y in (x, other, x - other)]
        return require(counts[2] <= maximum(counts[0], counts[1]), x, message)
    both = x.spec.like(specs.broadcast_shapes(x.spec.shape, other.spec.shape))
    if both.least_size > max(x.spec.least_size, other.spec.least_size):
        raise ValueError(f"The shapes are {x.shape} and {other.shape}, but {message}.")
    return x
