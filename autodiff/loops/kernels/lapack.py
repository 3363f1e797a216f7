"""Calls LAPACK from native code, through the inner loops of `numpy.linalg`.

Those are C functions of one signature, which need no interpreter. They are also what the NumPy
forms run, in the same library. So the back ends choose the same signs for vectors, and the same
basis for a repeated value, which SciPy's build of LAPACK does not always do.
"""

from __future__ import annotations

import functools
import itertools
import math
import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base import blas, dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.loops.expressions import Literal, Number, both, cast, conjugate, equal, select
from autodiff.loops.functions import call_lapack
from autodiff.loops.grids import Attempt, Grid, Layout, Lazy, Stored, row_major
from autodiff.loops.kernels.products import flipped, in_memory
from autodiff.loops.memory import Address, Place, Size, as_index, bounds, most
from autodiff.loops.names import LARGEST, with_sizes
from autodiff.loops.sizing import smaller
from autodiff.loops.statements import ADDING
from autodiff.loops.writer import Writer

SIGNATURES = {
    "cholesky_lo": "(m,m)->(m,m)",
    "det": "(m,m)->()",
    "eig": "(m,m)->(m),(m,m)",
    "eigh_lo": "(m,m)->(m),(m,m)",
    "eigvalsh_lo": "(m,m)->(m)",
    "inv": "(m,m)->(m,m)",
    "qr_complete": "(m,n),(n)->(m,m)",
    "qr_r_raw": "(m,n)->(p)",
    "qr_reduced": "(m,n),(k)->(m,k)",
    "slogdet": "(m,m)->(),()",
    "solve": "(m,m),(m,n)->(m,n)",
    "svd": "(m,n)->(p)",
    "svd_f": "(m,n)->(m,m),(p),(n,n)",
    "svd_s": "(m,n)->(m,p),(p),(p,n)",
}
"""The generalised ufuncs, by NumPy's names. One that this NumPy lacks does nothing when called."""
ROUTINES = list(itertools.product(SIGNATURES, (dtypes.float64, dtypes.complex128)))
"""Each of them for each dtype of its first operand."""

Step = Callable[[], Number]
"""Writes statements that fill some results, and tells whether they did."""


def not_done() -> Number:
    return Literal(False, dtypes.bool)


def if_positive(
    writer: Writer, sizes: Sequence[Size], then: Step, otherwise: Step = not_done
) -> Number:
    """Take `then` where all the sizes are positive. Only a side that a run may take is written."""
    if any(most(size) <= 0 for size in sizes):
        return otherwise()
    if not (tests := [as_index(size) > 0 for size in sizes if bounds(size)[0] <= 0]):
        return then()
    is_done = writer.compute(False)
    with writer.when(functools.reduce(both, tests)) as branch:
        writer.assign(is_done, then())
    with writer.into(branch.otherwise):
        writer.assign(is_done, otherwise())
    return is_done


def named(writer: Writer, size: Any, bound: int = LARGEST) -> Size:
    """The result of arithmetic on sizes, as a size."""
    return size if isinstance(size, int) else writer.bounded(size, bound)


def in_float64(x: Grid) -> Grid:
    """Or for complex numbers, in complex128."""
    wide = dtypes.in_double(x.dtype)
    return x if x.dtype is wide else Lazy(Spec(wide, x.shape), lambda at: cast(x[at], wide), x)


def scratch(writer: Writer, *shape: Any, like: DType = dtypes.float64) -> Stored:
    return writer.allocate(Spec(dtypes.in_double(like), shape), addressable=True)


def outputs_for(writer: Writer, results: Spec | Sequence[Spec]) -> list[Stored]:
    specs = [results] if isinstance(results, Spec) else results
    return [writer.allocate(spec, addressable=True) for spec in specs]


def total(writer: Writer, x: Grid, term: Callable[[Number], Number]) -> Number:
    """The sum of a function of each element."""
    terms = writer.computed(x.spec, lambda place: term(x[place]), x)
    return writer.folded(x.spec.like(()), terms, range(len(x.shape)), ADDING)[()]


def all_finite(writer: Writer, x: Grid) -> Number:
    return equal(total(writer, x, lambda element: element * 0), 0)


def call(writer: Writer, name: str, outputs: Sequence[Grid], inputs: Sequence[Grid]) -> Number:
    """Fill the outputs, and tell whether that went well. The batches of the inputs broadcast."""

    def step() -> Number:
        given = [writer.addressable(in_float64(x)) for x in inputs]
        is_direct = [
            isinstance(x, Stored) and x.dtype.real_dtype is dtypes.float64 for x in outputs
        ]
        pairs = list(zip(outputs, is_direct, strict=True))
        found = [x if is_own else scratch(writer, *x.shape, like=x.dtype) for x, is_own in pairs]
        # Given a matrix that is not finite, LAPACK may never return.
        is_done = writer.compute(all_finite(writer, given[0]))
        with writer.when(is_done):
            _call_for_batch(writer, name, [*given, *found])
            writer.assign(is_done, all_finite(writer, found[-1]))
        for output, wide in zip(outputs, found, strict=True):
            if output is not wide:
                writer.fill(output, wide)
        return is_done

    if all(x.size == 0 for x in outputs):
        return Literal(True, dtypes.bool)
    return if_positive(writer, [x.size for x in inputs], step)


