"""The copy of a large matrix into its transpose."""

from __future__ import annotations

from autodiff.loops.expressions import (
    NOTHING,
)
from autodiff.loops.functions import (
    copy_bytes,
    lesser,
)
from autodiff.loops.kernels.panels import Rows
from autodiff.loops.memory import Index
from autodiff.loops.procedures import procedure
from autodiff.loops.writer import Writer

_SIDE = 16


@procedure(gives=NOTHING)
def transpose(writer: Writer, to: Rows, source: Rows, rows: Index, columns: Index) -> None:
    """Through a tile, so that whole cache lines are read and written. It needs a tile's sides."""
    dtype = to.start.buffer.dtype
    tile = Rows(writer.room(dtype, _SIDE * _SIDE), _SIDE)
    with writer.span(0, rows, _SIDE) as i, writer.span(0, columns, _SIDE) as j:
        top, left = writer.index(lesser(i, rows - _SIDE)), writer.index(lesser(j, columns - _SIDE))
        with writer.loop(_SIDE) as c:
            writer.call(copy_bytes(tile.row(c), source.row(left + c) + top, _SIDE * dtype.size))
        with writer.loops([_SIDE, _SIDE]) as (r, c):
            writer.assign(to.row(top + r)[left + c], tile.row(c)[r])
