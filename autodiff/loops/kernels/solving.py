"""The native forms of solves, inverses, determinants, LU and Cholesky factors and exponentials.

Our own kernels take small matrices that are clearly regular, and LAPACK takes large ones. Every
other case goes to the op's NumPy form, without leaving the native loop. So LAPACK alone decides, on
both back ends, whether rounding has left a pivot at zero and where a NaN goes.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Literal, Number, cast, equal, multiply
from autodiff.loops.functions import is_normal, lesser
from autodiff.loops.grids import Attempt, Grid, Layout, Stored, row_major, size_of
from autodiff.loops.kernels import exponential as series
from autodiff.loops.kernels import factoring, lapack, tridiagonal
from autodiff.loops.kernels.lapack import if_positive, named
from autodiff.loops.kernels.products import digits, flipped, in_memory, matrix_at
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import Address, Index, Place, Size, as_size, most
from autodiff.loops.names import LARGEST
from autodiff.loops.procedures import Generic
from autodiff.loops.sizing import larger, smaller
from autodiff.loops.statements import ADDING
from autodiff.loops.writer import Writer

_LEAST_WORK_IN_A_TASK = 50_000
_MOST_TASKS = 16
_LEAST_PANELS_IN_A_PIECE = 2
_COMPLEX_HANDICAP = 4
"""Without vectors, a routine keeps up with LAPACK for only this part of its rows."""


class _Method(NamedTuple):
    small: Generic
    large: Callable[[Writer, Sequence[Stored], Sequence[Grid]], Number] | None
    """With None, a large matrix goes to the NumPy form."""
    most_rows: int = 100
    """For more, LAPACK is faster."""
    room: Callable[[Size], Size] = factoring.room
    work: Callable[[Any, Any], Any] = lambda n, columns: (n + 8) * (n + 8) * (n + columns)
    """About how many multiplications a matrix of some rows takes, with a right-hand side."""
    in_planes: bool = False
    """Whether the routine takes complex numbers apart, and so wants its room as floats."""


def _by_lapack(name: str) -> Callable[..., Number]:
    return lambda writer, outputs, inputs: lapack.call(writer, name, outputs, inputs)


def _large_cofactors(writer: Writer, outputs: Sequence[Stored], inputs: Sequence[Grid]) -> Number:
    shape = outputs[0].shape
    inverses, values = (
        lapack.scratch(writer, *x, like=inputs[0].dtype) for x in (shape, shape[:-2])
    )
    is_done = lapack.call(writer, "det", [values], inputs)
    is_done &= lapack.call(writer, "inv", [inverses], inputs)
    factors = values.viewed(values.spec.like((*shape[:-2], 1, 1)))
    writer.fill(outputs[0], mapped(writer, inverses.spec, multiply, [factors, flipped(inverses)]))
    abnormal = lapack.total(writer, values, lambda x: cast(~is_normal(x), x.dtype))
    return is_done & equal(abnormal, 0) & lapack.all_finite(writer, outputs[0])


_SOLVE = _Method(factoring.solve, _by_lapack("solve"))
_TRIANGLE = _Method(factoring.solve_triangle, None, most_rows=400)
_INVERT = _Method(factoring.invert, _by_lapack("inv"))
_LU = _Method(factoring.decompose, None, most_rows=200)
_CHOLESKY = _Method(factoring.cholesky, _by_lapack("cholesky_lo"), most_rows=400)
_DETERMINANT = _Method(factoring.determinant, _by_lapack("det"))
_COFACTORS = _Method(factoring.cofactors, _large_cofactors)
_SLOPES = _Method(factoring.cofactor_slopes, None, room=factoring.room_for_slopes)
_SIGN_AND_LOG = _Method(factoring.sign_and_log, _by_lapack("slogdet"))
_EXPONENTIAL = _Method(series.exponential, None, 64, lambda n: series.room(n, 1), in_planes=True)
_EXPONENTIAL_SLOPE = _EXPONENTIAL._replace(
    small=series.exponential_slope, room=lambda n: series.room(n, 2)
)


class _Cuts(NamedTuple):
    """How the calls, one for each piece of each matrix's columns, are shared among tasks."""

    counts: tuple[Size, ...]
    """The shape of the batch, and then the number of pieces."""
    width: Size
    calls_in_a_task: Size
    tasks: Size


