"""Keras's loss functions: one loss for each example, with no weights and no collection."""

from __future__ import annotations

import math
from typing import Any

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.counting import never_crossed
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast, maximum, minimum, square
from autodiff.ops.base.logic import equal, not_equal, where_v2
from autodiff.ops.base.shaping import reshape, shape, transpose
from autodiff.ops.linalg.norms import clip_by_value
from autodiff.ops.math.guarded import multiply_no_nan
from autodiff.ops.math.reductions import reduce_all, reduce_max, reduce_mean, reduce_sum
from autodiff.ops.math.transcendental import SIGMOID, exp, log, log1p, sigmoid, sinh
from autodiff.ops.nn.activations import softplus
from autodiff.ops.nn.cross_entropies import (
    sigmoid_cross_entropy_with_logits,
    sparse_softmax_cross_entropy_with_logits,
)
from autodiff.ops.nn.normalization import l2_normalize
from autodiff.ops.nn.softmax import SOFTMAX, log_softmax

EPSILON = 1e-7
"""Keras keeps probabilities and divisors this far from 0, which is part of each definition."""


def _paired(y_true: Any, y_pred: Any) -> tuple[Tensor, Tensor]:
    """Both in the dtype of the predictions. A column against a row must not become a matrix."""
    y_pred = as_tensor(y_pred)
    if y_pred.dtype.is_complex:
        raise TypeError(
            f"Keras's losses take real numbers, not {y_pred!r}. Use tf.abs of the error."
        )
    message = "y_true must have the shape of y_pred"
    return never_crossed(implicit_cast(y_true, y_pred.dtype), y_pred, message), y_pred


