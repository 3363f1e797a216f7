"""The native forms of solves, inverses, determinants and Cholesky factors.

Our own kernels take small matrices that are clearly regular. They hand every other case to the
op's NumPy form, without leaving the native loop. So large matrices get LAPACK's speed, and LAPACK
alone decides, on both back ends, whether rounding has left a pivot at zero and where a NaN goes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Literal, Number, cast, equal
from autodiff.loops.functions import lesser
from autodiff.loops.grids import Attempt, Grid, Layout, row_major
from autodiff.loops.kernels import factoring
from autodiff.loops.kernels.products import digits, flipped, in_memory, matrix_at
from autodiff.loops.memory import Address, Index, Place
from autodiff.loops.procedures import Generic
from autodiff.loops.statements import ADDING
from autodiff.loops.writer import Writer

_MOST_ROWS, _MOST_ROWS_WITHOUT_PIVOTS = 100, 400
"""For more, LAPACK is faster."""
_LEAST_WORK_IN_A_TASK = 50_000
_MOST_TASKS = 16
_LEAST_PANELS_IN_A_PIECE = 2


class _Cuts(NamedTuple):
    """How the calls, one for each piece of each matrix's columns, are shared among tasks."""

    counts: tuple[int, ...]
    """The shape of the batch, and then the number of pieces."""
    width: int
    calls_in_a_task: int

    @property
    def calls(self) -> int:
        return math.prod(self.counts)

    @property
    def tasks(self) -> int:
        return -(-self.calls // self.calls_in_a_task)


def _cuts(batch: tuple[int, ...], size: int, columns: int, may_split: bool) -> _Cuts:
    count = math.prod(batch)
    work = count * (size + 8) ** 2 * (size + columns) // 2
    tasks = max(1, min(work // _LEAST_WORK_IN_A_TASK, _MOST_TASKS))
    panels = -(-columns // (factoring.PANEL_COLUMNS * -(-tasks // count)))
    width = (
        max(panels, _LEAST_PANELS_IN_A_PIECE) * factoring.PANEL_COLUMNS if may_split else columns
    )
    pieces = -(-columns // width) if columns else 1  # A singular matrix is refused even then.
    return _Cuts((*batch, pieces), width, -(-count * pieces // tasks))


def _attempt(
    writer: Writer,
    routine: Generic,
    results: Sequence[Spec],
    inputs: Sequence[Grid],
    *options: bool,
    most_rows: int = _MOST_ROWS,
) -> Attempt:
    """Call the routine for each matrix of the batch."""
    outputs = [writer.allocate(spec, addressable=True) for spec in results]
    size, columns = inputs[-1].shape[-2:]
    if not any(x.size for x in (inputs[0], *outputs)):
        return Attempt(outputs, Literal(True, dtypes.bool))
    if size > most_rows or any(0 in x.shape[:-1] for x in inputs):
        return Attempt(outputs, Literal(False, dtypes.bool))
    rank = max(len(x.shape) for x in inputs)
    shape = (*outputs[0].shape, 1, 1)[:rank]  # A determinant counts as a matrix of one element.
    layouts = [Layout(x.address(), row_major(shape)) for x in outputs]
    layouts += [in_memory(writer, x, rank) for x in inputs]
    # Where nothing is factored, threads can take the columns apart with no work done twice.
    cuts = _cuts(shape[:-2], size, columns, may_split=routine is factoring.solve_triangle)

    def is_solved(room: Address, number: Index) -> Number:
        *batch, piece = digits(writer, number, cuts.counts)
        left = piece * cuts.width
        width = lesser(cuts.width, columns - left)
        places: list[Place] = [[*batch, 0, left]] * len(layouts)
        places[len(outputs)] = [*batch, 0, 0]
        return routine(room, size, width, *map(matrix_at, layouts, places), *options)

    return Attempt(outputs, _all_succeed(writer, cuts, factoring.room(size), is_solved))


def _all_succeed(
    writer: Writer, cuts: _Cuts, room: int, call: Callable[[Address, Index], Number]
) -> Number:
    rooms = writer.allocate(Spec(dtypes.float64, (cuts.tasks, room)))
    successes = writer.allocate(Spec(dtypes.int64, (cuts.tasks,)))
    with writer.tasks(cuts.tasks) as task:
        first, count = task * cuts.calls_in_a_task, writer.compute(0)
        length = writer.index(lesser(cuts.calls_in_a_task, cuts.calls - first))
        with writer.loop(length if cuts.calls_in_a_task > 1 else 1) as step:
            is_solved = call(rooms.address(task * room), first + step)
            writer.assign(count, count + cast(is_solved, dtypes.int64))
        writer.assign(successes[[task]], count)
    total = writer.folded(Spec(dtypes.int64, ()), successes, [0], ADDING)[()]
    return writer.compute(equal(total, cuts.calls))


def solve(writer: Writer, result: Spec, a: Grid, b: Grid, *, adjoint: bool) -> Attempt:
    return _attempt(writer, factoring.solve, [result], [flipped(a) if adjoint else a, b])


def triangular_solve(
    writer: Writer, result: Spec, a: Grid, b: Grid, *, lower: bool, adjoint: bool
) -> Attempt:
    inputs = [flipped(a) if adjoint else a, b]
    return _attempt(
        writer,
        factoring.solve_triangle,
        [result],
        inputs,
        lower != adjoint,
        most_rows=_MOST_ROWS_WITHOUT_PIVOTS,
    )


def inverse(writer: Writer, result: Spec, x: Grid, *, adjoint: bool) -> Attempt:
    return _attempt(writer, factoring.invert, [result], [flipped(x) if adjoint else x])


def cholesky(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, factoring.cholesky, [result], [x], most_rows=_MOST_ROWS_WITHOUT_PIVOTS)


def determinant(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, factoring.determinant, [result], [x])


def cofactors(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, factoring.cofactors, [result], [x])


def sign_and_log(writer: Writer, results: Sequence[Spec], x: Grid) -> Attempt:
    return _attempt(writer, factoring.sign_and_log, results, [x])
