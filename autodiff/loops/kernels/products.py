"""The native form of a matrix product, chosen by its shape.

Integers, tiny matrices and vectors are plain sums of products, which fuse and vectorise as any
reduction does. The largest products go to the NumPy form, which is BLAS on our threads. All
between is cut into tasks for our own kernels.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Literal, Number, add, equal
from autodiff.loops.functions import lesser
from autodiff.loops.grids import Attempt, Grid, Layout, Lazy, row_major
from autodiff.loops.kernels.panels import Matrix, Rows, multiply_panel, panel_starts, tile_height
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import Index, Place
from autodiff.loops.statements import ADDING
from autodiff.loops.writer import Writer

# Work is counted in multiplications.
_LEAST_WORK_FOR_KERNELS = 128
_LEAST_WORK_FOR_THREADS = 200_000
_LEAST_WORK_FOR_BLAS = 1 << 30
_LEAST_SIDE_FOR_BLAS = 256
_ENOUGH_TASKS = 8
_MOST_ROWS_IN_A_TASK = 240
_LEAST_DEPTH_IN_A_TASK = 200


class Sizes(NamedTuple):
    rows: int
    depth: int
    columns: int

    @property
    def suit_kernels(self) -> bool:
        return min(self) > 1 and math.prod(self) >= _LEAST_WORK_FOR_KERNELS and not self.suit_blas

    @property
    def suit_blas(self) -> bool:
        return math.prod(self) >= _LEAST_WORK_FOR_BLAS and min(self) >= _LEAST_SIDE_FOR_BLAS

    @property
    def is_right_largest(self) -> bool:
        """Whether transposing the left operand and the result beats transposing the right one."""
        return 2 * self.rows * (self.depth + self.columns) < self.depth * self.columns


def flipped(x: Grid) -> Grid:
    """Each matrix transposed."""
    *batch, rows, columns = x.shape
    spec = x.spec.like((*batch, columns, rows))
    return Lazy(spec, lambda place: x[[*place[:-2], place[-1], place[-2]]], x)


def multiply(
    writer: Writer,
    result: Spec,
    a: Grid,
    b: Grid,
    plus: Grid | None = None,
    *,
    transpose_a: bool,
    transpose_b: bool,
) -> Grid | Attempt:
    """The product, with `plus` added if there is one."""
    rows, columns = result.static_shape[-2:]
    sizes = Sizes(rows, a.shape[-2 if transpose_a else -1], columns)
    is_real_work = result.dtype.is_floating and result.size
    if is_real_work and sizes.suit_blas:
        return Attempt([writer.allocate(result, addressable=True)], Literal(False, dtypes.bool))
    a, b = writer.reusable(a), writer.reusable(b)
    a, b = flipped(a) if transpose_a else a, flipped(b) if transpose_b else b
    if not (is_real_work and sizes.suit_kernels):
        product = _sums_of_products(writer, result, a, b)
    elif transpose_b and sizes.is_right_largest:
        other_way = result.like((*result.static_shape[:-2], sizes.columns, sizes.rows))
        product = flipped(_by_kernels(writer, other_way, flipped(b), flipped(a), None))
    else:
        return _by_kernels(writer, result, a, b, plus)
    return _with_added(writer, product, plus)


def _with_added(writer: Writer, product: Grid, plus: Grid | None) -> Grid:
    return product if plus is None else mapped(writer, product.spec, add, [product, plus])


def _sums_of_products(writer: Writer, result: Spec, a: Grid, b: Grid) -> Grid:
    def term(place: Place) -> Number:
        *batch, row, column, k = place
        return writer.compute(a.broadcast([*batch, row, k]) * b.broadcast([*batch, k, column]))

    shape, depth = result.static_shape, a.shape[-1]
    if depth == 1:
        return writer.computed(result, lambda place: term([*place, 0]), a, b)
    return writer.folded(result, Lazy(result.like((*shape, depth)), term), [len(shape)], ADDING)


def in_memory(writer: Writer, x: Grid, rank: int, *, in_rows: bool = False) -> Layout:
    """Where `x` lies, broadcast to a rank. With `in_rows`, each row's elements are adjacent."""
    layout = writer.layout(x)
    if layout is None or (in_rows and layout.strides[-1] != 1):
        layout = Layout(writer.addressable(x).address(), row_major(x.shape))
    return layout._replace(strides=(0,) * (rank - len(x.shape)) + layout.strides)


