"""Putting the axes of a tensor in another order."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.shaping import rearrangement

__all__ = ["transpose"]


def _infer_transpose(x: Spec, order: Spec) -> Spec:
    specs.same_dtype(order, among=dtypes.INDICES)
    (count,) = specs.with_rank(order, 1, "perm")
    if count is None:
        return x.like(None if x.shape is None else (None,) * len(x.shape))
    sizes = specs.with_rank(x, count, f"with a perm of {count} axes, the input")
    if order.integers is None:
        return x.like((None,) * count)
    return x.like(tuple(sizes[axis] for axis in specs.normal_axes(order.integers, count)))


def _native_transpose(writer: Writer, result: Spec, x: Grid, order: Grid) -> Grid:
    axes = specs.normal_axes(order.spec.integers or (), len(x.shape))
    return Lazy(result, lambda place: x[[place[axes.index(k)] for k in range(len(axes))]], x)


TRANSPOSE = rearrangement(
    "Transpose",
    _infer_transpose,
    numpy="np.transpose({0}, {1})",
    spell=lambda x, order: f"{{0}}.transpose({order.integers})" if order.is_known else None,
    native=_native_transpose,
    shortcut=lambda result, x, order: 0 if order.integers == tuple(range(x.rank or 0)) else None,
)

REVERSED_AXES = Primitive(
    "ReversedAxes",
    lambda x: Spec(dtypes.int32, (x.rank,), None if x.rank is None else tuple(range(x.rank))[::-1]),
    numpy="np.arange({0}.ndim - 1, -1, -1, dtype=np.int32)",
    fresh=True,
    reads_only_shape=True,
    sympy=lambda sympy, x: np.arange(x.ndim, dtype=np.int32)[::-1],
    symbolic_inputs=(0,),
)


def reversed_axes(x: Tensor) -> Tensor:
    """The numbers of the axes of `x`, from the last to the first."""
    return REVERSED_AXES(x) if x.spec.rank is None else as_indices(range(x.spec.rank)[::-1])


@public
def transpose(
    a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Return the tensor with its axes in the order `perm`, or reversed.

    >>> tf.transpose([[1, 2, 3]]).shape.as_list()
    [3, 1]
    """
    x = as_tensor(a)
    return TRANSPOSE(x, reversed_axes(x) if perm is None else as_indices(perm), name=name)
