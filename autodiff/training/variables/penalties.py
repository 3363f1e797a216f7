"""The penalties on weights, which a loop builds again in each iteration."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from autodiff.base import nest
from autodiff.graph.building import at_top, open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.state.variables import Variable
from autodiff.training.variables.scopes import store_of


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
    with at_top(graph), graph.name_scope(scope + "Regularizer/"):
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
    builders = store_of(graph).penalties if open_function(graph).is_in_loop else {}
    return [builders[loss]() if loss in builders else loss for loss in losses]