def matrix_at(layout: Layout, place: Place) -> Matrix:
    steps = (index * stride for index, stride in zip(place, layout.strides, strict=True))
    return Matrix(layout.start + sum(steps), *layout.strides[-2:])


def _rows_at(layout: Layout, place: Place) -> Rows:
    return Rows(matrix_at(layout, place).start, layout.strides[-2])


class _Cuts(NamedTuple):
    """How one product is cut into tasks. It depends on the shape alone, so results repeat."""

    depth: int
    rows: int
    """These two are what one task takes."""
    panels: range


def _cuts(result: Spec, sizes: Sizes, is_threaded: bool) -> _Cuts:
    panels = panel_starts(result.dtype, sizes.columns)
    others = math.prod(result.static_shape[:-2]) * len(panels)
    wanted = -(-_ENOUGH_TASKS // others) if is_threaded else 1
    if sizes.depth > 8 * sizes.rows and (parts := sizes.depth // _LEAST_DEPTH_IN_A_TASK) > 1:
        return _Cuts(-(-sizes.depth // min(parts, wanted)), sizes.rows, panels)
    height = tile_height(result.dtype, sizes.rows, min(sizes.columns, panels.step))
    blocks = max(wanted, -(-sizes.rows // _MOST_ROWS_IN_A_TASK))
    return _Cuts(sizes.depth, -(-sizes.rows // (blocks * height)) * height, panels)


def digits(writer: Writer, number: Index, counts: Sequence[int]) -> list[Index]:
    """The place in a shape that has this flat index."""
    return [
        writer.index(number // stride % count) if count > 1 else Index()
        for stride, count in zip(row_major(counts), counts, strict=True)
    ]


def _by_kernels(writer: Writer, result: Spec, a: Grid, b: Grid, plus: Grid | None) -> Grid:
    *batches, rows, columns = shape = result.static_shape
    sizes = Sizes(rows, a.shape[-1], columns)
    is_threaded = math.prod(shape) * sizes.depth >= _LEAST_WORK_FOR_THREADS
    cuts = _cuts(result, sizes, is_threaded)
    counts = [-(-sizes.depth // cuts.depth), *batches, -(-rows // cuts.rows), len(cuts.panels)]
    is_added_here = plus is not None and counts[0] == 1 and plus.shape[-1:] == (columns,)
    left, right = in_memory(writer, a, len(shape)), in_memory(writer, b, len(shape), in_rows=True)
    added = plus and is_added_here and in_memory(writer, plus, len(shape), in_rows=True)
    parts = writer.allocate(result.like((counts[0], *shape)))
    target = Layout(parts.address(), row_major(parts.shape))
    with writer.tasks(math.prod(counts), is_worth_threads=is_threaded) as task:
        part, *batch, block, panel = digits(writer, task, counts)
        row, k, column = block * cuts.rows, part * cuts.depth, panel * cuts.panels.step
        c = _rows_at(target, [part, *batch, row, column])
        operands = [
            *(c, _rows_at(added, [*batch, row, column]) if added else c, bool(added)),
            *(matrix_at(left, [*batch, row, k]), _rows_at(right, [*batch, k, column])),
            *(lesser(cuts.rows, rows - row), lesser(cuts.depth, sizes.depth - k)),
        ]
        _call_kernel(writer, result, cuts.panels, column, operands)
    product = parts.viewed(result) if counts[0] == 1 else writer.folded(result, parts, [0], ADDING)
    return _with_added(writer, product, None if is_added_here else plus)


def _call_kernel(
    writer: Writer, result: Spec, panels: range, column: Index, operands: Sequence[object]
) -> None:
    def call(width: int) -> None:
        height = tile_height(result.dtype, rows, width)
        writer.call(multiply_panel(*operands, height=height, columns=width))

    rows, columns = result.static_shape[-2:]
    last_width = columns - panels[-1]
    if len(panels) == 1 or last_width == panels.step:
        return call(last_width)
    with writer.when(equal(column, panels[-1])) as branch:
        call(last_width)
    with writer.into(branch.otherwise):
        call(panels.step)
