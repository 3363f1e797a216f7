"""Matching labels with predictions, and counts of integers, zeros and a model's answers.

A column of labels never broadcasts against a row of predictions.
"""

from __future__ import annotations

from numbers import Integral
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor, refine_shape
from autodiff.ops.arrays.scattering import scatter_nd
from autodiff.ops.arrays.segments import UNSORTED_SUM, segment_count
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rank, reshape, shape, size, squeeze
from autodiff.ops.base.sources import ones_like
from autodiff.ops.math.reductions import count_nonzero, reduce_max

__all__ = ["bincount", "confusion_matrix"]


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


@public
def bincount(
    arr: Any,
    weights: Any = None,
    minlength: Any = None,
    maxlength: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Return how often each of 0, 1, ... occurs, or the sum of the weights of its occurrences.

    Numbers from `maxlength` up are left out. `dtype` is that of the counts; weights keep theirs.

    >>> tf.bincount([1, 3, 1]).eval().tolist()
    [0, 2, 0, 1]
    """
    with name_scope(name, "bincount") as scope:
        numbers = as_indices(arr)
        specs.same_dtype(numbers.spec, among=dtypes.INDICES)
        weights = ones_like(numbers, dtype) if weights is None else as_tensor(weights)
        if not specs.compatible(numbers.spec.shape, weights.spec.shape):
            raise ValueError(
                f"bincount needs weights in the shape of {numbers.spec}, not {weights.spec}."
            )
        count = _bin_count(numbers, minlength, maxlength)
        numbers = require(numbers >= 0, numbers, "bincount takes no negative numbers")
        if maxlength is not None:
            numbers = where_v2(cast(numbers, count.dtype) < count, numbers, -1)
        totals = UNSORTED_SUM(weights, numbers, count, name=scope)
        refine_shape(totals, [None])
        return totals


def _bin_count(numbers: Tensor, least: Any, most: Any) -> Tensor:
    def length(bound: Any) -> Tensor:
        return cast(as_indices(bound), dtypes.int64)

    are_numbers = isinstance(least, Integral) and isinstance(most, Integral)
    if are_numbers and least > most:
        raise ValueError(f"bincount got a minlength of {least}, above its maxlength of {most}.")
    if most is not None and (least is most or (are_numbers and least == most)):
        return length(most)  # The shape is then fixed, so the op can run natively.
    count = segment_count(numbers)
    count = count if least is None else maximum(count, length(least))
    return count if most is None else minimum(count, length(most))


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
