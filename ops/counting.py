"""Counts that describe a model's answers."""

from __future__ import annotations

from typing import Any

from autodiff.graph import dtypes
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_tensor
from autodiff.ops.effects import require
from autodiff.ops.elementwise import cast, maximum
from autodiff.ops.identities import identity, with_shape
from autodiff.ops.joining import concat, stack
from autodiff.ops.logic import equal
from autodiff.ops.reductions import count_nonzero, reduce_max
from autodiff.ops.scattering import scatter_nd
from autodiff.ops.shaping import shape, size, squeeze
from autodiff.ops.sources import ones_like

__all__ = ["confusion_matrix"]


def without_spare_axis(x: Tensor, other: Tensor) -> Tensor:
    """`x`, less its last axis if that is one more than `other` has, and can be of size 1."""
    is_spare = other.spec.rank is not None and x.spec.rank == other.spec.rank + 1
    return squeeze(x, [-1]) if is_spare and x.shape[-1].is_compatible_with(1) else x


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


@public
def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """Return how many examples, or what weight, had each label (row) and prediction (column).

    >>> tf.confusion_matrix([0, 1, 1], [0, 0, 0]).eval().tolist()
    [[1, 0], [2, 0]]
    """
    with name_scope(name, "confusion_matrix"):
        pair = labels_and_predictions(labels, predictions)
        labels, predictions = (with_shape(cast(x, dtypes.int64), (None,)) for x in pair)
        places = stack([labels, predictions], 1)
        if num_classes is None:
            num_classes = maximum(reduce_max(places) + 1, 0)
        count = cast(num_classes, dtypes.int64)
        in_range = (places >= 0) & (places < count)
        places = require(in_range, places, "a label or a prediction is not in [0, num_classes)")
        if weights is None:
            weights = ones_like(labels)
        weights = shaped_alike(cast(weights, dtype), labels, "each label must have one weight")
        return scatter_nd(places, weights, stack([count, count]))


@public
def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """Return the share of the elements that are 0, as float32. With no elements it is NaN.

    >>> print(tf.nn.zero_fraction([0, 3, 0, 0]).eval())
    0.75
    """
    with name_scope(name, "zero_fraction"):
        value = as_tensor(value)
        count = size(value, out_type=dtypes.int64)
        return identity(cast((count - count_nonzero(value)) / count, dtypes.float32), "fraction")
