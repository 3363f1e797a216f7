"""Losses that take weights, reduce to a scalar, and join the collection `LOSSES`."""

from __future__ import annotations

from typing import Any

from autodiff.graph import dtypes
from autodiff.graph.scopes import GraphKeys, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops import broadcasting, cross_entropies, identities, shaping
from autodiff.ops.activations import relu
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_indices, as_tensor, is_tensor
from autodiff.ops.effects import require
from autodiff.ops.elementwise import abs, cast, maximum, minimum, square
from autodiff.ops.guarded import div_no_nan
from autodiff.ops.logic import equal, where_v2
from autodiff.ops.reductions import count_nonzero, reduce_sum
from autodiff.ops.softmax import wide_floats
from autodiff.ops.transcendental import log
from autodiff.training.losses.collecting import add_loss

__all__ = [
    "Reduction",
    "absolute_difference",
    "compute_weighted_loss",
    "cosine_distance",
    "hinge_loss",
    "huber_loss",
    "log_loss",
    "mean_squared_error",
    "sigmoid_cross_entropy",
    "softmax_cross_entropy",
    "sparse_softmax_cross_entropy",
]


class Reduction:
    """What the sum of the weighted losses is divided by. If that is 0, the loss is 0."""

    NONE = "none"
    """Nothing is summed."""
    SUM = "weighted_sum"
    MEAN = "weighted_mean"
    """The sum of the weights."""
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"
    """The number of losses."""
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"
    """The number of losses whose weight is not 0."""

    @classmethod
    def all(cls) -> tuple[str, ...]:
        return cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_BY_NONZERO_WEIGHTS

    @classmethod
    def validate(cls, key: Any) -> None:
        if key not in cls.all():
            raise ValueError(f"reduction must be one of {cls.all()}, not {key!r}.")


@public
def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return `losses * weights`, reduced. Weights are a scalar, or have the rank of the losses.

    >>> print(tf.losses.compute_weighted_loss([1.0, 2.0, 9.0], [1.0, 2.0, 0.0]).eval())
    2.5
    """
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss"):
        given = as_tensor(losses)
        losses = wide_floats(given) if given.dtype.is_floating else cast(given, dtypes.float32)
        weights = spread_weights(_floats(weights, losses.dtype), losses)
        loss = losses * weights if reduction == Reduction.NONE else reduce_sum(losses * weights)
        if reduction == Reduction.MEAN:
            loss = div_no_nan(loss, reduce_sum(weights))
        elif reduction == Reduction.SUM_OVER_BATCH_SIZE:
            loss = div_no_nan(loss, cast(shaping.size(losses), losses.dtype))
        elif reduction == Reduction.SUM_BY_NONZERO_WEIGHTS:
            loss = div_no_nan(loss, cast(count_nonzero(weights), losses.dtype))
        loss = identities.identity(cast(loss, given.dtype), "value")
    add_loss(loss, loss_collection)
    return loss


def _floats(value: Any, dtype: dtypes.DType) -> Tensor:
    return cast(as_tensor(value, dtype), dtype)


def spread_weights(weights: Tensor, losses: Tensor) -> Tensor:
    """A weight for each loss. A vector for a matrix is refused: it would weigh the columns."""
    message = "weights must be a scalar, or have the rank of the losses"
    rank = weights.shape.rank
    if rank and losses.shape.rank not in (None, rank):
        raise ValueError(f"The {message}, but the shapes are {weights.shape} and {losses.shape}.")
    if rank is None or (rank and losses.shape.rank is None):
        found = shaping.rank(weights)
        fits = equal(found, 0) | equal(found, shaping.rank(losses))
        weights = require(fits, weights, f"the {message}")
    return broadcasting.broadcast_to(weights, shaping.shape(losses))


def _paired(labels: Any, predictions: Any, dtype: Any = None) -> tuple[Tensor, Tensor]:
    """Both in one dtype. A column against a row must not become a matrix."""
    if labels is None or predictions is None:
        raise ValueError("A loss needs both labels and predictions, but got None.")
    predictions = as_tensor(predictions) if dtype is None else _floats(predictions, dtype)
    labels = _floats(labels, predictions.dtype)
    message = "the labels must have the shape of the predictions"
    if not labels.shape.is_compatible_with(predictions.shape):
        raise ValueError(f"The shapes are {labels.shape} and {predictions.shape}, but {message}.")
    if not (labels.spec.is_static and predictions.spec.is_static):
        # TensorFlow broadcasts what it cannot check. A scalar label is sound, an outer product not.
        larger = maximum(shaping.size(labels), shaping.size(predictions))
        labels = require(shaping.size(labels - predictions) <= larger, labels, message)
    return labels, predictions


def _elementwise(
    name: str, formula: Any, labels: Any, predictions: Any, weights: Any, scope: Any, *how: Any
) -> Tensor:
    """TensorFlow gives these losses as float32, whatever their inputs."""
    with name_scope(scope, name) as opened:
        losses = formula(*_paired(labels, predictions, dtypes.float32))
        return compute_weighted_loss(losses, weights, opened, *how)


@public
def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return `abs(predictions - labels)`, weighted and reduced.

    >>> print(tf.losses.absolute_difference([0.0, 0.0], [1.0, -3.0]).eval())
    2.0
    """

    def formula(labels: Tensor, predictions: Tensor) -> Tensor:
        return abs(predictions - labels)

    how = weights, scope, loss_collection, reduction
    return _elementwise("absolute_difference", formula, labels, predictions, *how)


