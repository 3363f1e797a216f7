"""The native form of a matrix product, chosen by its shape.

Integers, tiny matrices and vectors are plain sums of products, which fuse and vectorise as any
reduction does. The largest products go to the NumPy form, which is BLAS on our threads. All
between is cut into tasks for our own kernels.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Literal, Number, add, both, equal, pair, parts
from autodiff.loops.functions import lesser
from autodiff.loops.grids import Attempt, Grid, Layout, Lazy, row_major, size_of
from autodiff.loops.kernels.panels import Matrix, Rows, multiply_panel, panel_starts, tile_height
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import Index, Place, Size, as_size, bounds, most
from autodiff.loops.statements import ADDING, Statement
from autodiff.loops.writer import Writer

# Work is counted in multiplications.
_LEAST_WORK_FOR_KERNELS = 128
_LEAST_WORK_FOR_THREADS = 200_000
_LEAST_WORK_FOR_BLAS = 1 << 30
_LEAST_SIDE_FOR_BLAS = 256
_ENOUGH_TASKS = 8
_MOST_ROWS_IN_A_TASK = 240
_OPEN_ROWS_IN_A_TASK = 48
_LEAST_DEPTH_IN_A_TASK = 200


class Sizes(NamedTuple):
    """One that only the run knows is taken to be large, but never to call for BLAS."""

    rows: Any
    depth: Any
    columns: Any

    @property
    def are_numbers(self) -> bool:
        return all(isinstance(size, int) for size in self)

    @property
    def suit_kernels(self) -> bool:
        sizes = list(map(most, self))
        return min(sizes) > 1 and math.prod(sizes) >= _LEAST_WORK_FOR_KERNELS and not self.suit_blas

    @property
    def suit_blas(self) -> bool:
        is_large = self.are_numbers and math.prod(self) >= _LEAST_WORK_FOR_BLAS
        return is_large and min(self) >= _LEAST_SIDE_FOR_BLAS

    @property
    def is_right_largest(self) -> bool:
        """Whether transposing the left operand and the result beats transposing the right one."""
        rows, depth, columns = map(most, self)
        return 2 * rows * (depth + columns) < depth * columns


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
    *batch, rows, columns = result.static_shape
    sizes = Sizes(rows, a.shape[-2 if transpose_a else -1], columns)
    is_real_work = result.dtype.is_inexact and 0 not in result.static_shape
    if is_real_work and sizes.suit_blas:
        return Attempt([writer.allocate(result, addressable=True)], Literal(False, dtypes.bool))
    a, b = (writer.stretched(writer.reusable(x), (*batch, *x.shape[-2:])) for x in (a, b))
    a, b = flipped(a) if transpose_a else a, flipped(b) if transpose_b else b
    if not (is_real_work and sizes.suit_kernels):
        product = _sums_of_products(writer, result, a, b)
    elif result.dtype.is_complex:
        product = _by_real_product(writer, result, a, b)
    elif transpose_b and sizes.is_right_largest:
        other_way = result.like((*result.static_shape[:-2], sizes.columns, sizes.rows))
        product = flipped(_by_kernels(writer, other_way, flipped(b), flipped(a), None))
    else:
        return _by_kernels(writer, result, a, b, plus)
    return _with_added(writer, product, plus)


def _with_added(writer: Writer, product: Grid, plus: Grid | None) -> Grid:
    return product if plus is None else mapped(writer, product.spec, add, [product, plus])


def _by_real_product(writer: Writer, result: Spec, a: Grid, b: Grid) -> Grid:
    """A row of complex numbers is one of twice as many floats. Multiplying it by c + di is
    multiplying those by the block [[c, d], [-d, c]]."""

    def of_floats(x: Spec, height: int) -> Spec:
        *batch, rows, columns = x.static_shape
        sizes: list[Any] = [as_size(rows * height), as_size(columns * 2)]
        return Spec(x.dtype.real_dtype, (*batch, *sizes))

    def written_out(x: Grid, height: int) -> Grid:
        floats = writer.allocate(of_floats(x.spec, height))
        with writer.each(x.shape) as (*batch, i, j):
            c, d = parts(writer.compute(x[[*batch, i, j]]))
            for row, numbers in enumerate([(c, d), (-d, c)][:height]):
                for column, number in enumerate(numbers):
                    writer.assign(floats[[*batch, i * height + row, j * 2 + column]], number)
        return floats

    def element(place: Place) -> Number:
        return pair(*(product[[*place[:-1], place[-1] * 2 + part]] for part in (0, 1)))

    product = _by_kernels(writer, of_floats(result, 1), written_out(a, 1), written_out(b, 2), None)
    product = writer.reusable(product)
    return Lazy(result, element, product)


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

    depth: Any
    rows: int
    """These two are what one task takes."""
    panels: range


def _cuts(result: Spec, sizes: Sizes, is_threaded: bool) -> _Cuts:
    rows, depth, columns = map(most, sizes)
    # A task takes all the panels of a width that only the run knows.
    panels = panel_starts(result.dtype, columns if isinstance(sizes.columns, int) else 1)
    others = math.prod(map(most, result.static_shape[:-2])) * len(panels)
    wanted = -(-_ENOUGH_TASKS // others) if is_threaded else 1
    if sizes.are_numbers and depth > 8 * rows and (pieces := depth // _LEAST_DEPTH_IN_A_TASK) > 1:
        return _Cuts(-(-depth // min(pieces, wanted)), rows, panels)
    height = tile_height(result.dtype, rows, min(columns, panels.step))
    longest = _MOST_ROWS_IN_A_TASK if isinstance(sizes.rows, int) else _OPEN_ROWS_IN_A_TASK
    blocks = max(wanted, -(-rows // longest))
    return _Cuts(sizes.depth, -(-rows // (blocks * height)) * height, panels)


def digits(writer: Writer, number: Index, counts: Sequence[Size]) -> list[Index]:
    """The place in a shape that has this flat index."""
    return [
        writer.index(number // stride % count) if most(count) > 1 else Index()
        for stride, count in zip(row_major(counts), counts, strict=True)
    ]


def _by_kernels(writer: Writer, result: Spec, a: Grid, b: Grid, plus: Grid | None) -> Grid:
    *batches, rows, columns = shape = result.static_shape
    sizes, work = Sizes(rows, a.shape[-1], columns), size_of([*shape, a.shape[-1]])
    may_thread = most(work) >= _LEAST_WORK_FOR_THREADS
    cuts = _cuts(result, sizes, may_thread)
    depths = -(-sizes.depth // cuts.depth) if sizes.are_numbers else 1
    counts = [depths, *batches, writer.parts(rows, cuts.rows), len(cuts.panels)]
    is_added_here = plus is not None and depths == 1 and plus.shape[-1:] == (columns,)
    left, right = in_memory(writer, a, len(shape)), in_memory(writer, b, len(shape), in_rows=True)
    added = plus and is_added_here and in_memory(writer, plus, len(shape), in_rows=True)
    pieces = writer.allocate(result.like((depths, *shape)))
    target = Layout(pieces.address(), row_major(pieces.shape))
    with _if_kernels_fit(writer, sizes, cuts.panels.step) as otherwise:
        is_threaded = may_thread and work >= _LEAST_WORK_FOR_THREADS
        with writer.tasks(size_of(counts), is_worth_threads=is_threaded) as task:
            part, *batch, block, panel = digits(writer, task, counts)
            row, k = block * cuts.rows, part * cuts.depth
            with _panels(writer, columns, cuts.panels, panel) as column:
                c = _rows_at(target, [part, *batch, row, column])
                operands = [
                    *(c, _rows_at(added, [*batch, row, column]) if added else c, bool(added)),
                    *(matrix_at(left, [*batch, row, k]), _rows_at(right, [*batch, k, column])),
                    *(lesser(cuts.rows, rows - row), lesser(cuts.depth, sizes.depth - k)),
                ]
                _call_kernel(writer, result, cuts.panels, column, operands)
    if otherwise is not None:
        with writer.into(otherwise):
            plain = _sums_of_products(writer, result, a, b)
            writer.fill(pieces.viewed(result), _with_added(writer, plain, plus if added else None))
    product = pieces.viewed(result) if depths == 1 else writer.folded(result, pieces, [0], ADDING)
    return _with_added(writer, product, None if is_added_here else plus)


@contextmanager
def _if_kernels_fit(writer: Writer, sizes: Sizes, width: int) -> Iterator[list[Statement] | None]:
    """They need some depth, and a whole panel. Gives the block for a run that lacks these."""
    needs = [(sizes.depth, 1), (sizes.columns, width)]
    tests = [
        size >= least
        for size, least in needs
        if isinstance(size, Index) and bounds(size)[0] < least
    ]
    if not tests:
        yield None
        return
    with writer.when(functools.reduce(both, tests)) as branch:
        yield branch.otherwise


@contextmanager
def _panels(writer: Writer, columns: Size, panels: range, own: Index) -> Iterator[Index]:
    """The first column of each panel of a task. Of several, the last overlaps the one before."""
    if isinstance(columns, int):
        yield own * panels.step
        return
    with writer.span(0, columns, panels.step) as column:
        yield writer.index(lesser(column, columns - panels.step))


def _call_kernel(
    writer: Writer, result: Spec, panels: range, column: Index, operands: Sequence[object]
) -> None:
    def call(width: int) -> None:
        height = tile_height(result.dtype, most(rows), width)
        writer.call(multiply_panel(*operands, height=height, columns=width))

    rows, columns = result.static_shape[-2:]
    last_width = columns - panels[-1] if isinstance(columns, int) else panels.step
    if len(panels) == 1 or last_width == panels.step:
        return call(last_width)
    with writer.when(equal(column, panels[-1])) as branch:
        call(last_width)
    with writer.into(branch.otherwise):
        call(panels.step)
