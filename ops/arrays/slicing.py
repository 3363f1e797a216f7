"""Blocks of a tensor, and its slices or consecutive parts along an axis."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, along_attribute
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.loops.functions import is_within
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Place, bounds
from autodiff.loops.sizing import larger
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.scattering import gather_nd, tensor_scatter_nd_add, tuples_within
from autodiff.ops.arrays.subscripts import subscript, write_through
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, required_integer
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast, maximum
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rank, reshape, shape

__all__ = ["slice", "split", "unstack"]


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
        rest = None if n is None or start is None else larger(n - start, 0)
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
        if start.terms or start.constant < 0 or bounds(n - length - start.constant)[0] < 0:
            message = f"the slice {{}}:{{}} is not within axis {axis} with size {{}}"
            writer.require(is_within(start, 0, n - length + 1), message, start, start + length, n)
    return lambda place: [start + index for start, index in zip(starts, place, strict=True)]


def _native_slice(writer: Writer, result: Spec, x: Grid, begin: Grid, _: Grid) -> Grid:
    window = _window(writer, x, begin, result.static_shape)
    return Lazy(result, lambda place: x[window(place)], x)


def _tuples_of_block(x: Tensor, begin: Tensor, sizes: Sequence[Any]) -> Tensor:
    """The indices of a block's elements, or of its rows where it takes the last axes whole."""
    begin, spare = cast(begin, dtypes.int64), shape(x) - as_indices(list(sizes))
    fits = (begin >= 0) & (begin <= cast(spare, dtypes.int64))
    begin = require(fits, begin, "the slice is not within the tensor")
    known = enumerate(spare.spec.entries or [None] * len(sizes))
    depth = max((axis + 1 for axis, room in known if room != 0), default=1)
    return stack(tuples_within(sizes[:depth]), -1) + begin[:depth]


def _batched_slice(batch: Batch, x: Tensor, begin: Tensor, size: Tensor) -> Blocks:
    (result,) = batch.results
    if not (batch.varies(begin) and result.rank and result.is_static):
        return batch.again(batch.block(x), batch.prefixed(0, begin), batch.prefixed(-1, size))
    return batch.through(
        lambda x, begin: gather_nd(x, _tuples_of_block(x, begin, result.static_shape)), x, begin
    )


SLICE = Primitive(
    "Slice",
    _infer_slice,
    numpy=take_block,
    batching=_batched_slice,
    native=_native_slice,
    selects=lambda *_: 0,
    moves=(0,),
    can_fail=True,
    any_size=True,
    size_inputs=(1, 2),
)


def add_block(total: Array, part: Array, begin: Array) -> Array:
    total = np.asarray(total)
    total[block(total.shape, begin, part.shape)] += part
    return total


def _added_at_tuples(total: Tensor, part: Tensor, begin: Tensor) -> Tensor:
    tuples = _tuples_of_block(total, begin, unstack(shape(part)))
    return tensor_scatter_nd_add(total, tuples, part)


def _batched_slice_add(batch: Batch, total: Tensor, part: Tensor, begin: Tensor) -> Blocks:
    if batch.varies(begin) and part.spec.rank:
        return batch.through(_added_at_tuples, total, part, begin)
    return batch.again(batch.block(total), batch.block(part), batch.prefixed(0, begin))


