"""The collections in which a graph gathers its losses and the penalties on its weights."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from autodiff.graph import nest
from autodiff.graph.graph import get_default_graph
from autodiff.graph.scopes import GraphKeys, add_to_collection, get_collection
from autodiff.graph.tensor import Tensor
from autodiff.ops import sources
from autodiff.ops.conversion import as_tensor
from autodiff.ops.elementwise import add_n
from autodiff.ops.variables import Variable
from autodiff.training.variables.scopes import store_of

__all__ = [
    "add_loss",
    "get_losses",
    "get_regularization_loss",
    "get_regularization_losses",
    "get_total_loss",
]


def regularize(weight: Variable, regularizer: Callable[[Any], Any], scope: str) -> list[Tensor]:
    """Add the weight's penalties, if it has any, to `REGULARIZATION_LOSSES`, and give them."""
    losses = penalties_of(weight, regularizer, scope)
    for loss in losses:
        weight.graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return losses


def penalties_of(weight: Variable, regularizer: Callable[[Any], Any], scope: str) -> list[Tensor]:
    """The weight's penalties, which `up_to_date` can build again."""
    if not callable(regularizer):
        raise TypeError(f"The regularizer of {weight!r} must be a function, not {regularizer!r}.")
    graph = weight.graph
    with graph._building_in(graph._top), graph.name_scope(scope + "Regularizer/"):
        return renewable(functools.partial(regularizer, weight))


def losses_in(given: Any) -> list[Tensor]:
    return [as_tensor(x) for x in nest.flatten(given) if x is not None]


def renewable(function: Callable[[], Any]) -> list[Tensor]:
    """The losses that the function gives, which `up_to_date` can build again."""
    losses = losses_in(function())
    for position, loss in enumerate(losses):
        again = functools.partial(lambda k: losses_in(function())[k], position)
        store_of(loss.graph).penalties[loss] = again
    return losses


def up_to_date(losses: Iterable[Tensor]) -> list[Tensor]:
    """In a loop, a loss that a function gave is built again, since the iterations may change it."""
    graph = get_default_graph()
    builders = store_of(graph).penalties if graph._building.body.is_in_loop else {}
    return [builders[loss]() if loss in builders else loss for loss in losses]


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
    losses = get_losses(scope) + get_regularization_losses(scope) * bool(add_regularization_losses)
    if not losses:
        raise ValueError("There is no loss to add up. Build one with tf.losses, or use add_loss.")
    return add_n(losses, name=name)
