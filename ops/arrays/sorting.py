"""Sorting, and searching what is sorted. Throughout, NaN counts as above every number."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, along_attribute, on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions
from autodiff.loops.expressions import NOTHING, Number, both, select
from autodiff.loops.functions import copy_bytes, is_nan, lesser
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Address, Index, Place, flat_index
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.reordering import PERMUTE
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands, required_integer, required_value
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.shaping import reshape, shape
from autodiff.ops.base.sources import constant
from autodiff.ops.math.reductions import reduce_prod

__all__ = ["argsort", "searchsorted", "sort"]


def _precedes(a: Number, b: Number) -> Number:
    return (a < b) | (is_nan(b) & expressions.equal(a, a))


@procedure(gives=NOTHING)
def _merge_sort(
    writer: Writer, keys: Address, count: Index, order: Address, spare: Address, *, descending: bool
) -> None:
    def merge(start: Index, middle: Index, end: Index) -> None:
        left, right = writer.variable(start), writer.variable(middle)
        following = order[left + right - middle]
        with writer.repeat(both(left < middle, right < end)):
            a, b = (writer.compute(keys[writer.index(spare[side])]) for side in (left, right))
            overtakes = writer.variable(_precedes(a, b) if descending else _precedes(b, a))
            writer.assign(following, spare[writer.variable(select(overtakes > 0, right, left))])
            writer.assign(right, right + overtakes)
            writer.assign(left, left + 1 - overtakes)
        with writer.repeat(left < middle):
            writer.assign(following, spare[left])
            writer.assign(left, left + 1)

    with writer.loop(count) as k:
        writer.assign(order[k], k)
    run = writer.variable(1)
    with writer.repeat(run < count):
        writer.call(copy_bytes(spare, order, count * order.buffer.dtype.size))
        with writer.loop(writer.index((count + run - 1) // (2 * run))) as pair:
            start = pair * 2 * run
            merge(start, start + run, writer.index(lesser(start + 2 * run, count)))
        writer.assign(run, 2 * run)


def _infer_argsort(x: Spec, *, axis: int, descending: bool) -> Spec:
    specs.same_dtype(x, among=dtypes.REALS)
    if x.rank is not None:
        specs.normal_axis(axis, x.rank)
    return Spec(dtypes.int32, x.shape)


def sorted_order(x: Array, *, axis: int, descending: bool) -> Any:
    if not descending:
        return np.argsort(x, axis, kind="stable").astype(np.int32)
    # Sorting backwards, and then reading backwards, keeps equal elements in their order.
    backwards = np.argsort(np.flip(x, axis), axis, kind="stable")
    return (x.shape[axis] - 1 - np.flip(backwards, axis)).astype(np.int32)


def _native_argsort(writer: Writer, result: Spec, x: Grid, *, axis: int, descending: bool) -> Grid:
    output = writer.allocate(result)
    if not x.size:
        return output
    axis %= len(x.shape)
    count = x.shape[axis]
    wide = dtypes.float64 if x.dtype.is_floating else dtypes.int64
    keys, order, spare = (
        writer.allocate(Spec(dtype, (count,)), addressable=True)
        for dtype in (wide, dtypes.int32, dtypes.int32)
    )
    with writer.loops(x.shape[:axis] + x.shape[axis + 1 :]) as outer:

        def line(grid: Grid) -> Grid:
            spec = grid.spec.like((count,))
            return Lazy(spec, lambda place: grid[[*outer[:axis], *place, *outer[axis:]]])

        writer.fill(keys, line(x))
        operands = keys.address(), count, order.address(), spare.address()
        writer.call(_merge_sort(*operands, descending=descending))
        writer.fill(line(output), order)
    return output


ARGSORT = Primitive(
    "ArgSort",
    _infer_argsort,
    numpy=sorted_order,
    native=_native_argsort,
    any_size=True,
    fresh=True,
    batching=along_attribute,
)


@public
def argsort(
    values: Any,
    axis: int = -1,
    direction: str = "ASCENDING",
    stable: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the indices that sort each line along an axis. Equal elements always keep their order.

    >>> tf.argsort([2, 9, 2], direction="DESCENDING").eval().tolist()
    [1, 0, 2]
    """
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}.")
    axis = required_integer(axis, "The axis of a sort")
    descending = direction == "DESCENDING"
    return ARGSORT(as_tensor(values), axis=axis, descending=descending, name=name or "argsort")


@public
def sort(
    values: Any, axis: int = -1, direction: str = "ASCENDING", name: str | None = None
) -> Tensor:
    """Return the tensor with each line along an axis in order.

    >>> tf.sort([2, 9, 4]).eval().tolist()
    [2, 4, 9]
    """
    with name_scope(name, "sort") as scope:
        x = as_tensor(values)
        order = argsort(x, axis, direction)
        return PERMUTE(x, order, axis=order.op.attributes["axis"], name=scope)


