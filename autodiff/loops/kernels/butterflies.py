"""The Fourier transform of a power-of-two length, on real and imaginary parts that lie apart.

It is Stockham's form, which goes back and forth between two arrays and needs no bit reversal. Each
stage takes one digit of the index, with a small transform that is written out. The lines that a
stage has finished lie side by side, so its inner loop runs over whole vectors.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from autodiff.base.dtypes import DType
from autodiff.loops.expressions import NOTHING, Number, conjugate, pair, parts, scaled
from autodiff.loops.memory import Address, Size
from autodiff.loops.procedures import procedure
from autodiff.loops.writer import Writer


class Planes(NamedTuple):
    """Complex numbers, as one array for each part."""

    real: Address
    imaginary: Address

    def at(self, position: Size) -> Number:
        return pair(self.real[position], self.imaginary[position])

    def put(self, writer: Writer, position: Size, value: Number) -> None:
        for plane, part in zip(self, parts(writer.compute(value)), strict=True):
            writer.assign(plane[position], part)

    @property
    def swapped(self) -> Planes:
        """Swapping the parts before and after a transform turns it the other way."""
        return Planes(self.imaginary, self.real)


def radices(length: int) -> list[int]:
    """Eights come first, so that the second stage has a whole vector of lines."""
    eights, rest = divmod(length.bit_length() - 1, 3)
    return [8] * (eights - 1) + [4, 4] if rest == 1 and eights else [8] * eights + [2**rest][:rest]


def root_of_unity(k: int, n: int) -> complex:
    """exp(-2 pi i k / n). The angle is first brought near 0, where its rounding is least."""
    quarters = round(4 * k / n)
    angle = 2 * math.pi * (4 * k - quarters * n) / (4 * n)
    return complex(math.cos(angle), -math.sin(angle)) * (1, -1j, -1, 1j)[quarters % 4]


def _table(writer: Writer, dtype: DType, numbers: Sequence[complex]) -> Planes:
    halves = [z.real for z in numbers], [z.imag for z in numbers]
    return Planes(*(writer.table(dtype, half) for half in halves))


def _turned(z: Number, eighths: int) -> Number:
    """z times `root_of_unity(eighths, 8)`, for less than half a turn."""
    x, y = parts(z)
    if eighths % 2 == 0:
        return pair(y, -x) if eighths else z
    return scaled(pair(x + y, y - x) if eighths == 1 else pair(y - x, -(x + y)), math.sqrt(0.5))


def _written_out(writer: Writer, points: Sequence[Number]) -> Sequence[Number]:
    """The transform of up to eight points."""
    if len(points) == 1:
        return points
    even, odd = _written_out(writer, points[::2]), _written_out(writer, points[1::2])
    odd = [writer.compute(_turned(z, 8 * k // len(points))) for k, z in enumerate(odd)]
    pairs = list(zip(even, odd, strict=True))
    return [writer.compute(a + b) for a, b in pairs] + [writer.compute(a - b) for a, b in pairs]


def _stage(writer: Writer, to: Planes, source: Planes, length: int, lines: int, radix: int) -> None:
    """From so many interleaved lines of a length, to `radix` times as many shorter ones."""
    rest, dtype = length // radix, source.real.buffer.dtype
    roots = [root_of_unity(k * p, length) for k in range(1, radix) for p in range(rest)]
    twiddles = _table(writer, dtype, roots) if rest > 1 else None
    with writer.loop(rest, is_vector=lines == 1) as p:
        factors = [writer.compute(twiddles.at(p + k * rest)) for k in range(radix - 1) if twiddles]
        with writer.loop(lines, is_vector=True) as line:
            given = [writer.compute(source.at(line + (p + k * rest) * lines)) for k in range(radix)]
            for k, z in enumerate(_written_out(writer, given)):
                turned = z * factors[k - 1] if k and factors else z
                to.put(writer, line + (p * radix + k) * lines, turned)


@procedure(gives=NOTHING)
def _stages(writer: Writer, first: Planes, second: Planes, *, length: int, lines: int) -> None:
    for radix in radices(length):
        _stage(writer, second, first, length, lines, radix)
        first, second, length, lines = second, first, length // radix, lines * radix


def transform(
    writer: Writer, given: Planes, spare: Planes, length: int, lines: int, *, backward: bool
) -> tuple[Planes, Planes]:
    """Transform some interleaved lines. Gives the array with the result, and then the other."""
    planes = (given.swapped, spare.swapped) if backward else (given, spare)
    writer.call(_stages(*planes, length=length, lines=lines))
    return (spare, given) if len(radices(length)) % 2 else (given, spare)


@procedure(gives=NOTHING)
def untangle(writer: Writer, to: Planes, source: Planes, *, half: int, backward: bool) -> None:
    """A real line of twice `half` points, read as `half` complex ones, takes half the work. This
    goes from the transform of those to twice that of the line, or backward. It reads one number
    more than it writes."""
    roots = [root_of_unity(2 * k + half, 4 * half) for k in range(half)]
    twiddles = _table(
        writer, to.real.buffer.dtype, [z.conjugate() if backward else z for z in roots]
    )
    with writer.loop(half, is_vector=True) as k:
        own, mirrored = writer.compute(source.at(k)), writer.compute(conjugate(source.at(half - k)))
        to.put(writer, k, own + mirrored + twiddles.at(k) * writer.compute(own - mirrored))
