"""Regularizers: functions from a variable to a penalty, or to None if their scale is 0."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from numbers import Real
from typing import Any

from autodiff.graph.scopes import GraphKeys, add_to_collection, get_collection, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import abs, add_n, multiply
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.real_pairs import as_pairs
from autodiff.ops.base.sources import constant
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.nn.normalization import l2_loss

__all__ = [
    "apply_regularization",
    "l1_l2_regularizer",
    "l1_regularizer",
    "l2_regularizer",
    "sum_regularizer",
]

Regularizer = Callable[[Any], Tensor | None]


def _scaled(size: Callable[[Any], Tensor], scale: Any, name: str) -> Regularizer:
    if isinstance(scale, Real) and float(scale) < 0:
        raise ValueError(f"The scale of a regularizer must not be negative, but is {scale}.")

    def regularizer(weights: Any) -> Tensor | None:
        if isinstance(scale, Real) and scale == 0:
            return None
        with name_scope(name, values=[weights]) as scope:
            return multiply(size(weights), scale, name=scope)

    return regularizer


def l1_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """Return a function that gives `scale * sum(abs(weights))`.

    >>> print(tf.contrib.layers.l1_regularizer(0.5)([3.0, -4.0]).eval())
    3.5
    """
    return _scaled(lambda weights: reduce_sum(abs(weights)), scale, scope or "l1_regularizer")


def l2_regularizer(scale: Any, scope: str | None = None) -> Regularizer:
    """Return a function that gives `scale * sum(abs(weights)**2) / 2`.

    >>> print(tf.contrib.layers.l2_regularizer(0.5)([3.0, -4.0]).eval())
    6.25
    """
    return _scaled(
        lambda weights: l2_loss(as_pairs(as_tensor(weights))), scale, scope or "l2_regularizer"
    )


def sum_regularizer(
    regularizer_list: Iterable[Regularizer | None], scope: str | None = None
) -> Regularizer:
    """Return a function that adds up the penalties of several regularizers."""
    parts = [part for part in regularizer_list if part is not None]

    def regularizer(weights: Any) -> Tensor | None:
        with name_scope(scope, "sum_regularizer", [weights]) as name:
            penalties = [penalty for part in parts if (penalty := part(weights)) is not None]
            return add_n(penalties, name=name) if penalties else None

    return regularizer


def l1_l2_regularizer(
    scale_l1: Any = 1.0, scale_l2: Any = 1.0, scope: str | None = None
) -> Regularizer:
    """Return the sum of an `l1_regularizer` and an `l2_regularizer`.

    >>> print(tf.contrib.layers.l1_l2_regularizer(1.0, 2.0)([3.0, -4.0]).eval())
    32.0
    """
    parts = [l1_regularizer(scale_l1), l2_regularizer(scale_l2)]
    return sum_regularizer(parts, scope or "l1_l2_regularizer")


def apply_regularization(
    regularizer: Regularizer, weights_list: Sequence[Any] | None = None
) -> Tensor:
    """Return the sum of the penalties, which also joins `REGULARIZATION_LOSSES`.

    Without a list, the weights are those of the collection `WEIGHTS`.

    >>> l1 = tf.contrib.layers.l1_regularizer(1.0)
    >>> print(tf.contrib.layers.apply_regularization(l1, [[1.0], [-2.0]]).eval())
    3.0
    """
    weights = list(weights_list or get_collection(GraphKeys.WEIGHTS))
    if not weights:
        raise ValueError("apply_regularization has no weights to regularize.")
    with name_scope("get_regularization_penalty", values=weights) as scope:
        penalties = [with_shape(p, ()) for p in map(regularizer, weights) if p is not None]
        total = add_n(
            penalties or [constant(0, as_tensor(weights[0]).dtype.real_dtype)], name=scope
        )
        add_to_collection(GraphKeys.REGULARIZATION_LOSSES, total)
    return total