def _infer_search(sequence: Spec, values: Spec, *, side: str, out_type: DType) -> Spec:
    specs.same_dtype(sequence, values, among=dtypes.REALS)
    if sequence.rank == 0:
        raise ValueError("the sorted sequence cannot be a scalar")
    shape = values.shape
    if sequence.shape is not None and len(sequence.shape) > 1:
        if not specs.compatible((*sequence.shape[:-1], None), shape):
            raise ValueError("the sequences and the values must agree in every axis but the last")
        shape = specs.merge_shapes((*sequence.shape[:-1], None), shape)
    result = Spec(out_type, shape)
    specs.same_dtype(result, among=dtypes.INDICES)
    return result


def search_lines(sequence: Array, values: Array, *, side: Any, out_type: Any) -> Any:
    if sequence.ndim == 1:
        return np.searchsorted(sequence, values, side).astype(out_type)
    low, span = np.zeros(values.shape, out_type), sequence.shape[-1]
    while span:
        half = (span + 1) // 2
        probe = np.take_along_axis(sequence, low + (half - 1), -1)
        a, b = (probe, values) if side == "left" else (values, probe)
        precedes = (a < b) | ((b != b) & (a == a))
        low[precedes == (side == "left")] += half
        span -= half
    return low


@procedure(Style.INLINE, gives=dtypes.int64)
def bisect(
    writer: Writer, line: Address, start: Index, span: Index, value: Number, *, right: bool
) -> Number:
    """How many of the `span` sorted numbers from `start` on come before the value."""

    def count(passes: Callable[[Number], Number]) -> Number:
        low = writer.variable(start)
        with writer.repeat(span > 0):  # The place lies from `low` to `low + span`.
            middle = writer.variable(low + (span + 1 >> 1))
            writer.assign(low, select(passes(line[middle - 1]), middle, low))
            writer.assign(span, span >> 1)
        return low - start

    with writer.when(is_nan(value)):  # With this apart, a step is one comparison and no branch.
        writer.give(span if right else count(lambda probe: ~is_nan(probe)))
    return count(lambda probe: probe <= value if right else probe < value)


def _native_search(
    writer: Writer, result: Spec, sequence: Grid, values: Grid, *, side: str, out_type: DType
) -> Grid:
    lines = writer.addressable(sequence)

    def element(place: Place) -> Any:
        start = flat_index([*place[: len(lines.shape) - 1], 0], lines.shape)
        found = bisect(
            lines.address(), start, lines.shape[-1], values[place], right=side == "right"
        )
        return writer.compute(found, out_type)

    return writer.computed(result, element, lines, values)


def _batched_search(batch: Batch, sequence: Tensor, values: Tensor, **_: Any) -> Blocks:
    if sequence.spec.rank != 1:
        return on_last_axes(batch, sequence, values)
    block = batch.block(values)
    if not batch.varies(sequence):
        return batch.again(batch.shared(sequence), block)
    lines = reshape(block, [batch.count, reduce_prod(shape(block)[1:])])
    return reshape(batch.again(batch.block(sequence), lines)[0], shape(block))


SEARCH_SORTED = Primitive(
    "SearchSorted",
    _infer_search,
    numpy=search_lines,
    native=_native_search,
    any_size=True,
    fresh=True,
    batching=_batched_search,
)


@public
def searchsorted(
    sorted_sequence: Any,
    values: Any,
    side: str = "left",
    out_type: Any = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Return where each value would go along the last axis: "left" or "right" of its equals.

    >>> tf.searchsorted([1, 3, 5], [3, 6]).eval().tolist()
    [1, 3]
    """
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
    inputs = operands(sorted_sequence, values)
    return SEARCH_SORTED(*inputs, side=side, out_type=dtypes.as_dtype(out_type), name=name)


def _expand_bucketize(x: Tensor, *, boundaries: tuple[float, ...]) -> Tensor:
    specs.same_dtype(x.spec, among=dtypes.REALS)
    dtype = x.dtype if x.dtype.is_floating else dtypes.float64
    return searchsorted(constant(boundaries, dtype), cast(x, dtype), "right")


BUCKETIZE = Composite("Bucketize", _expand_bucketize)


@public
def bucketize(input: Any, boundaries: Any, name: str | None = None) -> Tensor:
    """Return how many of the sorted boundaries lie at or below each element.

    >>> tf.math.bucketize([-5.0, 10.0, 150.0], [0, 10, 100]).eval().tolist()
    [0, 2, 3]
    """
    known = required_value(boundaries, "boundaries")
    if np.ndim(known) != 1:
        raise TypeError(f"boundaries must be a list of numbers, not {boundaries!r}.")
    edges = tuple(map(float, known))
    if not all(a <= b for a, b in itertools.pairwise((-np.inf, *edges))):
        raise ValueError(f"The boundaries of bucketize must be sorted, but are {list(edges)}.")
    return BUCKETIZE(as_tensor(input), boundaries=edges, name=name)
