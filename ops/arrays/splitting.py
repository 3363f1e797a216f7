"""Cutting a tensor into consecutive parts along one axis."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays import slicing
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, required_integer
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast, maximum
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rank, reshape, shape

__all__ = ["split"]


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
        parts.append(slicing.slice(x, where_v2(along, start, 0), where_v2(along, length, -1)))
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
    given = slicing.unstack(sizes, num_split)
    rest = shape(x, out_type=sizes.dtype)[reshape(axis, [])] - add_n([maximum(n, 0) for n in given])
    open_sizes = add_n([maximum(-n, 0) for n in given])
    fits = (equal(open_sizes, 0) & equal(rest, 0)) | (equal(open_sizes, 1) & (rest >= 0))
    rest = require(fits, rest, "the sizes do not add up to that of the axis, with at most one -1")
    return _cut(x, axis, slicing.unstack(where_v2(sizes < 0, rest, sizes), num_split))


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
