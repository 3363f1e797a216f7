"""From a loss for each element to one number, and the collections that gather such numbers."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes
from autodiff.graph.scopes import GraphKeys, add_to_collection, get_collection, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import broadcasting, identities, shaping, sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.logic import equal
from autodiff.ops.math.guarded import div_no_nan
from autodiff.ops.math.reductions import count_nonzero, reduce_sum
from autodiff.ops.nn.softmax import wide_floats
from autodiff.training.variables.penalties import up_to_date

__all__ = [
    "Reduction",
    "add_loss",
    "compute_weighted_loss",
    "get_losses",
    "get_regularization_loss",
    "get_regularization_losses",
    "get_total_loss",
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
        losses = (
            wide_floats(given) if given.dtype.is_floating else implicit_cast(given, dtypes.float32)
        )
        weights = spread_weights(as_floats(weights, losses.dtype), losses)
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


def as_floats(value: Any, dtype: dtypes.DType) -> Tensor:
    return implicit_cast(as_tensor(value, dtype), dtype)


def spread_weights(weights: Tensor, losses: Tensor) -> Tensor:
    """A weight for each loss. A vector for a matrix is refused: it would weigh the columns."""
    message = "weights must be a scalar, or have the rank of the values that they weigh"
    rank = weights.shape.rank
    if rank and losses.shape.rank not in (None, rank):
        raise ValueError(f"The {message}, but the shapes are {weights.shape} and {losses.shape}.")
    if rank is None or (rank and losses.shape.rank is None):
        found = shaping.rank(weights)
        fits = equal(found, 0) | equal(found, shaping.rank(losses))
        weights = require(fits, weights, f"the {message}")
    return broadcasting.broadcast_to(weights, shaping.shape(losses))


def add_loss(loss: Any, loss_collection: Any = GraphKeys.LOSSES) -> None:
    """Add a loss of your own to the collection, unless that is None."""
    if loss_collection:
        add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: Any = GraphKeys.LOSSES) -> list[Tensor]:
    """Return the losses of the collection, or those whose names start with `scope`."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    """Return the losses that regularizers gave, or those whose names start with `scope`."""
    return up_to_date(get_collection(GraphKeys.REGULARIZATION_LOSSES, scope))


def get_regularization_loss(
    scope: str | None = None, name: str = "total_regularization_loss"
) -> Tensor:
    """Return the sum of `get_regularization_losses`, or 0 if there are none."""
    losses = get_regularization_losses(scope)
    return add_n(losses, name=name) if losses else sources.constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """Return the sum of the losses, by default with those of the regularizers.

    >>> _ = tf.losses.mean_squared_error(0.0, 2.0), tf.losses.add_loss(tf.constant(1.0))
    >>> print(tf.losses.get_total_loss().eval())
    5.0
    """
    losses, penalties = get_losses(scope), get_regularization_losses(scope)
    losses = losses + penalties if add_regularization_losses else losses
    if not losses:
        raise ValueError("There is no loss to add up. Build one with tf.losses, or use add_loss.")
    return add_n(losses, name=name)
