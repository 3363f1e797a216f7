"""Ops that join tensors, or repeat one."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base import specs
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import along_attribute, along_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Place
from autodiff.loops.writer import Writer
from autodiff.ops.base import identities, shaping
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import (
    as_indices,
    as_tensor,
    convert_to_tensor,
    operands,
    required_integer,
)

__all__ = ["concat", "stack", "tile"]


def _infer_concat(*inputs: Spec, **_: Any) -> Spec:
    *parts, axis_spec = inputs
    dtype = specs.same_dtype(*parts)
    rank = next((part.rank for part in parts if part.rank is not None), None)
    if rank == 0:
        raise ValueError("scalars have no axis to join along; use tf.stack")
    axis = specs.known_axis(axis_spec, rank)
    if rank is None:
        return Spec(dtype, None)
    shapes = [specs.with_rank(part, rank, "like the others, each part") for part in parts]
    if axis is None:
        return Spec(dtype, (None,) * rank)
    try:
        others = functools.reduce(
            specs.merge_shapes, (s[:axis] + s[axis + 1 :] for s in shapes), None
        )
    except ValueError:
        raise ValueError(f"the parts must agree in every axis but {axis}") from None
    assert others is not None
    lengths = tuple(shape[axis] for shape in shapes)
    total = None if None in lengths else sum(specs.least_shape(lengths))
    return Spec(dtype, (*others[:axis], total, *others[axis:]))


def concatenate(*inputs: Array) -> Array:
    return np.concatenate(inputs[:-1], inputs[-1].item())


def _native_concat(writer: Writer, result: Spec, *inputs: Grid, **_: Any) -> Grid:
    axis = specs.known_axis(inputs[-1].spec, result.rank)
    output, start = writer.allocate(result), 0
    assert axis is not None
    for part in inputs[:-1]:
        if part.size:
            with writer.each(part.shape) as place:
                moved = [*place[:axis], place[axis] + start, *place[axis + 1 :]]
                writer.assign(output[moved], part[place])
        start += part.shape[axis]
    return output


CONCAT = Primitive(
    "ConcatV2",
    _infer_concat,
    numpy=concatenate,
    batching=along_axes,
    native=_native_concat,
    constant_inputs=(-1,),
    moves=slice(-1),
    fresh=True,
    can_fail=lambda *inputs: not inputs[-1].is_known,
    any_size=True,
)


def _is_empty_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range | TensorShape) and len(value) == 0


@public
def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """Return the tensors joined along an axis that they have.

    >>> tf.concat([[1, 2], [3]], 0).eval().tolist()
    [1, 2, 3]
    """
    parts = list(values) if isinstance(values, list | tuple) else [values]
    if not parts:
        raise ValueError("concat needs at least one tensor.")
    if len(parts) == 1:
        if isinstance(axis, list | tuple) and len(axis) > 1:
            raise ValueError("concat takes the tensors first, and then one axis.")
        return identities.identity(parts[0], name)
    # An empty Python list has no dtype of its own, so it takes that of the others.
    order = sorted(range(len(parts)), key=lambda k: _is_empty_list(parts[k]))
    tensors = dict(zip(order, operands(*(parts[k] for k in order)), strict=True))
    return CONCAT(
        *(tensors[k] for k in range(len(parts))), as_indices(axis), N=len(parts), name=name
    )


def _infer_pack(*parts: Spec, axis: int, **_: Any) -> Spec:
    dtype = specs.same_dtype(*parts)
    shape = functools.reduce(specs.merge_shapes, (part.shape for part in parts))
    if shape is None:
        return Spec(dtype, None)
    axis = specs.normal_axis(axis, len(shape) + 1)
    result = Spec(dtype, (*shape[:axis], len(parts), *shape[axis:]))
    is_small = result.size is not None and result.size <= specs.MOST_ENTRIES
    if not (is_small and dtype.is_integer and any(part.entries for part in parts)):
        return result
    sizes = Spec(dtype, shape).static_shape
    known = [np.array(part.entries or [None] * math.prod(sizes), object) for part in parts]
    stacked = np.stack([entries.reshape(sizes) for entries in known], axis)
    return result._replace(entries=tuple(stacked.flat))


def _expand_pack(*parts: Tensor, axis: int, **_: Any) -> Tensor:
    position = as_indices(axis)
    return CONCAT(*(shaping.EXPAND_DIMS(part, position) for part in parts), position)


PACK = Composite("Pack", _expand_pack, infer=_infer_pack, batching=along_attribute)


def _is_array(value: Any) -> bool:
    """An array keeps its dtype when it is stacked, and would lose it as an item of a list."""
    return hasattr(value, "__array__") and not isinstance(value, np.generic)


@public
def stack(values: Sequence[Any], axis: int = 0, name: str | None = "stack") -> Tensor:
    """Return tensors of one shape joined along a new axis.

    >>> tf.stack([[1, 2], [3, 4]], axis=1).eval().tolist()
    [[1, 3], [2, 4]]
    """
    axis = required_integer(axis, "The axis of stack")
    if axis == 0 and not isinstance(values, list | tuple):
        return identities.identity(values, name)
    values = list(values)
    if axis == 0 and not graph_of(values) and not any(map(_is_array, values)):
        return convert_to_tensor(values, name=name)
    if not values:
        raise ValueError(f"stack along axis {axis} needs at least one tensor.")
    parts = operands(*values)
    return PACK(*parts, axis=axis, N=len(parts), name=name)


def _infer_tile(x: Spec, multiples: Spec) -> Spec:
    specs.with_rank(multiples, 1, "multiples")
    counts = specs.sizes_from(multiples)
    if counts is None:
        return x.like(None if x.shape is None else (None,) * len(x.shape))
    sizes = specs.with_rank(x, len(counts), f"with {len(counts)} multiples, the input")
    pairs = zip(sizes, counts, strict=True)
    return x.like(
        tuple(
            n * m if n is not None and m is not None else 0 if 0 in (n, m) else None
            for n, m in pairs
        )
    )


def _native_tile(writer: Writer, result: Spec, x: Grid, _: Grid) -> Grid:
    source = writer.reusable(x)

    def element(place: Place) -> Any:
        axes = zip(place, x.shape, result.static_shape, strict=True)
        return source[[i if n == m else 0 if n == 1 else writer.index(i % n) for i, n, m in axes]]

    return Lazy(result, element, source)


TILE = shaping.rearrangement(
    "Tile",
    _infer_tile,
    numpy="np.tile({0}, {1})",
    native=_native_tile,
    fresh=True,
    any_size=True,
    size_inputs=(1,),
    batching=lambda batch, x, multiples: batch.again(batch.block(x), batch.prefixed(1, multiples)),
)


@public
def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """Return the tensor repeated `multiples[k]` times along each axis k.

    >>> tf.tile([1, 2], [2]).eval().tolist()
    [1, 2, 1, 2]
    """
    return TILE(as_tensor(input), as_indices(multiples), name=name)
