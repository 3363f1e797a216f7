"""Softmax and its logarithm. Both are differentiated through their expansions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.graph.batches import along_attribute
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, get_static_value, is_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.base.logic import equal
from autodiff.ops.math.reductions import reduce_max, reduce_sum, widened
from autodiff.ops.math.transcendental import exp, log1p

__all__ = ["log_softmax", "softmax"]


def wide_floats(x: Tensor) -> Tensor:
    """`widened`, for an op that takes only floats."""
    specs.same_dtype(x.spec, among=dtypes.FLOATS)
    return widened(x)


def less_largest(logits: Tensor, axis: Any) -> Tensor:
    """The logits less their largest, which changes no softmax and keeps `exp` from overflowing.

    In exact arithmetic no gradient goes through the largest. In floats, what does go restores the
    digits of 1 - p where a probability p is nearly 1, so it is not stopped.
    """
    logits = wide_floats(logits)
    return logits - reduce_max(logits, axis, keepdims=True)


def log_total(shifted: Tensor, axis: Any) -> Tensor:
    """log(sum(exp(shifted))). The largest term is 1 and would swamp the rest, so it is held out."""
    is_largest = cast(equal(shifted, 0), shifted.dtype)
    ties = reduce_sum(is_largest, axis, keepdims=True) - 1
    return log1p(ties + reduce_sum(exp(shifted) - is_largest, axis, keepdims=True))


def _expand_softmax(logits: Tensor, *, axis: Any) -> Tensor:
    weights = exp(less_largest(logits, axis))
    return cast(weights / reduce_sum(weights, axis, keepdims=True), logits.dtype)


def _expand_log_softmax(logits: Tensor, *, axis: Any) -> Tensor:
    shifted = less_largest(logits, axis)
    return cast(shifted - log_total(shifted, axis), logits.dtype)


def _softmax_form(sympy: Any, logits: Any, *, axis: Any) -> Any:
    weights = formulas.each(sympy.exp, logits)
    return weights / formulas.along(sympy.Add, weights, axis, True)


def log_softmax_form(sympy: Any, logits: Any, *, axis: Any) -> Any:
    return logits - formulas.log_sum_exp(sympy, logits, axis, keep_dims=True)


SOFTMAX = Composite("Softmax", _expand_softmax, sympy=_softmax_form, batching=along_attribute)
LOG_SOFTMAX = Composite(
    "LogSoftmax", _expand_log_softmax, sympy=log_softmax_form, batching=along_attribute
)


def along_classes(composite: Composite, *inputs: Tensor, axis: Any, name: str | None) -> Tensor:
    """Build an op over one axis, by default the last. An axis that only a run knows cannot be an
    attribute, so the op is then written out."""
    if is_tensor(axis):
        tensor = as_tensor(axis)
        if (axis := get_static_value(tensor)) is None:
            specs.with_rank(tensor.spec, 0, "The axis")
            expand: Callable[..., Any] = composite.expand
            return identity(expand(*inputs, axis=tensor), name or composite.name)
    known = np.asarray(-1 if axis is None else axis)
    if known.size != 1 or known.dtype.kind != "i":
        raise ValueError(f"{composite.name} takes one integer as its axis, not {axis!r}.")
    return composite(*inputs, axis=known.item(), name=name)


@public
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return exp(logits), scaled to sum to 1 along an axis, by default the last.

    >>> tf.nn.softmax([1.0, 1.0]).eval().tolist()
    [0.5, 0.5]
    """
    return along_classes(SOFTMAX, as_tensor(logits), axis=axis, name=name)


@public
def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return the logarithm of the softmax, without overflow.

    >>> tf.nn.log_softmax([1000.0, 0.0]).eval().tolist()
    [0.0, -1000.0]
    """
    return along_classes(LOG_SOFTMAX, as_tensor(logits), axis=axis, name=name)
