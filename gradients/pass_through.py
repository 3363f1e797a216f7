"""`grad_pass_through`: the straight-through estimator."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from autodiff.base import nest
from autodiff.base.origins import user_line
from autodiff.gradients.custom import custom_gradient
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import stop_gradient

__all__ = ["grad_pass_through"]


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that has the value of `f`, and the derivatives of the identity.

    Each result's gradient goes to the argument in its place, and none to what else `f` uses.

    >>> x = tf.constant(1.25)
    >>> y = 3 * tf.grad_pass_through(tf.round)(x)
    >>> print(y.eval(), tf.gradients(y, x)[0].eval())
    3.0 3.0
    """
    if not callable(f):
        raise TypeError(f"grad_pass_through takes a function, not {f!r}.")

    @public
    @functools.wraps(f)
    def passing(*args: Any, **kwargs: Any) -> Any:
        arguments = nest.map_structure(as_tensor, args)
        returned = f(*arguments, **kwargs)
        xs, ys = nest.flatten(arguments), nest.flatten(returned)
        if len(xs) != len(ys):
            raise ValueError(
                f"grad_pass_through needs one result for each argument, not {len(ys)} for "
                f"{len(xs)}. Pass the other arguments by keyword.\n  at {user_line()}"
            )
        return nest.pack_sequence_as(returned, list(map(_instead_of, xs, map(stop_gradient, ys))))

    return passing


@custom_gradient
def _instead_of(x: Tensor, value: Tensor) -> Any:
    return value, lambda cotangent: (cotangent, None)