@public
def mean_squared_error(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean of `(y_pred - y_true) ** 2` along the last axis.

    >>> tf.keras.losses.mean_squared_error([[0, 0]], [[1.0, 3.0]]).eval().tolist()
    [5.0]
    """
    y_true, y_pred = _paired(y_true, y_pred)
    return reduce_mean(square(y_pred - y_true), -1)


@public
def mean_absolute_error(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean of `abs(y_pred - y_true)` along the last axis.

    >>> print(tf.keras.losses.mean_absolute_error([0, 0], [1.0, -3.0]).eval())
    2.0
    """
    y_true, y_pred = _paired(y_true, y_pred)
    return reduce_mean(abs(y_pred - y_true), -1)


@public
def mean_absolute_percentage_error(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean of `100 * abs((y_pred - y_true) / y_true)` along the last axis.

    >>> print(tf.keras.losses.mean_absolute_percentage_error([4], [5.0]).eval())
    25.0
    """
    y_true, y_pred = _paired(y_true, y_pred)
    return 100 * reduce_mean(abs(y_pred - y_true) / maximum(abs(y_true), EPSILON), -1)


@public
def mean_squared_logarithmic_error(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean squared error of `log(1 + y)`, in which a negative y counts as 0.

    >>> print(tf.keras.losses.mean_squared_logarithmic_error([-5], [0.0]).eval())
    0.0
    """
    return mean_squared_error(*(log1p(maximum(y, EPSILON)) for y in _paired(y_true, y_pred)))


@public
def huber(y_true: Any, y_pred: Any, delta: Any = 1.0) -> Tensor:
    """Return the mean of half the squared error, continued as a line beyond an error of `delta`.

    >>> print(tf.keras.losses.huber([0, 0], [1.0, 3.0]).eval())
    1.5
    """
    y_true, y_pred = _paired(y_true, y_pred)
    error, delta = y_pred - y_true, implicit_cast(delta, y_pred.dtype)
    costs = where_v2(abs(error) <= delta, square(error) / 2, delta * (abs(error) - delta / 2))
    return reduce_mean(costs, -1)


@public
def log_cosh(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean of `log(cosh(y_pred - y_true))` along the last axis.

    >>> print(tf.keras.losses.log_cosh([1], [1.0]).eval())
    0.0
    """
    y_true, y_pred = _paired(y_true, y_pred)
    error = y_pred - y_true
    # The first form would overflow far from 0, and the second lose its digits near it.
    near = log1p(2 * square(sinh(minimum(maximum(error, -2), 2) / 2)))
    far = abs(error) + softplus(-2 * abs(error)) - math.log(2)
    return reduce_mean(where_v2(abs(error) < 1, near, far), -1)


@public
def poisson(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean of `y_pred - y_true * log(y_pred)` along the last axis.

    >>> print(tf.keras.losses.poisson([0], [2.0]).eval())
    2.0
    """
    y_true, y_pred = _paired(y_true, y_pred)
    return reduce_mean(y_pred - y_true * log(y_pred + EPSILON), -1)


@public
def kl_divergence(y_true: Any, y_pred: Any) -> Tensor:
    """Return the sum of `y_true * log(y_true / y_pred)` along the last axis.

    >>> print(tf.keras.losses.kl_divergence([0.5, 0.5], [0.5, 0.5]).eval())
    0.0
    """
    y_true, y_pred = (clip_by_value(y, EPSILON, 1) for y in _paired(y_true, y_pred))
    return reduce_sum(y_true * log(y_true / y_pred), -1)


@public
def cosine_similarity(y_true: Any, y_pred: Any, axis: Any = -1) -> Tensor:
    """Return minus the cosine of the angle between the two, so that -1 is the best.

    >>> print(tf.keras.losses.cosine_similarity([2, 0], [3.0, 0.0]).eval())
    -1.0
    """
    y_true, y_pred = (l2_normalize(y, axis) for y in _paired(y_true, y_pred))
    return -reduce_sum(y_true * y_pred, axis)


def _shortfalls(y_true: Any, y_pred: Any) -> Tensor:
    y_true, y_pred = _paired(y_true, y_pred)
    is_binary = reduce_all(equal(y_true, 0) | equal(y_true, 1))
    return maximum(1 - where_v2(is_binary, 2 * y_true - 1, y_true) * y_pred, 0)


@public
def hinge(y_true: Any, y_pred: Any) -> Tensor:
    """Return the mean of `max(1 - y_true * y_pred, 0)`. Among labels of 0 and 1, 0 stands for -1.

    >>> print(tf.keras.losses.hinge([0, 1], [2.0, 2.0]).eval())
    1.5
    """
    return reduce_mean(_shortfalls(y_true, y_pred), -1)


@public
def squared_hinge(y_true: Any, y_pred: Any) -> Tensor:
    """Return what `hinge` does, with each term squared.

    >>> print(tf.keras.losses.squared_hinge([0, 1], [2.0, 2.0]).eval())
    4.5
    """
    return reduce_mean(square(_shortfalls(y_true, y_pred)), -1)


@public
def categorical_hinge(y_true: Any, y_pred: Any) -> Tensor:
    """Return by how much the true class's score fails to lead the others, and 0, by 1.

    >>> print(tf.keras.losses.categorical_hinge([0, 1], [2.0, 2.5]).eval())
    0.5
    """
    y_true, y_pred = _paired(y_true, y_pred)
    return maximum(reduce_max((1 - y_true) * y_pred, -1) - reduce_sum(y_true * y_pred, -1) + 1, 0)


def _clipped(probabilities: Tensor) -> Tensor:
    clipped: Tensor = clip_by_value(probabilities, EPSILON, 1 - EPSILON)
    return clipped


def _smoothed(y_true: Tensor, share: Any, classes: Any) -> Tensor:
    spread = implicit_cast(share, y_true.dtype)
    return y_true * (1 - spread) + spread / cast(classes, y_true.dtype)


def _binary_terms(y_true: Tensor, y_pred: Tensor, from_logits: bool) -> Tensor:
    """As in Keras, the result of a sigmoid is traced back to its logits, and so is not clipped."""
    if from_logits or y_pred.op.definition is SIGMOID:
        logits = y_pred if from_logits else y_pred.op.inputs[0]
        return sigmoid_cross_entropy_with_logits(y_true, logits)
    chance = _clipped(y_pred)
    return -y_true * log(chance + EPSILON) - (1 - y_true) * log(1 - chance + EPSILON)


@public
def binary_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0.0, axis: Any = -1
) -> Tensor:
    """Return the mean of `-y_true * log(y_pred) - (1 - y_true) * log(1 - y_pred)` along an axis.

    >>> print(tf.keras.losses.binary_crossentropy([0, 1], [100.0, 100.0], from_logits=True).eval())
    50.0
    """
    y_true, y_pred = _paired(y_true, y_pred)
    terms = _binary_terms(_smoothed(y_true, label_smoothing, 2), y_pred, from_logits)
    return reduce_mean(terms, axis)


@public
def binary_focal_crossentropy(
    y_true: Any,
    y_pred: Any,
    apply_class_balancing: bool = False,
    alpha: Any = 0.25,
    gamma: Any = 2.0,
    from_logits: bool = False,
    label_smoothing: Any = 0.0,
    axis: Any = -1,
) -> Tensor:
    """Return `binary_crossentropy`, with each term times the chance of a miss to the `gamma`.

    With class balancing, the label 1 has the weight `alpha`, and 0 the weight `1 - alpha`.

    >>> print(tf.keras.losses.binary_focal_crossentropy([0], [100.0], from_logits=True).eval())
    100.0
    """
    y_true, y_pred = _paired(y_true, y_pred)
    y_true = _smoothed(y_true, label_smoothing, 2)
    chance = sigmoid(y_pred) if from_logits else y_pred
    weights = (y_true * (1 - chance) + (1 - y_true) * chance) ** gamma
    if apply_class_balancing:
        weights *= y_true * alpha + (1 - y_true) * (1 - alpha)
    return reduce_mean(weights * _binary_terms(y_true, y_pred, from_logits), axis)


def _class_logits(y_pred: Tensor, from_logits: bool, axis: Any) -> Tensor | None:
    """The logits, if they are given, or `y_pred` is a softmax of them along this axis."""
    if from_logits or y_pred.op.definition is not SOFTMAX:
        return y_pred if from_logits else None
    own, rank = y_pred.op.attributes["axis"], y_pred.spec.rank or 0
    return y_pred.op.inputs[0] if axis in (own, own + rank, own - rank) else None


def _labels_and_logs(
    y_true: Any, y_pred: Any, from_logits: bool, label_smoothing: Any, axis: Any
) -> tuple[Tensor, Tensor]:
    y_true, y_pred = _paired(y_true, y_pred)
    y_true.shape.assert_is_compatible_with(y_pred.shape)
    y_true = _smoothed(y_true, label_smoothing, shape(y_true)[axis])
    if (logits := _class_logits(y_pred, from_logits, axis)) is not None:
        return y_true, log_softmax(logits, axis)
    return y_true, log(_clipped(y_pred / reduce_sum(y_pred, axis, keepdims=True)))


@public
def categorical_crossentropy(
    y_true: Any, y_pred: Any, from_logits: bool = False, label_smoothing: Any = 0.0, axis: Any = -1
) -> Tensor:
    """Return the sum of `-y_true * log(y_pred)` along an axis, with `y_pred` scaled to sum to 1.

    >>> print(tf.keras.losses.categorical_crossentropy([0, 1], [99.0, 0.0], True).eval())
    99.0
    """
    y_true, logs = _labels_and_logs(y_true, y_pred, from_logits, label_smoothing, axis)
    return reduce_sum(multiply_no_nan(-logs, y_true), axis)


@public
def categorical_focal_crossentropy(
    y_true: Any,
    y_pred: Any,
    alpha: Any = 0.25,
    gamma: Any = 2.0,
    from_logits: bool = False,
    label_smoothing: Any = 0.0,
    axis: Any = -1,
) -> Tensor:
    """Return `categorical_crossentropy`, with each term times `alpha * (1 - y_pred) ** gamma`.

    >>> print(tf.keras.losses.categorical_focal_crossentropy([0, 1], [0.0, 1.0], 0.0).eval())
    0.0
    """
    y_true, logs = _labels_and_logs(y_true, y_pred, from_logits, label_smoothing, axis)
    chance = _clipped(exp(logs))
    return reduce_sum(alpha * (1 - chance) ** gamma * y_true * -log(chance), axis)


def _classes_last(logits: Tensor, axis: int) -> Tensor:
    if axis == -1:
        return logits
    if (rank := logits.spec.rank) is None or not -rank <= axis < rank:
        raise ValueError(f"axis {axis} must be -1, or an axis of the known shape of {logits!r}.")
    return transpose(logits, [*(k for k in range(rank) if k != axis % rank), axis % rank])


@public
def sparse_categorical_crossentropy(
    y_true: Any,
    y_pred: Any,
    from_logits: bool = False,
    axis: int = -1,
    ignore_class: int | None = None,
) -> Tensor:
    """Return `categorical_crossentropy` for labels that are classes, and 0 for `ignore_class`.

    >>> tf.keras.losses.sparse_categorical_crossentropy([1], [[99.0, 0.0]], True).eval().tolist()
    [99.0]
    """
    y_pred = as_tensor(y_pred)
    logits = _class_logits(y_pred, from_logits, axis)
    logits = _classes_last(log(_clipped(y_pred)) if logits is None else logits, axis)
    labels = implicit_cast(y_true, dtypes.int64)
    if logits.spec.rank is None or labels.spec.rank != logits.spec.rank - 1:
        labels = reshape(labels, shape(logits)[:-1])
    if ignore_class is None:
        return sparse_softmax_cross_entropy_with_logits(labels, logits)
    counts = not_equal(labels, ignore_class)
    losses = sparse_softmax_cross_entropy_with_logits(where_v2(counts, labels, 0), logits)
    return where_v2(counts, losses, 0)


KLD = kld = kullback_leibler_divergence = kl_divergence
MAE = mae = mean_absolute_error
MAPE = mape = mean_absolute_percentage_error
MSE = mse = mean_squared_error
MSLE = msle = mean_squared_logarithmic_error
cosine = cosine_proximity = cosine_similarity
logcosh = log_cosh