def _call_for_batch(writer: Writer, name: str, operands: Sequence[Grid]) -> None:
    """One call takes the last axis of the batch. It leaves NaN in its results if it fails."""
    cores = [re.findall(r"\w", core) for core in re.findall(r"\(.*?\)", SIGNATURES[name])]
    batch = (1, *operands[-1].shape[: len(operands[-1].shape) - len(cores[-1])])
    sizes: dict[str, Size] = {}
    layouts: list[Layout] = []
    for x, core in zip(operands, cores, strict=True):
        own = x.shape[len(x.shape) - len(core) :]
        sizes |= zip(core, own, strict=True)
        layouts.append(_layout(writer, x, (*batch, *own)))
    strides = [
        [n * x.start.buffer.dtype.size for n in x.strides[len(batch) - 1 :]] for x in layouts
    ]
    steps = [own[0] for own in strides] + [stride for own in strides for stride in own[1:]]
    counts = _listed(writer, [batch[-1], *sizes.values()])
    byte_steps = _listed(writer, steps)
    routine = ROUTINES.index((name, operands[0].dtype))
    writer.holds_blas |= blas.may_start_threads(with_sizes(x.spec, _bound) for x in operands)
    with writer.loops(batch[:-1]) as place:
        starts = [x.start + sum(map(operator.mul, place, x.strides)) for x in layouts]
        writer.assign(starts[-1][0], math.nan)  # It stays if the routine is missing.
        writer.call(call_lapack(routine, counts, byte_steps, *(starts * 2)[:4]))


def _bound(size: Size | None) -> int | None:
    return size if size is None else most(size)


def _layout(writer: Writer, x: Grid, shape: Sequence[Size]) -> Layout:
    """Like `in_memory` for a stored grid, but it never copies."""
    assert isinstance(x, Stored)
    if most(x.size) > 1:
        return in_memory(writer, writer.stretched(x, shape), len(shape))
    return Layout(x.address(), row_major([1] * len(shape)))


def _listed(writer: Writer, numbers: Sequence[Size]) -> Address:
    listed = writer.room(dtypes.int64, len(numbers))
    for position, number in enumerate(numbers):
        writer.assign(listed[position], number)
    return listed


def eigh(writer: Writer, results: Spec | Sequence[Spec], x: Grid, *, compute_v: bool) -> Attempt:
    outputs = outputs_for(writer, results)
    return Attempt(outputs, call(writer, "eigh_lo" if compute_v else "eigvalsh_lo", outputs, [x]))


def eig(writer: Writer, results: Sequence[Spec], x: Grid, **_: float) -> Attempt:
    outputs = outputs_for(writer, results)
    return Attempt(outputs, call(writer, "eig", outputs, [x]))


def svd(
    writer: Writer,
    results: Spec | Sequence[Spec],
    x: Grid,
    *,
    full_matrices: bool,
    compute_uv: bool,
) -> Attempt:
    outputs = outputs_for(writer, results)
    if not compute_uv:
        return Attempt(outputs, call(writer, "svd", outputs, [x]))
    s, u, v = outputs
    name = "svd_f" if full_matrices else "svd_s"
    if not x.dtype.is_complex:
        return Attempt(outputs, call(writer, name, [u, s, flipped(v)], [x]))
    conjugated = scratch(writer, *v.shape, like=x.dtype)
    is_done = call(writer, name, [u, s, flipped(conjugated)], [x])
    writer.fill(v, Lazy(conjugated.spec, lambda place: conjugate(conjugated[place])))
    return Attempt(outputs, is_done)


def qr(writer: Writer, results: Sequence[Spec], x: Grid, *, full_matrices: bool) -> Attempt:
    (q, r), (*batch, rows, columns) = outputs_for(writer, results), x.shape
    packed = writer.fill(scratch(writer, *x.shape, like=x.dtype), x)
    scales = scratch(writer, *batch, named(writer, smaller(rows, columns)), like=x.dtype)

    def unpack(name: str) -> Step:
        return lambda: call(writer, name, [q], [packed, scales])

    def upper(place: Place) -> Number:
        return select(as_index(place[-2]) <= place[-1], writer.compute(packed[place]), 0)

    # It overwrites `packed`. One element goes as a copy, but is its own r.
    is_packed = call(writer, "qr_r_raw", [scales], [packed])
    extra = rows - columns if full_matrices else 0
    is_unpacked = if_positive(writer, [extra], unpack("qr_complete"), unpack("qr_reduced"))
    writer.fill(r, Lazy(r.spec, upper))
    return Attempt([q, r], is_packed & is_unpacked)
