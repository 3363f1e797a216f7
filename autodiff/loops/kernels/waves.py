"""`sin`, `cos` and the complex `exp` of a whole array, in a loop that vectorises.

Each x is written as n pi/2 + r with |r| <= pi/4, and n picks one of two Taylor series in r. That
takes pi/2 to 119 bits, which is enough below 2^19. The C library then mends any larger elements.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.loops.expressions import (
    NOTHING,
    Apply,
    Number,
    cast,
    not_equal,
    pair,
    parts,
    reinterpret,
    select,
)
from autodiff.loops.functions import (
    COMPLEX_LIBRARY,
    LIBRARY,
    copysign,
    fabs,
    lesser,
)
from autodiff.loops.grids import Grid
from autodiff.loops.kernels import vector_math
from autodiff.loops.memory import Address, Index, most
from autodiff.loops.procedures import procedure
from autodiff.loops.writer import Writer

_SHORTEST_ARRAY = 8
_TASK_LENGTH = 2048
_ROUNDER = 1.5 * 2.0**52
"""Adding it leaves the nearest integer in the low bits."""
_QUARTER_TURN = [
    float.fromhex(x) for x in ("1.921fb544p0", "1.0b4611a6p-34", "1.3198a2e037073p-69")
]
_LARGEST = 2.0**18


def _series(z: Number, first: int, last: int) -> Any:
    """The Taylor terms from one power to another, without the first one's power of r."""
    term = (-1) ** (first // 2) / math.factorial(first)
    return term + z * _series(z, first + 2, last) if first + 2 <= last else term


def _wave(writer: Writer, x: Number, quarters: Index) -> tuple[Number, Number]:
    """sin(x + quarters * pi/2), and n."""
    degree, wide = 10 if x.dtype is dtypes.float32 else 17, cast(x, dtypes.float64)
    turns = writer.compute(wide * (2 / math.pi) + _ROUNDER)
    n = writer.compute(turns - _ROUNDER)
    r = writer.compute(functools.reduce(lambda rest, part: rest - n * part, _QUARTER_TURN, wide))
    z = writer.compute(r * r)
    sine = writer.compute(r * z * _series(z, 3, degree))
    cosine = writer.compute(z * z * _series(z, 4, degree) - z / 2)
    quarter = writer.compute(reinterpret(turns, dtypes.int64) + quarters)
    size = writer.compute(select(not_equal(quarter & 1, 0), 1 + cosine, copysign(r + sine, r)))
    return reinterpret(reinterpret(size, dtypes.int64) ^ (quarter >> 1 << 63), dtypes.float64), n


@procedure(gives=NOTHING)
def _waves(writer: Writer, y: Address, x: Address, count: Index, is_cos: Index) -> None:
    has_large = writer.compute(0)
    with writer.loop(count, independent=True) as k:
        wave, n = _wave(writer, x[k], is_cos)
        writer.assign(y[k], wave)
        writer.assign(has_large, has_large | cast(~(fabs(n) < _LARGEST), dtypes.int64))
    with writer.when(has_large > 0), writer.loop(count) as k, writer.when(~(fabs(x[k]) < _LARGEST)):
        wide = cast(x[k], dtypes.float64)
        writer.assign(y[k], select(is_cos > 0, LIBRARY["cos"](wide), LIBRARY["sin"](wide)))


def sin(y: Address, x: Address, count: Number) -> Apply:
    return _waves(y, x, count, 0)


def cos(y: Address, x: Address, count: Number) -> Apply:
    return _waves(y, x, count, 1)


@procedure(gives=NOTHING)
def exp(writer: Writer, y: Address, z: Address, count: Index) -> None:
    """Of complex numbers."""

    def is_unusual(k: Index) -> Number:
        growth, turn = parts(z[k])
        return ~((fabs(growth) < math.log(growth.dtype.max) - 1) & (fabs(turn) < _LARGEST))

    has_unusual = writer.compute(0)
    with writer.loop(count, independent=True) as k:
        growth, turn = map(writer.compute, parts(z[k]))
        size = writer.compute(vector_math.exp(growth))
        sine, cosine = (_wave(writer, turn, Index() + quarters)[0] for quarters in (0, 1))
        writer.assign(y[k], pair(size * cosine, size * sine))
        writer.assign(has_unusual, has_unusual | cast(is_unusual(k), dtypes.int64))
    with writer.when(has_unusual > 0), writer.loop(count) as k, writer.when(is_unusual(k)):
        writer.assign(y[k], COMPLEX_LIBRARY["exp"](z[k]))


def with_whole_arrays(
    single: Callable[..., Grid], among: tuple[DType, ...], kernel: Callable[..., Apply]
) -> Callable[..., Grid]:
    """The native form that leaves only short arrays and other dtypes to `single`."""

    def native(writer: Writer, result: Spec, x: Grid) -> Grid:
        if most(x.size) < _SHORTEST_ARRAY or x.dtype not in among:
            return single(writer, result, x)
        source, output = writer.stored(x), writer.allocate(result)
        with writer.tasks(writer.parts(x.size, _TASK_LENGTH)) as task:
            start = task * _TASK_LENGTH
            count = lesser(_TASK_LENGTH, x.size - start)
            writer.call(kernel(output.address(start), source.address(start), count))
        return output

    return native
