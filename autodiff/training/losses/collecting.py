"""The collections in which a graph gathers its losses and the penalties on its weights."""

from __future__ import annotations

from typing import Any

from autodiff.graph.scopes import GraphKeys, add_to_collection, get_collection
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.elementwise import add_n
from autodiff.training.variables.penalties import up_to_date

__all__ = [
    "add_loss",
    "get_losses",
    "get_regularization_loss",
    "get_regularization_losses",
    "get_total_loss",
]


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
