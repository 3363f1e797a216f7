"""Sorting, and searching what is sorted. Throughout, NaN counts as above every number."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.writer import Grid, Lazy, Place, Writer
from autodiff.ops.arrays.reordering import PERMUTE
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, operands, required_integer, required_value
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.sources import constant

__all__ = ["argsort", "searchsorted", "sort"]

_PRECEDES = "(({0} < {1}) | (({1} != {1}) & ({0} == {0})))"

_MERGE_SORT = """\
static void sorted_order_{key}(const {key} *keys, int64_t count, int descending,
                              int32_t *order, int32_t *spare) {{
    for (int64_t k = 0; k < count; k++) order[k] = (int32_t)k;
    for (int64_t run = 1; run < count; run *= 2) {{
        memcpy(spare, order, count * sizeof *order);
        for (int64_t start = 0; start + run < count; start += 2 * run) {{
            int64_t middle = start + run, end = middle + run < count ? middle + run : count;
            int64_t left = start, right = middle, next = start;
            while (left < middle && right < end) {{
                {key} a = keys[spare[left]], b = keys[spare[right]];
                int overtakes = descending ? {a_first} : {b_first};
                order[next++] = spare[overtakes ? right : left];
                right += overtakes;
                left += !overtakes;
            }}
            while (left < middle) order[next++] = spare[left++];
        }}
    }}
}}
"""


def _infer_argsort(x: Spec, *, axis: int, descending: bool) -> Spec:
    specs.same_dtype(x, among=dtypes.NUMBERS)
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
    wide, key = (dtypes.float64, "double") if x.dtype.is_floating else (dtypes.int64, "int64_t")
    a_first, b_first = _PRECEDES.format("a", "b"), _PRECEDES.format("b", "a")
    writer.include(_MERGE_SORT.format(key=key, a_first=a_first, b_first=b_first))
    keys, order, spare = (
        writer.allocate(Spec(dtype, (count,)), addressable=True)
        for dtype in (wide, dtypes.int32, dtypes.int32)
    )
    with writer.loops(x.shape[:axis] + x.shape[axis + 1 :]) as outer:

        def line(grid: Grid) -> Grid:
            spec = grid.spec.like((count,))
            return Lazy(spec, lambda place: grid[[*outer[:axis], *place, *outer[axis:]]])

        writer.fill(keys, line(x))
        arguments = keys.address(), count, int(descending), order.address(), spare.address()
        writer.call(f"sorted_order_{key}({{0}}, {{1}}, {{2}}, {{3}}, {{4}})", *arguments)
        writer.fill(line(output), order)
    return output


ARGSORT = Primitive(
    "ArgSort", _infer_argsort, numpy=sorted_order, native=_native_argsort, fresh=True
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
    specs.same_dtype(sequence, values, among=dtypes.NUMBERS)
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


def _native_search(
    writer: Writer, result: Spec, sequence: Grid, values: Grid, *, side: str, out_type: DType
) -> Grid:
    lines = writer.reusable(sequence)
    passes = _PRECEDES if side == "left" else "!" + _PRECEDES.format("{1}", "{0}")

    def element(place: Place) -> Any:
        # The answer lies from `low` to `low + span`. Each probe about halves the span.
        value = writer.compute(values.dtype, "{0}", values[place])
        low, span = writer.index("{0}", 0), lines.shape[-1]
        while span:
            half = (span + 1) // 2
            probe = lines[[*place[: len(lines.shape) - 1], low + (half - 1)]]
            low = writer.index(passes + " ? {2} : {3}", probe, value, low + half, low)
            span -= half
        return writer.compute(out_type, "{0}", low)

    return writer.computed(result, element, lines, values)


SEARCH_SORTED = Primitive(
    "SearchSorted", _infer_search, numpy=search_lines, native=_native_search, fresh=True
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
    specs.same_dtype(x.spec, among=dtypes.NUMBERS)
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
