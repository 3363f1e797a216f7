"""The native forms of solves, inverses, determinants and Cholesky factors.

Our own C takes small matrices that are clearly regular. It hands every other case to the op's
NumPy form, without leaving the native loop. So large matrices get LAPACK's speed, and LAPACK alone
decides, on both back ends, whether rounding has left a pivot at zero and where a NaN goes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.kernels import solving_kernels as kernels
from autodiff.loops.kernels.native_products import address_at, digits, flipped, in_memory
from autodiff.loops.statements import ADDING, Address, Index, Literal, Number
from autodiff.loops.writer import Attempt, Grid, Layout, Place, Writer, row_major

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
    panels = -(-columns // (kernels.PANEL_COLUMNS * -(-tasks // count)))
    width = max(panels, _LEAST_PANELS_IN_A_PIECE) * kernels.PANEL_COLUMNS if may_split else columns
    pieces = -(-columns // width) if columns else 1  # A singular matrix is refused even then.
    return _Cuts((*batch, pieces), width, -(-count * pieces // tasks))


def _attempt(
    writer: Writer,
    routine: kernels.Routine,
    results: Sequence[Spec],
    inputs: Sequence[Grid],
    *options: int,
) -> Attempt:
    """Call the routine for each matrix of the batch."""
    outputs = [writer.allocate(spec, addressable=True) for spec in results]
    size, columns = inputs[-1].shape[-2:]
    if not any(x.size for x in (inputs[0], *outputs)):
        return Attempt(outputs, Literal(True, dtypes.bool))
    if size > routine.most_rows or any(0 in x.shape[:-1] for x in inputs):
        return Attempt(outputs, Literal(False, dtypes.bool))
    rank = max(len(x.shape) for x in inputs)
    shape = (*outputs[0].shape, 1, 1)[:rank]  # A determinant counts as a matrix of one element.
    layouts = [Layout(x.address(), row_major(shape)) for x in outputs]
    layouts += [in_memory(writer, x, rank) for x in inputs]
    # Where nothing is factored, threads can take the columns apart with no work done twice.
    cuts = _cuts(shape[:-2], size, columns, may_split=routine is kernels.TRIANGULAR_SOLVE)
    call = _call(routine, layouts, options)
    writer.include(*routine.sources)

    def is_solved(room: Address, number: Index) -> Number:
        *batch, piece = digits(writer, number, cuts.counts)
        left = piece * cuts.width
        width = writer.index("LESSER({0}, {1})", cuts.width, columns - left)
        places: list[Place] = [[*batch, 0, left]] * len(layouts)
        places[len(outputs)] = [*batch, 0, 0]
        starts = map(address_at, layouts, places)
        return writer.compute(dtypes.int64, call, room, size, width, *starts)

    return Attempt(outputs, _all_succeed(writer, cuts, kernels.room(size), is_solved))


def _all_succeed(
    writer: Writer, cuts: _Cuts, room: int, call: Callable[[Address, Index], Number]
) -> Number:
    rooms = writer.allocate(Spec(dtypes.float64, (cuts.tasks, room)))
    successes = writer.allocate(Spec(dtypes.int64, (cuts.tasks,)))
    with writer.tasks(cuts.tasks) as task:
        first, count = task * cuts.calls_in_a_task, writer.compute(dtypes.int64, "0")
        length = writer.index("LESSER({0}, {1})", cuts.calls_in_a_task, cuts.calls - first)
        with writer.loop(length if cuts.calls_in_a_task > 1 else 1) as step:
            writer.assign(count, "{0} + {1}", count, call(rooms.address(task * room), first + step))
        writer.assign(successes[[task]], "{0}", count)
    total = writer.folded(Spec(dtypes.int64, ()), successes, [0], ADDING)[()]
    return writer.compute(dtypes.bool, "{0} == {1}", total, cuts.calls)


def _call(routine: kernels.Routine, layouts: Sequence[Layout], options: Sequence[int]) -> str:
    matrices = [
        f"MATRIX({{{k}}}, {layout.strides[-2]}, {layout.strides[-1]})"
        for k, layout in enumerate(layouts, 3)
    ]
    return f"{routine.name}({{0}}, {{1}}, {{2}}, {', '.join([*matrices, *map(str, options)])})"


def solve(writer: Writer, result: Spec, a: Grid, b: Grid, *, adjoint: bool) -> Attempt:
    return _attempt(writer, kernels.SOLVE, [result], [flipped(a) if adjoint else a, b])


def triangular_solve(
    writer: Writer, result: Spec, a: Grid, b: Grid, *, lower: bool, adjoint: bool
) -> Attempt:
    inputs = [flipped(a) if adjoint else a, b]
    return _attempt(writer, kernels.TRIANGULAR_SOLVE, [result], inputs, int(lower != adjoint))


def inverse(writer: Writer, result: Spec, x: Grid, *, adjoint: bool) -> Attempt:
    return _attempt(writer, kernels.INVERSE, [result], [flipped(x) if adjoint else x])


def cholesky(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, kernels.CHOLESKY, [result], [x])


def determinant(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, kernels.DETERMINANT, [result], [x])


def cofactors(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, kernels.COFACTORS, [result], [x])


def sign_and_log(writer: Writer, results: Sequence[Spec], x: Grid) -> Attempt:
    return _attempt(writer, kernels.SIGN_AND_LOG, results, [x])
