"""Blocks of a tensor, and its slices along an axis."""

from __future__ import annotations

import builtins
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.functions import is_within
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Place
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.subscripts import add_through, subscript
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, required_integer

__all__ = ["slice", "unstack"]


def _infer_slice(x: Spec, begin: Spec, size: Spec) -> Spec:
    for vector, what in [(begin, "begin"), (size, "size")]:
        specs.same_dtype(vector, among=dtypes.INDICES)
        specs.with_rank(vector, 1, what)
    rank = next((n for n in (x.rank, begin.size, size.size) if n is not None), None)
    if rank is None:
        return x.like(None)
    if begin.size not in (None, rank) or size.size not in (None, rank):
        raise ValueError(f"begin and size must each have {rank} elements, one for each axis")
    unknown = (None,) * rank
    sizes = []
    for n, start, length in zip(
        x.shape or unknown, begin.entries or unknown, size.entries or unknown, strict=True
    ):
        if length is not None and length < -1:
            raise ValueError(f"the size {length} is below -1")
        rest = None if n is None or start is None else max(n - start, 0)
        sizes.append(rest if length == -1 else length)
    return x.like(tuple(sizes))


def block(shape: Any, begin: Array, size: Any) -> Any:
    key = []
    for axis, (n, start, length) in enumerate(zip(shape, begin.tolist(), size, strict=True)):
        stop = n if length == -1 else start + length
        if not 0 <= start <= stop <= n:
            raise IndexError(f"the slice {start}:{stop} is not within axis {axis} with size {n}")
        key.append(np.s_[start:stop])
    return tuple(key)


def take_block(x: Array, begin: Array, size: Array) -> Any:
    return x[block(x.shape, begin, size.tolist())]


def _window(
    writer: Writer, x: Grid, begin: Grid, sizes: tuple[int, ...]
) -> Callable[[Place], Place]:
    starts = [writer.index(begin[[axis]]) for axis in range(len(sizes))]
    for axis, (start, length, n) in enumerate(zip(starts, sizes, x.shape, strict=True)):
        if start.terms or not 0 <= start.constant <= n - length:
            message = f"the slice {{}}:{{}} is not within axis {axis} with size {n}"
            inside = is_within(start, 0, n - length + 1)
            writer.require(inside, message, start, start + length)
    return lambda place: [start + index for start, index in zip(starts, place, strict=True)]


def _native_slice(writer: Writer, result: Spec, x: Grid, begin: Grid, _: Grid) -> Grid:
    window = _window(writer, x, begin, result.static_shape)
    return Lazy(result, lambda place: x[window(place)], x)


SLICE = Primitive(
    "Slice", _infer_slice, numpy=take_block, native=_native_slice, moves=(0,), can_fail=True
)


def add_block(total: Array, part: Array, begin: Array) -> Array:
    total = np.asarray(total)
    total[block(total.shape, begin, part.shape)] += part
    return total


SLICE_ADD = Primitive(
    "SliceAdd",
    lambda total, part, begin: Spec(specs.same_dtype(total, part), total.shape),
    numpy=add_block,
    native=lambda writer, result, total, part, begin: add_through(
        writer, total, part, _window(writer, total, begin, part.shape)
    ),
    updates=True,
    can_fail=True,
    symbolic_inputs=(0, 1),
)
"""Adds `part` to the block of `total` that starts at `begin`."""


@public
def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """Return the block that starts at `begin`. A size of -1 reaches to the end of its axis.

    >>> tf.slice([[1, 2, 3], [4, 5, 6]], [0, 1], [1, -1]).eval().tolist()
    [[2, 3]]
    """
    return SLICE(as_tensor(input_), as_indices(begin), as_indices(size), name=name)


def _infer_unpack(x: Spec, *, num: int, axis: int) -> list[Spec]:
    if x.shape is None:
        return [x.like(None)] * num
    axis = specs.normal_axis(axis, len(x.shape))
    if x.shape[axis] not in (None, num):
        raise ValueError(f"axis {axis} has size {x.shape[axis]}, not {num}")
    if x.rank == 1 and x.entries is not None:
        return [Spec(x.dtype, (), None if entry is None else (entry,)) for entry in x.entries]
    return [x.like(x.shape[:axis] + x.shape[axis + 1 :])] * num


def _expand_unpack(x: Tensor, *, num: int, axis: int) -> list[Tensor]:
    whole = [builtins.slice(None)] * (axis if axis >= 0 else -axis - 1)
    return [subscript(x, (*whole, k) if axis >= 0 else (..., k, *whole)) for k in range(num)]


UNPACK = Composite("Unpack", _expand_unpack, infer=_infer_unpack)


@public
def unstack(
    value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack"
) -> list[Tensor]:
    """Return the slices along an axis, as a list.

    >>> [row.eval().tolist() for row in tf.unstack([[1, 2], [3, 4]], axis=1)]
    [[1, 3], [2, 4]]
    """
    x, axis = as_tensor(value), required_integer(axis, "The axis of unstack")
    if num is None and x.spec.shape is not None:
        num = x.spec.shape[specs.normal_axis(axis, len(x.spec.shape))]
    if num is None:
        raise ValueError(f"unstack cannot tell the size of axis {axis} of {x!r}. Give it as num.")
    if (num := required_integer(num, "num")) < 0:
        raise ValueError(f"unstack takes no negative num, but got {num}.")
    return list(UNPACK.build(x, num=num, axis=axis, name=name).outputs)
