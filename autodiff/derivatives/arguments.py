"""The checks on the ys, xs and directions that all kinds of derivative share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.gradients.builder import check_in_reach, sources_of
from autodiff.graph.graph import get_default_graph
from autodiff.graph.origins import user_line
from autodiff.graph.specs import compatible
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_tensor
from autodiff.ops.effects import require
from autodiff.ops.identities import with_shape
from autodiff.ops.logic import equal
from autodiff.ops.shaping import rank, shape


def float_sources(xs: Any) -> list[Tensor]:
    """The tensor for each x. For a variable that is its handle, which stands for all its reads."""
    return [_checked(x, "x") for x in sources_of(xs)]


def float_result(y: Any) -> Tensor:
    return _checked(as_tensor(y), "y")


def _checked(tensor: Tensor, what: str) -> Tensor:
    check_in_reach([tensor], get_default_graph()._building.body)
    if not tensor.dtype.is_floating or tensor.spec.depth:
        raise TypeError(
            f"A derivative needs a tensor of floats for {what}, not {tensor!r}.\n  at {user_line()}"
        )
    return tensor


def directions(vs: Any, xs: Any, sources: Sequence[Tensor]) -> list[Tensor | None]:
    """One direction for each x, in its dtype and shape. None stands for zeros."""
    is_list = isinstance(vs, list | tuple)
    if not isinstance(xs, list | tuple):
        # For a bare x a list of numbers is the direction itself, but [v] is understood too.
        is_list = is_list and len(vs) == 1 and _fits(vs[0], sources[0])
    listed = list(vs) if is_list else [vs]
    if len(listed) != len(sources):
        raise ValueError(f"There are {len(listed)} vs for {len(sources)} xs.\n  at {user_line()}")
    return [None if v is None else _direction(v, x) for v, x in zip(listed, sources, strict=True)]


def _fits(v: Any, x: Tensor) -> bool:
    rank = as_tensor(v, x.dtype).spec.rank
    return rank is None or (rank > 0 if x.spec.rank is None else rank == x.spec.rank)


def _direction(value: Any, x: Tensor) -> Tensor:
    v = as_tensor(value, x.dtype)
    if v.dtype is not x.dtype:
        raise TypeError(f"vs has {v.dtype.name} for {x!r}. The dtypes must be equal.")
    if not compatible(v.spec.shape, x.spec.shape):
        raise ValueError(f"vs has the shape {v.shape} for {x!r}. The shapes must be equal.")
    v = with_shape(v, x.spec.shape)
    if x.spec.is_static:
        return v
    message = "each of vs must have the shape of its x"
    v = require(equal(rank(v), rank(x)), v, message)
    return require(equal(shape(v), shape(x)), v, message)
