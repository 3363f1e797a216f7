"""The old rows of a variable that a run changes in place, kept so that a failure can undo it.

`saved` has each row as the run found it, in the order of first change. `ledger` is a sparse set
(Briggs and Torczon, 1993): the count, the row at each position, and the position of each row. A row
is in the set if those two agree, so a count of 0 empties it, and nothing else is ever cleared.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import either, not_equal
from autodiff.loops.functions import is_within
from autodiff.loops.grids import Grid, Stored
from autodiff.loops.writer import Writer
from autodiff.ops.lists.elements import row_at


def journal_specs(table: Spec) -> tuple[Spec, Spec]:
    return Spec(dtypes.int64, (1 + 2 * table.static_shape[0],)), table


class Journal(NamedTuple):
    ledger: Array
    saved: Array

    @staticmethod
    def of(table: Array) -> Journal:
        """An empty journal. Its pages cost no memory until rows are saved in them."""
        return Journal(np.zeros(1 + 2 * len(table), np.int64), np.empty(table.shape, table.dtype))

    def undo(self, table: Array) -> None:
        count = self.ledger[0]
        table[self.ledger[1 : 1 + count]] = self.saved[:count]


def save_rows(ledger: Array, saved: Array, table: Array, indices: Array) -> None:
    count, order, positions = ledger[0], ledger[1:], ledger[1 + len(table) :]
    rows = np.unique(indices[..., 0])
    rows = rows[(rows >= 0) & (rows < len(table))]  # The write itself reports the others.
    rows = rows[(positions[rows] >= count) | (order[positions[rows]] != rows)]
    end = count + len(rows)
    saved[count:end], order[count:end], positions[rows] = table[rows], rows, np.arange(count, end)
    ledger[0] = end


def _native_save_rows(
    writer: Writer, result: None, ledger: Stored, saved: Stored, table: Grid, indices: Grid
) -> None:
    size = table.shape[0]
    with writer.loops(indices.shape[:-1]) as place:
        row = writer.index(indices[[*place, 0]])
        with writer.when(is_within(row, 0, size)):
            count, position = (writer.index(ledger[[k]]) for k in (0, row + 1 + size))
            with writer.when(either(position >= count, not_equal(ledger[[position + 1]], row))):
                writer.fill(row_at(saved, [count]), row_at(table, [row]))
                writer.assign(ledger[[count + 1]], row)
                writer.assign(ledger[[row + 1 + size]], count)
                writer.assign(ledger[[0]], count + 1)


SAVE_ROWS = Primitive(
    "SaveRows",
    lambda *inputs: [],
    numpy=save_rows,
    native=_native_save_rows,
    effect=Effect.OUTSIDE,
    fresh=True,
)
"""Adds to a journal the rows that a scatter with these indices is about to change."""