@public
def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return `(predictions - labels)**2`, weighted and reduced.

    >>> print(tf.losses.mean_squared_error([0.0, 0.0], [1.0, -3.0]).eval())
    5.0
    """

    def formula(labels: Tensor, predictions: Tensor) -> Tensor:
        return square(predictions - labels)

    how = weights, scope, loss_collection, reduction
    return _elementwise("mean_squared_error", formula, labels, predictions, *how)


@public
def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return half the squared error up to `delta` and its tangent beyond, weighted and reduced.

    >>> print(tf.losses.huber_loss([0.0, 0.0], [1.0, -3.0]).eval())
    1.5
    """

    def formula(labels: Tensor, predictions: Tensor) -> Tensor:
        error, limit = predictions - labels, _floats(delta, labels.dtype)
        return where_v2(abs(error) <= limit, square(error) / 2, limit * (abs(error) - limit / 2))

    how = weights, scope, loss_collection, reduction
    return _elementwise("huber_loss", formula, labels, predictions, *how)


@public
def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: Any = 1e-7,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the cross entropy of probabilities, each plus `epsilon`, weighted and reduced.

    >>> print(tf.losses.log_loss([1.0], [0.5]).eval().round(3))
    0.693
    """

    def formula(labels: Tensor, predictions: Tensor) -> Tensor:
        return -labels * log(predictions + epsilon) - (1 - labels) * log(1 - predictions + epsilon)

    how = weights, scope, loss_collection, reduction
    return _elementwise("log_loss", formula, labels, predictions, *how)


@public
def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return `max(0, 1 - sign * logits)`, weighted and reduced. Labels 0 and 1 give the signs.

    >>> print(tf.losses.hinge_loss([0.0, 1.0], [2.0, 2.0]).eval())
    1.5
    """

    def formula(labels: Tensor, predictions: Tensor) -> Tensor:
        return relu(1 - (2 * labels - 1) * predictions)

    how = weights, scope, loss_collection, reduction
    return _elementwise("hinge_loss", formula, labels, logits, *how)


@public
def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return 1 less the dot product of unit vectors along `axis`, weighted and reduced.

    >>> print(tf.losses.cosine_distance([[1.0, 0.0]], [[0.0, 1.0]], axis=1).eval())
    1.0
    """
    if axis is None:
        raise ValueError("cosine_distance needs an axis.")

    def formula(labels: Tensor, predictions: Tensor) -> Tensor:
        return 1 - reduce_sum(labels * predictions, axis, keepdims=True)

    how = weights, scope, loss_collection, reduction
    return _elementwise("cosine_distance_loss", formula, labels, predictions, *how)


@public
def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: Any = 0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the cross entropy of `sigmoid(logits)`, weighted and reduced.

    `label_smoothing` moves the labels by that share of the way toward 1/2.

    >>> print(tf.losses.sigmoid_cross_entropy([1.0], [0.0]).eval().round(3))
    0.693
    """
    with name_scope(scope, "sigmoid_cross_entropy_loss") as opened:
        labels, logits = _paired(multi_class_labels, logits)
        labels = _smoothed(labels, label_smoothing, 2)
        losses = cross_entropies.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits)
        return compute_weighted_loss(losses, weights, opened, loss_collection, reduction)


@public
def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: Any = 0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return the cross entropy of each row's softmax, weighted and reduced.

    `label_smoothing` moves the labels by that share toward uniform. No gradient reaches them.

    >>> print(tf.losses.softmax_cross_entropy([[1, 0]], [[3.0, 3.0]]).eval().round(3))
    0.693
    """
    with name_scope(scope, "softmax_cross_entropy_loss") as opened:
        labels, logits = _paired(onehot_labels, logits)
        labels = identities.stop_gradient(
            _smoothed(labels, label_smoothing, shaping.shape(labels)[-1])
        )
        losses = cross_entropies.softmax_cross_entropy_with_logits_v2(labels=labels, logits=logits)
        return compute_weighted_loss(losses, weights, opened, loss_collection, reduction)


@public
def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: Any = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Return `softmax_cross_entropy` for labels that are the numbers of classes.

    The labels and the weights may have a last axis of size 1.

    >>> print(tf.losses.sparse_softmax_cross_entropy([0], [[3.0, 3.0]]).eval().round(3))
    0.693
    """
    if labels is None or logits is None:
        raise ValueError("A loss needs both labels and logits, but got None.")
    with name_scope(scope, "sparse_softmax_cross_entropy_loss") as opened:
        labels, logits = as_indices(labels), as_tensor(logits)
        labels = _without_class_axis(labels, logits)
        weights = _without_class_axis(_floats(weights, wide_floats(logits).dtype), logits)
        losses = cross_entropies.sparse_softmax_cross_entropy_with_logits(
            labels=labels, logits=logits
        )
        return compute_weighted_loss(losses, weights, opened, loss_collection, reduction)


def _smoothed(labels: Tensor, share: Any, classes: Any) -> Tensor:
    if not is_tensor(share) and share == 0:
        return labels
    spread = _floats(share, labels.dtype)
    return labels * (1 - spread) + spread / _floats(classes, labels.dtype)


def _without_class_axis(x: Tensor, logits: Tensor) -> Tensor:
    """`x`, less its last axis if it has as many as the logits. That must be of size 1."""
    if x.shape.rank == 0 or None not in (x.shape.rank, logits.shape.rank):
        is_column = x.shape.rank == logits.shape.rank and x.shape[-1].is_compatible_with(1)
        return shaping.squeeze(x, [-1]) if is_column else x
    kept = minimum(shaping.rank(x), shaping.rank(logits) - 1)
    return shaping.reshape(x, shaping.shape(x)[:kept])