SLICE_ADD = Primitive(
    "SliceAdd",
    lambda total, part, begin: Spec(specs.same_dtype(total, part), total.shape),
    numpy=add_block,
    batching=_batched_slice_add,
    native=lambda writer, result, total, part, begin: write_through(
        writer, total, part, _window(writer, total, begin, part.shape)
    ),
    updates=True,
    can_fail=True,
    symbolic_inputs=(0, 1),
    any_size=True,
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


UNPACK = Composite("Unpack", _expand_unpack, infer=_infer_unpack, batching=along_attribute)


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


def _length_along(x: Spec, axis: Spec) -> int | None:
    if x.rank == 0:
        raise ValueError("a scalar has no axis to split")
    known = specs.known_axis(axis, x.rank)
    return None if x.shape is None or known is None else x.shape[known]


def _part_specs(x: Spec, axis: Spec, lengths: Sequence[int | None]) -> list[Spec]:
    known = specs.known_axis(axis, x.rank)
    if x.shape is None or known is None:
        return [x.like(None if x.shape is None else (None,) * len(x.shape))] * len(lengths)
    return [x.like((*x.shape[:known], n, *x.shape[known + 1 :])) for n in lengths]


def _cut(x: Tensor, axis: Tensor, lengths: Sequence[Tensor]) -> list[Tensor]:
    along = equal(sources.range(rank(x)), cast(axis, dtypes.int32) % rank(x))
    start, parts = sources.zeros([], lengths[0].dtype), []
    for length in lengths:
        parts.append(slice(x, where_v2(along, start, 0), where_v2(along, length, -1)))
        start += length
    return parts


def _infer_split(axis: Spec, x: Spec, *, num_split: int) -> list[Spec]:
    total = _length_along(x, axis)
    if total is not None and total % num_split:
        raise ValueError(f"an axis of size {total} does not divide into {num_split} equal parts")
    return _part_specs(x, axis, [None if total is None else total // num_split] * num_split)


def _expand_split(axis: Tensor, x: Tensor, *, num_split: int) -> list[Tensor]:
    total = shape(x)[reshape(axis, [])]
    message = f"the axis does not divide into {num_split} equal parts"
    length = require(equal(total % num_split, 0), total // num_split, message)
    return _cut(x, axis, [length] * num_split)


SPLIT = Composite("Split", _expand_split, infer=_infer_split)


def _infer_split_v(x: Spec, sizes: Spec, axis: Spec, *, num_split: int) -> list[Spec]:
    specs.same_dtype(sizes, among=dtypes.INDICES)
    if not specs.compatible(sizes.shape, (num_split,)):
        raise ValueError(f"the sizes must be a vector of {num_split}, not {sizes}")
    total, lengths = _length_along(x, axis), sizes.entries or (None,) * num_split
    if lengths.count(-1) > 1 or any(n is not None and n < -1 for n in lengths):
        raise ValueError(f"of the sizes {list(lengths)}, only one may be -1 and none below it")
    rest = None
    if total is not None and sizes.integers is not None:
        rest = total - sum(n for n in sizes.integers if n != -1)
        if rest < 0 or (rest and -1 not in lengths):
            raise ValueError(f"the sizes {list(lengths)} do not add up to {total}")
    return _part_specs(x, axis, [rest if n == -1 else n for n in lengths])


def _expand_split_v(x: Tensor, sizes: Tensor, axis: Tensor, *, num_split: int) -> list[Tensor]:
    given = unstack(sizes, num_split)
    rest = shape(x, out_type=sizes.dtype)[reshape(axis, [])] - add_n([maximum(n, 0) for n in given])
    open_sizes = add_n([maximum(-n, 0) for n in given])
    fits = (equal(open_sizes, 0) & equal(rest, 0)) | (equal(open_sizes, 1) & (rest >= 0))
    rest = require(fits, rest, "the sizes do not add up to that of the axis, with at most one -1")
    return _cut(x, axis, unstack(where_v2(sizes < 0, rest, sizes), num_split))


SPLIT_V = Composite("SplitV", _expand_split_v, infer=_infer_split_v)


@public
def split(
    value: Any,
    num_or_size_splits: Any,
    axis: Any = 0,
    num: int | None = None,
    name: str | None = "split",
) -> list[Tensor]:
    """Return a number of equal parts along an axis, or parts of given sizes. One may be -1.

    >>> [part.eval().tolist() for part in tf.split([1, 2, 3], [1, -1])]
    [[1], [2, 3]]
    """
    x, axis, sizes = as_tensor(value), as_indices(axis), as_indices(num_or_size_splits)
    is_even = sizes.spec.rank == 0
    if is_even and (graph_of([num_or_size_splits]) or not sizes.dtype.is_integer):
        raise ValueError(
            f"split takes a Python integer or a vector of sizes, not {num_or_size_splits!r}."
        )
    count = int(num_or_size_splits) if is_even else sizes.spec.size
    if num is not None and count not in (None, num := required_integer(num, "num")):
        raise ValueError(f"split got num={num}, but num_or_size_splits gives {count} parts.")
    count = num if count is None else count
    if count is None:
        raise ValueError(f"split cannot tell how many sizes {sizes!r} holds. Give that as num.")
    if count < 1:
        raise ValueError(f"split needs at least one part, not {count}.")
    if is_even:
        return list(SPLIT.build(axis, x, num_split=count, name=name).outputs)
    return list(SPLIT_V.build(x, sizes, axis, num_split=count, name=name).outputs)
