"""The checks on the ys, xs and directions that all kinds of derivative share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.base.specs import compatible
from autodiff.gradients.builder import UnconnectedGradients, check_in_reach, sources_of
from autodiff.gradients.sweep import Paths
from autodiff.graph import analysis
from autodiff.graph.building import open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import node_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import rank, shape
from autodiff.transforms.views import shared_source


def float_sources(xs: Any) -> list[Tensor]:
    """The tensor for each x. For a variable that is its handle, which stands for all its reads."""
    return [_checked(x, "x") for x in sources_of(xs)]


def float_result(y: Any) -> Tensor:
    return _checked(as_tensor(y), "y")


def _checked(tensor: Tensor, what: str) -> Tensor:
    check_in_reach([tensor], open_function(get_default_graph()))
    if not is_differentiable(tensor.dtype) or tensor.spec.depth:
        raise TypeError(
            f"A derivative needs a tensor of floats for {what}, not {tensor!r}.\n  at {user_line()}"
        )
    return tensor


def refuse_offshoots(ys: Sequence[Tensor], xs: Sequence[Tensor], unconnected: Any) -> None:
    """Raise for an x, such as `x[:2]`, that is a view of elements which the ys read otherwise.

    No y is computed from it, so its derivative is zero. But the user most likely means the
    elements that it was taken from.
    """
    computed = [x for x in xs if x.op.inputs]
    if UnconnectedGradients(unconnected) is UnconnectedGradients.ZERO or not (ys and computed):
        return
    needed, paths = analysis.prune(map(node_of, ys)), Paths(computed, ys, ())
    for x in computed:
        # A y that is the gradient by x need not be computed from it, if the function is linear.
        if x.op in needed or x in paths or any(x in (internals(y).cotangent_of or ()) for y in ys):
            continue
        if (source := shared_source(x, ys, xs)) is not None:
            raise ValueError(
                f"y is not computed from {x!r}, but both are from {source!r}. A slice, reshape or "
                "cast is a new tensor, by which the derivative is zero. Differentiate by "
                f"'{source.name}' and take your part of the result, or build y from '{x.name}'. "
                f'If you do mean zeros, pass unconnected_gradients="zero".\n  at {user_line()}'
            )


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
