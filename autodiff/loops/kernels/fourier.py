"""The native forms of the Fourier transforms, for short lengths that are powers of two.

There a call to SciPy costs several times what the transform does. SciPy takes every other length,
and any input that is not finite, whose NaNs and infinities depend on the order of the steps.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from autodiff.base import processor
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.loops import expressions
from autodiff.loops.expressions import pair, parts, real_part
from autodiff.loops.grids import Attempt, Grid, Lazy, Stored, size_of
from autodiff.loops.kernels.butterflies import Planes, transform, untangle
from autodiff.loops.kernels.lapack import all_finite, not_done
from autodiff.loops.kernels.products import digits
from autodiff.loops.memory import Index, Size, most
from autodiff.loops.writer import Writer

_LONGEST = 1024
_LEAST_SIZE_FOR_THREADS = 1 << 14
_MOST_TASKS = 8
_GAP = 80
"""Between two planes, so that their like places do not compete for one set of the cache."""


def _is_short(length: Size, least: int) -> bool:
    return isinstance(length, int) and least <= length <= _LONGEST and length.bit_count() == 1


@contextmanager
def _each_line(
    writer: Writer, counts: Sequence[Size], dtype: DType, size: int
) -> Iterator[tuple[list[Index], Planes, Planes]]:
    """Each place of a shape, with two arrays of `size` numbers to work in."""
    total, step = size_of(counts), size + _GAP
    may_thread = most(total) * size >= _LEAST_SIZE_FOR_THREADS
    count = min(most(total), _MOST_TASKS) if may_thread else 1
    room = writer.room(dtype.real_dtype, count * 4 * step)
    is_threaded = may_thread and total * size >= _LEAST_SIZE_FOR_THREADS
    with writer.tasks(count, is_worth_threads=is_threaded) as task:
        planes = [room + (task * 4 + k) * step for k in range(4)]
        ends = (
            [writer.index(k * total // count) for k in (task, task + 1)]
            if count > 1
            else [0, total]
        )
        with writer.span(*ends) as line:
            yield digits(writer, line, counts), Planes(*planes[:2]), Planes(*planes[2:])


def _checked(writer: Writer, output: Stored, firsts: dict[int, int]) -> Attempt:
    """Every element of a line goes into its first results, so it is enough to look at those."""
    shape = [firsts.get(axis - len(output.shape), n) for axis, n in enumerate(output.shape)]
    return Attempt(
        [output], all_finite(writer, Lazy(output.spec.like(tuple(shape)), output.__getitem__))
    )


def _along(
    writer: Writer, output: Stored, x: Grid, axis: int, scale: float, backward: bool
) -> None:
    """Along any axis but the last, one vector holds adjacent lines."""
    counts: list[Any] = list(x.shape)
    length, counts[axis], width = counts[axis], 1, counts[-1]
    widest = processor.VECTOR_BYTES // x.dtype.real_dtype.size
    lines = math.gcd(width, widest) if axis != -1 and isinstance(width, int) else 1
    counts[-1] = counts[-1] // lines if lines > 1 else counts[-1]
    with _each_line(writer, counts, x.dtype, length * lines) as (start, given, spare):

        def place(k: Index, line: Index) -> list[Index]:
            own = [*start[:-1], start[-1] * lines + line]
            own[axis] = k
            return own

        with writer.each([length, lines]) as (k, line):
            given.put(writer, k * lines + line, x[place(k, line)])
        found, _ = transform(writer, given, spare, length, lines, backward=backward)
        with writer.each([length, lines]) as (k, line):
            z = found.at(k * lines + line)
            writer.assign(output[place(k, line)], expressions.scaled(z, scale))


def fourier(
    writer: Writer, result: Spec, x: Grid, *, axes: tuple[int, ...], backward: bool, scaled: bool
) -> Attempt:
    output = writer.allocate(result, addressable=True)
    if not all(_is_short(x.shape[axis], 2) for axis in axes):
        return Attempt([output], not_done())
    for axis in sorted(axes, reverse=True) if x.size else ():
        _along(writer, output, x, axis, 1 / x.shape[axis] if scaled else 1.0, backward)
        x = output
    return _checked(writer, output, dict.fromkeys(axes, 1))


def of_real(writer: Writer, result: Spec, x: Grid, *, scaled: bool) -> Attempt:
    output, (*batch, length) = writer.allocate(result, addressable=True), x.shape
    if not (_is_short(length, 4) and x.size):
        return Attempt([output], not_done())
    half, scale = length // 2, 1 / length if scaled else 1.0
    with _each_line(writer, batch, x.dtype, half) as (line, given, spare):
        with writer.each([half]) as (k,):
            given.put(writer, k, pair(x[[*line, 2 * k]], x[[*line, 2 * k + 1]]))
        found, spare = transform(writer, given, spare, half, 1, backward=False)
        found.put(writer, half, found.at(0))
        writer.call(untangle(spare, found, half=half, backward=False))
        with writer.each([half]) as (k,):
            writer.assign(output[[*line, k]], expressions.scaled(spare.at(k), scale / 2))
        even, odd = parts(found.at(0))
        writer.assign(output[[*line, 0]], (even + odd) * scale)
        writer.assign(output[[*line, half]], (even - odd) * scale)
    return _checked(writer, output, {-1: 1})


def to_real(writer: Writer, result: Spec, z: Grid, _: Grid, *, scaled: bool) -> Attempt:
    output, (*batch, length) = writer.allocate(result, addressable=True), result.static_shape
    if not (_is_short(length, 4) and z.size):
        return Attempt([output], not_done())
    half, scale = length // 2, 1 / length if scaled else 1.0
    with _each_line(writer, batch, z.dtype, half) as (line, given, spare):
        with writer.each([half]) as (k,):
            spare.put(writer, k, z[[*line, k]])
        writer.assign(spare.imaginary[0], 0)
        spare.put(writer, half, pair(real_part(z[[*line, half]]), 0))
        writer.call(untangle(given, spare, half=half, backward=True))
        found, _spare = transform(writer, given, spare, half, 1, backward=True)
        with writer.each([half]) as (k,):
            for offset, plane in enumerate(found):
                writer.assign(output[[*line, 2 * k + offset]], plane[k] * scale)
    return _checked(writer, output, {-1: 2})
