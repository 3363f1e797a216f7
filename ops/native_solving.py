"""The native forms of solves, inverses, determinants and Cholesky factors.

Our own C takes small matrices that are clearly regular. It hands every other case to the op's
NumPy form, without leaving the native loop. So large matrices get LAPACK's speed, and LAPACK alone
decides, on both back ends, whether rounding has left a pivot at zero and where a NaN goes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from autodiff.graph import dtypes
from autodiff.graph.loops import ADDING, Literal, Operand
from autodiff.graph.specs import Spec
from autodiff.graph.writer import Attempt, Grid, Layout, Place, Writer, row_major
from autodiff.ops import solving_kernels as kernels
from autodiff.ops.native_products import address_at, digits, flipped, in_memory

_LEAST_WORK_IN_A_TASK = 50_000
_MOST_TASKS = 16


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
    if size > routine.most_rows or not all(x.size for x in inputs):
        return Attempt(outputs, Literal(False, dtypes.bool))
    writer.include(*routine.sources)
    batch = results[0].static_shape[: max(len(x.shape) for x in inputs) - 2]
    sizes = results[0].static_shape[len(batch) :] or (1, 1)
    layouts = [Layout(x.address(), row_major(batch + sizes)) for x in outputs]
    layouts += [in_memory(writer, x, len(batch) + 2) for x in inputs]
    count, room = math.prod(batch), kernels.room(size)
    work = count * (size + 8) ** 2 * (size + columns) // 2
    share = -(-count // max(1, min(work // _LEAST_WORK_IN_A_TASK, _MOST_TASKS)))
    tasks = -(-count // share)
    rooms = writer.allocate(Spec(dtypes.float64, (tasks, room)))
    counts = writer.allocate(Spec(dtypes.int64, (tasks,)))
    with writer.tasks(tasks) as task:
        done = writer.compute(dtypes.int64, "0")
        length = writer.index("LESSER({0}, {1})", share, count - task * share) if count > 1 else 1
        with writer.loop(length) as step:
            corner: Place = [*digits(writer, task * share + step, batch), 0, 0]
            operands: list[Operand | int] = [rooms.address(task * room), size, columns]
            operands += [address_at(layout, corner) for layout in layouts]
            call = _call(routine, layouts, options)
            writer.assign(done, "{0} + {1}", done, writer.compute(dtypes.int64, call, *operands))
        writer.assign(counts[[task]], "{0}", done)
    total = writer.folded(Spec(dtypes.int64, ()), counts, [0], ADDING)[()]
    return Attempt(outputs, writer.compute(dtypes.bool, "{0} == {1}", total, count))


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
