"""Multiplies a matrix by a panel: a few adjacent columns of another matrix.

A tile of the result stays in vector registers while the kernel runs down the panel. Each step
loads one row of the panel, and one number from each of the tile's rows on the left. Where the
panel is no whole number of vectors wide, the last vector overlaps the one before.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from autodiff.base import processor
from autodiff.base.dtypes import DType
from autodiff.loops.expressions import (
    NOTHING,
    Literal,
    Number,
    Register,
    select,
)
from autodiff.loops.functions import (
    lesser,
    prefetch,
)
from autodiff.loops.memory import Address, Element, Index, Size
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer

_PANEL_BYTES = 16_384
"""So much of a panel stays in the first cache beside the rows that meet it."""
_DEEPEST_BLOCK = 256
_MOST_ROWS = 8
_MOST_VECTORS = 3
_ROWS_AHEAD = 16
"""How far ahead of its use a row of the panel is asked for."""


class Rows(NamedTuple):
    """A matrix in which each row's elements are adjacent."""

    start: Address
    down: Size

    def row(self, number: Size) -> Address:
        return self.start + number * self.down


class Matrix(NamedTuple):
    start: Address
    down: Size
    across: Size

    def at(self, row: Size, column: Size) -> Element:
        return self.start[row * self.down + column * self.across]

    @property
    def transposed(self) -> Matrix:
        return Matrix(self.start, self.across, self.down)


def _vectors(row: Address, columns: int) -> list[Element]:
    width = processor.vector_width(row.buffer.dtype.size, columns)
    return [row.vector(min(k, columns - width), width) for k in range(0, columns, width)]


def _chosen(writer: Writer, condition: Number, a: Rows, b: Rows) -> Rows:
    start = writer.pointer(a.start.buffer.dtype, select(condition, a.start, b.start))
    return Rows(start, writer.variable(select(condition, a.down, b.down)))


@procedure(Style.TILED, gives=NOTHING)
def multiply_panel(
    writer: Writer,
    c: Rows,
    plus: Rows,
    has_plus: Number,
    a: Matrix,
    b: Rows,
    rows: Index,
    depth: Index,
    *,
    height: int,
    columns: int,
) -> None:
    """c = a b + plus, in tiles of `height` rows."""
    dtype = c.start.buffer.dtype
    block = min(_DEEPEST_BLOCK, _PANEL_BYTES // (columns * dtype.size))
    packed = Rows(writer.room(dtype, block * columns), columns)
    # Far apart, the rows of the panel would evict one another.
    is_packed = writer.compute((rows > 2 * height) & (b.down > 2 * columns))
    with writer.span(0, depth, block) as done:
        steps, part = writer.index(lesser(block, depth - done)), Rows(b.row(done), b.down)
        with writer.when(is_packed), writer.loop(steps) as k:
            writer.call(prefetch(part.row(k + _ROWS_AHEAD) + (columns - 1)))
            for pair in zip(*(_vectors(x.row(k), columns) for x in (packed, part)), strict=True):
                writer.assign(*pair)
        panel, added = _chosen(writer, is_packed, packed, part), _chosen(writer, done > 0, c, plus)
        with writer.span(0, rows, height) as top:
            lines = [writer.index(lesser(top + r, rows - 1)) for r in range(height)]
            left = [writer.pointer(dtype, a.at(line, done).address) for line in lines]
            sums = _tile(writer, left, a, panel, steps, columns)
            with writer.when(has_plus | (done > 0)):
                for total, term in zip(sums, _tile_of(added, lines, columns), strict=True):
                    writer.assign(total, total + term)
            for target, total in zip(_tile_of(c, lines, columns), sums, strict=True):
                writer.assign(target, total)


def _tile_of(x: Rows, lines: Sequence[Index], columns: int) -> list[Element]:
    return [vector for line in lines for vector in _vectors(x.row(line), columns)]


def _tile(
    writer: Writer, left: Sequence[Address], a: Matrix, panel: Rows, steps: Index, columns: int
) -> list[Register]:
    """The products of some rows of `a` with the panel."""
    zeros = [Literal(0, x.dtype, x.lanes) for x in _vectors(panel.start, columns)]
    sums = [list(map(writer.compute, zeros)) for _ in left]
    with writer.loop(steps) as k:
        below = writer.index(k % _MOST_ROWS) + 1  # A row of the next tile.
        writer.call(prefetch(left[-1] + (below * a.down + k * a.across)))
        right = list(map(writer.compute, _vectors(panel.row(k), columns)))
        for row, totals in zip(left, sums, strict=True):
            factor = writer.compute(row[k * a.across])
            for total, vector in zip(totals, right, strict=True):
                writer.assign(total, total + factor * vector)
    return [total for totals in sums for total in totals]


def tile_height(dtype: DType, rows: int, columns: int) -> int:
    """The tallest tile that the registers hold, or a lower one that wastes fewer rows."""
    vectors = -(-columns // processor.vector_width(dtype.size, columns))
    tallest = min(_MOST_ROWS, (processor.VECTOR_REGISTERS - 1) // vectors - 1)
    tiles = -(-rows // tallest)
    return tallest if tiles > 4 else -(-rows // tiles)


def panel_starts(dtype: DType, columns: int) -> range:
    """Where each panel begins. The last takes in a remainder that is no wider than a vector."""
    width = processor.VECTOR_BYTES // dtype.size
    return range(0, max(1, columns - (_MOST_VECTORS - 2) * width), 2 * width)
