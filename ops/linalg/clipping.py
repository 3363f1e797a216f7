"""Limits on the elements of a tensor, or on its norm."""

from __future__ import annotations

from typing import Any

from autodiff.base import specs
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands, peek
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.identities import identity, stop_gradient, with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.linalg.norms import DIRECTION, NORM, global_norm, stored_values
from autodiff.ops.math.reductions import reduce, widened

__all__ = ["clip_by_average_norm", "clip_by_global_norm", "clip_by_norm", "clip_by_value"]


def _stored(t: Any) -> Tensor:
    return t.values if isinstance(t, IndexedSlices) else as_tensor(t)


def _in_place_of(t: Any, values: Tensor, clipped: Tensor) -> Any:
    """The clipped values in the form of `t`, whose shape the limits must not have enlarged."""
    if not specs.compatible(values.spec.shape, clipped.spec.shape):
        raise ValueError(
            f"The limits must broadcast to the shape {values.shape} of what they clip, "
            f"but give it the shape {clipped.shape}."
        )
    if isinstance(t, IndexedSlices):
        return IndexedSlices(clipped, t.indices, t.dense_shape)
    return clipped


def _shrunk(values: Tensor, norm: Tensor, limit: Any) -> Tensor:
    """The values scaled to a norm of `limit` where `norm` is above it, and unchanged elsewhere."""
    limit = maximum(as_tensor(limit, values.dtype), 0)
    # `where` keeps the kink that the norm has at 0 out of every derivative.
    is_within = norm < limit
    divisor = where_v2(is_within | equal(norm, 0), 1, norm)
    return values / divisor * where_v2(is_within, 1, limit)


def _clipped_by_norm(x: Tensor, limit: Tensor, axes: Any, name: str) -> Tensor:
    """A float16 tensor may well have a norm that float16 cannot hold."""
    wide = widened(x)
    norm = reduce(NORM, wide, axes, axes is not None, None, ord=2.0)
    limit = maximum(limit, 0)
    direction = where_v2(equal(norm, 0), 0, DIRECTION(wide, norm.op.inputs[1], ord=2.0))
    return identity(cast(where_v2(norm < limit, wide, direction * limit), x.dtype), name)


@public
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """Return `t` with each element brought between the limits. At a limit the slope is still 1.

    >>> tf.clip_by_value([-2, 0, 5], -1, 1).eval().tolist()
    [-1, 0, 1]
    """
    with name_scope(name, "clip_by_value") as scope:
        stored = t.values if isinstance(t, IndexedSlices) else t
        values, low, high = operands(stored, clip_value_min, clip_value_max)
        least, most = peek(low), peek(high)
        limited = minimum(values, high)
        if least is None or most is None or not (least < most).all():
            # Between equal limits the result does not move with `t`, although `t` ties with both.
            limited = where_v2(equal(low, high) & equal(values, high), high, limited)
        return _in_place_of(t, values, maximum(limited, low, scope))


@public
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """Return `t`, scaled down where its Euclidean norm over `axes` is above `clip_norm`.

    >>> tf.clip_by_norm([[0.0, 4.0], [0.0, 1.0]], 2, axes=[1]).eval().tolist()
    [[0.0, 2.0], [0.0, 1.0]]
    """
    with name_scope(name, "clip_by_norm") as scope:
        values = _stored(t)
        limit = widened(as_tensor(clip_norm, values.dtype))
        return _in_place_of(t, values, _clipped_by_norm(values, limit, axes, scope))


@public
def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """Return `t`, scaled down if its norm over its number of elements is above `clip_norm`.

    >>> tf.clip_by_average_norm([0.0, 8.0], 1).eval().tolist()
    [0.0, 2.0]
    """
    with name_scope(name, "clip_by_average_norm") as scope:
        x = as_tensor(t)
        each = widened(as_tensor(clip_norm, x.dtype))
        return _clipped_by_norm(x, each * cast(size(x), each.dtype), None, scope)


@public
def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """Return the tensors, all scaled down if their `global_norm` is too large, and that norm.

    None stays None. If the norm is not finite, every element becomes NaN.

    >>> clipped, norm = tf.clip_by_global_norm([tf.constant([0.0, 4.0]), None], 2)
    >>> clipped[0].eval().tolist(), clipped[1], float(norm.eval())
    ([0.0, 2.0], None, 4.0)
    """
    stored = stored_values(t_list)
    if use_norm is None:
        norm = global_norm(stored, name)
    else:
        norm = with_shape(as_tensor(use_norm, stored[0].dtype if stored else None), ())
    with name_scope(name, "clip_by_global_norm"):
        # An infinite norm would turn the finite elements into zeros, which look like an answer.
        divisor = norm + stop_gradient(norm - norm)
        remaining = iter(stored)
        clipped = []
        for t in t_list:
            if t is not None:
                values = next(remaining)
                t = _in_place_of(t, values, _shrunk(values, divisor, clip_norm))
            clipped.append(t)
        return clipped, norm