def _cuts(
    writer: Writer, batch: Sequence[Size], work_of_one: Any, columns: Any, may_split: bool
) -> _Cuts:
    def parts(whole: Any, part: Any) -> Any:
        return named(writer, (whole + part - 1) // part, most(whole))

    pieces: Size
    count, width, pieces = size_of(batch), columns, 1
    work = count * work_of_one
    most_tasks = max(1, min(most(work) // (2 * _LEAST_WORK_IN_A_TASK), _MOST_TASKS))
    wanted = larger(1, smaller(work // (2 * _LEAST_WORK_IN_A_TASK), most_tasks))
    tasks = named(writer, wanted, most_tasks)
    if may_split and most(columns) > _LEAST_PANELS_IN_A_PIECE * factoring.PANEL_COLUMNS:
        panels = parts(columns, factoring.PANEL_COLUMNS * parts(tasks, count))
        width = named(writer, larger(panels, _LEAST_PANELS_IN_A_PIECE)) * factoring.PANEL_COLUMNS
        pieces = named(writer, larger(parts(columns, width), 1))  # Even none can meet a zero pivot.
    each = parts(count * pieces, tasks)
    tasks = named(writer, parts(count * pieces, each), most_tasks)
    return _Cuts((*batch, pieces), width, each, tasks)


def _attempt(
    writer: Writer,
    method: _Method,
    results: Spec | Sequence[Spec],
    inputs: Sequence[Grid],
    *options: bool,
) -> Attempt:
    outputs = lapack.outputs_for(writer, results)
    if all(x.size == 0 for x in (inputs[0], *outputs)):
        return Attempt(outputs, Literal(True, dtypes.bool))
    small = functools.partial(_by_kernel, writer, method, outputs, inputs, options)
    large = method.large and functools.partial(method.large, writer, outputs, inputs)
    is_slow = inputs[0].dtype.is_complex and not method.in_planes
    spare_rows = method.most_rows // (_COMPLEX_HANDICAP if is_slow else 1) + 1 - inputs[0].shape[-2]
    either = functools.partial(if_positive, writer, [spare_rows], small, large or lapack.not_done)
    counts = [size_of(x.shape[:-2]) * inputs[0].shape[-2] for x in inputs]
    return Attempt(outputs, if_positive(writer, list(map(as_size, counts)), either))


def _by_kernel(
    writer: Writer,
    method: _Method,
    outputs: Sequence[Stored],
    inputs: Sequence[Grid],
    options: Sequence[bool],
) -> Number:
    """Call our routine for each matrix of the batch."""
    size, columns = inputs[0].shape[-2], inputs[-1].shape[-1]
    rank = max(len(x.shape) for x in inputs)
    # A determinant counts as a matrix of one element, and a vector as a column.
    shape, *_ = shapes = [(*x.shape, 1, 1)[:rank] for x in outputs]
    layouts = [Layout(x.address(), row_major(own)) for x, own in zip(outputs, shapes, strict=True)]
    for x in inputs:
        layouts.append(in_memory(writer, writer.stretched(x, (*shape[:-2], *x.shape[-2:])), rank))
    # Where nothing is factored, threads can take the columns apart with no work done twice.
    cuts = _cuts(
        writer, shape[:-2], method.work(size, columns), columns, may_split=method is _TRIANGLE
    )

    def is_solved(room: Address, number: Index) -> Number:
        *batch, piece = digits(writer, number, cuts.counts)
        left = piece * cuts.width
        width = lesser(cuts.width, columns - left)
        places: list[Place] = [[*batch, 0, left]] * len(layouts)
        places[len(outputs)] = [*batch, 0, 0]
        return method.small(room, size, width, *map(matrix_at, layouts, places), *options)

    room, dtype = method.room(size), inputs[0].dtype
    if method.in_planes and dtype.is_complex:
        room, dtype = 2 * room, dtype.real_dtype
    return _all_succeed(
        writer, cuts, lapack.scratch(writer, cuts.tasks, room, like=dtype), is_solved
    )


def _all_succeed(
    writer: Writer, cuts: _Cuts, rooms: Stored, call: Callable[[Address, Index], Number]
) -> Number:
    calls, room = size_of(cuts.counts), rooms.shape[1]
    successes = writer.allocate(Spec(dtypes.int64, (cuts.tasks,)))  # type: ignore[arg-type]
    with writer.tasks(cuts.tasks) as task:
        first, count = task * cuts.calls_in_a_task, writer.compute(0)
        length = writer.index(lesser(cuts.calls_in_a_task, calls - first))
        with writer.loop(1 if cuts.calls_in_a_task == 1 else length) as step:
            is_solved = call(rooms.address(task * room), first + step)
            writer.assign(count, count + cast(is_solved, dtypes.int64))
        writer.assign(successes[[task]], count)
    total = writer.folded(Spec(dtypes.int64, ()), successes, [0], ADDING)[()]
    return writer.compute(equal(total, calls))


def solve(writer: Writer, result: Spec, a: Grid, b: Grid, *, adjoint: bool) -> Attempt:
    return _attempt(writer, _SOLVE, result, [flipped(a) if adjoint else a, b])


def triangular_solve(
    writer: Writer, result: Spec, a: Grid, b: Grid, *, lower: bool, adjoint: bool
) -> Attempt:
    return _attempt(writer, _TRIANGLE, result, [flipped(a) if adjoint else a, b], lower != adjoint)


def tridiagonal_solve(writer: Writer, result: Spec, *inputs: Grid) -> Attempt:
    room = functools.partial(tridiagonal.room, columns=result.static_shape[-1])
    any_rows = LARGEST * _COMPLEX_HANDICAP
    method = _Method(tridiagonal.solve_tridiagonal, None, any_rows, room, lambda n, k: 20 * n * k)
    return _attempt(writer, method, result, inputs)


def lu(writer: Writer, results: Sequence[Spec], x: Grid, **_: Any) -> Attempt:
    return _attempt(writer, _LU, results, [x])


def inverse(writer: Writer, result: Spec, x: Grid, *, adjoint: bool) -> Attempt:
    return _attempt(writer, _INVERT, result, [flipped(x) if adjoint else x])


def cholesky(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, _CHOLESKY, result, [x])


def determinant(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, _DETERMINANT, result, [x])


def cofactors(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, _COFACTORS, result, [x])


def cofactor_slopes(writer: Writer, result: Spec, x: Grid, *directions: Grid) -> Attempt:
    if len(directions) > 1:
        return Attempt(lapack.outputs_for(writer, result), lapack.not_done())
    return _attempt(writer, _SLOPES, result, [x, *directions])


def sign_and_log(writer: Writer, results: Sequence[Spec], x: Grid) -> Attempt:
    return _attempt(writer, _SIGN_AND_LOG, results, [x])


def exponential(writer: Writer, result: Spec, x: Grid) -> Attempt:
    return _attempt(writer, _EXPONENTIAL, result, [x])


def exponential_slope(writer: Writer, result: Spec, x: Grid, direction: Grid) -> Attempt:
    return _attempt(writer, _EXPONENTIAL_SLOPE, result, [x, direction])
