"""The standard losses. As in TensorFlow, all but the cross entropies of logits are float32."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.graph.scopes import GraphKeys, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.counting import never_crossed
from autodiff.ops.base import identities, shaping
from autodiff.ops.base.conversion import as_indices, as_tensor, is_tensor
from autodiff.ops.base.elementwise import abs, minimum, square
from autodiff.ops.base.logic import where_v2
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.math.transcendental import log
from autodiff.ops.nn import cross_entropies
from autodiff.ops.nn.activations import relu
from autodiff.ops.nn.softmax import wide_floats
from autodiff.training.losses.weighting import Reduction, as_floats, compute_weighted_loss
from autodiff.training.signatures import framed

__all__ = [
    "absolute_difference",
    "cosine_distance",
    "hinge_loss",
    "huber_loss",
    "log_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]


_Unreduced = tuple[Tensor, Any]
"""A loss for each element, and the weights."""


def _reduced(
    formula: Callable[..., _Unreduced],
    default_scope: str,
    /,
    *own: Any,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    with name_scope(scope, default_scope) as opened:
        return compute_weighted_loss(*formula(*own), opened, loss_collection, reduction)


def _paired(labels: Any, predictions: Any, dtype: Any = None) -> tuple[Tensor, Tensor]:
    """Both in one dtype. A column against a row must not become a matrix."""
    if labels is None or predictions is None:
        raise ValueError("A loss needs both labels and predictions, but got None.")
    predictions = as_tensor(predictions) if dtype is None else as_floats(predictions, dtype)
    labels = as_floats(labels, predictions.dtype)
    message = "the labels must have the shape of the predictions"
    if not labels.shape.is_compatible_with(predictions.shape):
        raise ValueError(f"The shapes are {labels.shape} and {predictions.shape}, but {message}.")
    # TensorFlow broadcasts what it cannot check. A scalar label is sound, an outer product not.
    return never_crossed(labels, predictions, message), predictions


@framed(_reduced, "absolute_difference")
def absolute_difference(labels: Any, predictions: Any, weights: Any = 1.0) -> _Unreduced:
    """Return `abs(predictions - labels)`, weighted and reduced.

    >>> print(tf.losses.absolute_difference([0.0, 0.0], [1.0, -3.0]).eval())
    2.0
    """
    labels, predictions = _paired(labels, predictions, dtypes.float32)
    return abs(predictions - labels), weights


@framed(_reduced, "mean_squared_error")
def mean_squared_error(labels: Any, predictions: Any, weights: Any = 1.0) -> _Unreduced:
    """Return `(predictions - labels)**2`, weighted and reduced.

    >>> print(tf.losses.mean_squared_error([0.0, 0.0], [1.0, -3.0]).eval())
    5.0
    """
    labels, predictions = _paired(labels, predictions, dtypes.float32)
    return square(predictions - labels), weights


@framed(_reduced, "huber_loss")
def huber_loss(labels: Any, predictions: Any, weights: Any = 1.0, delta: Any = 1.0) -> _Unreduced:
    """Return half the squared error up to `delta` and its tangent beyond, weighted and reduced.

    >>> print(tf.losses.huber_loss([0.0, 0.0], [1.0, -3.0]).eval())
    1.5
    """
    labels, predictions = _paired(labels, predictions, dtypes.float32)
    error, limit = predictions - labels, as_floats(delta, labels.dtype)
    losses = where_v2(abs(error) <= limit, square(error) / 2, limit * (abs(error) - limit / 2))
    return losses, weights


@framed(_reduced, "log_loss")
def log_loss(labels: Any, predictions: Any, weights: Any = 1.0, epsilon: Any = 1e-7) -> _Unreduced:
    """Return the cross entropy of probabilities, each plus `epsilon`, weighted and reduced.

    >>> print(tf.losses.log_loss([1.0], [0.5]).eval().round(3))
    0.693
    """
    labels, predictions = _paired(labels, predictions, dtypes.float32)
    if_true, if_false = log(predictions + epsilon), log(1 - predictions + epsilon)
    return -labels * if_true - (1 - labels) * if_false, weights


@framed(_reduced, "hinge_loss")
def hinge_loss(labels: Any, logits: Any, weights: Any = 1.0) -> _Unreduced:
    """Return `max(0, 1 - sign * logits)`, weighted and reduced. Labels 0 and 1 give the signs.

    >>> print(tf.losses.hinge_loss([0.0, 1.0], [2.0, 2.0]).eval())
    1.5
    """
    labels, logits = _paired(labels, logits, dtypes.float32)
    return relu(1 - (2 * labels - 1) * logits), weights


@framed(_reduced, "cosine_distance_loss")
def cosine_distance(
    labels: Any, predictions: Any, axis: Any = None, weights: Any = 1.0
) -> _Unreduced:
    """Return 1 less the dot product of unit vectors along `axis`, weighted and reduced.

    >>> print(tf.losses.cosine_distance([[1.0, 0.0]], [[0.0, 1.0]], axis=1).eval())
    1.0
    """
    if axis is None:
        raise ValueError("cosine_distance needs an axis.")
    labels, predictions = _paired(labels, predictions, dtypes.float32)
    return 1 - reduce_sum(labels * predictions, axis, keepdims=True), weights


@framed(_reduced, "sigmoid_cross_entropy_loss")
def sigmoid_cross_entropy(
    multi_class_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: Any = 0
) -> _Unreduced:
    """Return the cross entropy of `sigmoid(logits)`, weighted and reduced.

    `label_smoothing` moves the labels by that share of the way toward 1/2.

    >>> print(tf.losses.sigmoid_cross_entropy([1.0], [0.0]).eval().round(3))
    0.693
    """
    labels, logits = _paired(multi_class_labels, logits)
    labels = _smoothed(labels, label_smoothing, 2)
    losses = cross_entropies.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)
    return losses, weights


@framed(_reduced, "softmax_cross_entropy_loss")
def softmax_cross_entropy(
    onehot_labels: Any, logits: Any, weights: Any = 1.0, label_smoothing: Any = 0
) -> _Unreduced:
    """Return the cross entropy of each row's softmax, weighted and reduced.

    `label_smoothing` moves the labels by that share toward uniform. No gradient reaches them.

    >>> print(tf.losses.softmax_cross_entropy([[1, 0]], [[3.0, 3.0]]).eval().round(3))
    0.693
    """
    labels, logits = _paired(onehot_labels, logits)
    classes = shaping.shape(labels)[-1]
    labels = identities.stop_gradient(_smoothed(labels, label_smoothing, classes))
    losses = cross_entropies.softmax_cross_entropy_with_logits_v2(labels=labels, logits=logits)
    return losses, weights


@framed(_reduced, "sparse_softmax_cross_entropy_loss")
def sparse_softmax_cross_entropy(labels: Any, logits: Any, weights: Any = 1.0) -> _Unreduced:
    """Return `softmax_cross_entropy` for labels that are the numbers of classes.

    The labels and the weights may have a last axis of size 1.

    >>> print(tf.losses.sparse_softmax_cross_entropy([0], [[3.0, 3.0]]).eval().round(3))
    0.693
    """
    if labels is None or logits is None:
        raise ValueError("A loss needs both labels and logits, but got None.")
    labels, logits = as_indices(labels), as_tensor(logits)
    labels = _without_class_axis(labels, logits)
    weights = _without_class_axis(as_floats(weights, wide_floats(logits).dtype), logits)
    losses = cross_entropies.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
    return losses, weights


def _smoothed(labels: Tensor, share: Any, classes: Any) -> Tensor:
    if not is_tensor(share) and not 0 <= share <= 1:
        raise ValueError(f"label_smoothing must be between 0 and 1, not {share}.")
    if not is_tensor(share) and share == 0:
        return labels
    spread = as_floats(share, labels.dtype)
    return labels * (1 - spread) + spread / as_floats(classes, labels.dtype)


def _without_class_axis(x: Tensor, logits: Tensor) -> Tensor:
    """`x`, less its last axis if it has as many as the logits. That must be of size 1."""
    if x.shape.rank == 0 or None not in (x.shape.rank, logits.shape.rank):
        is_column = x.shape.rank == logits.shape.rank and x.shape[-1].is_compatible_with(1)
        return shaping.squeeze(x, [-1]) if is_column else x
    kept = minimum(shaping.rank(x), shaping.rank(logits) - 1)
    return shaping.reshape(x, shaping.shape(x)[:kept])
