"""`exp`, `tanh`, `log` and their kin without branches or tables, so that loops vectorise.

The exponentials write x as n ln 2 + r with |r| <= ln 2 / 2, and take exp(r) - 1 from its Taylor
series. The logarithms write x as 2^n (1 + f), and sum the series of 2 atanh(f / (2 + f)).
`tests/loops/test_vector_math.py` holds them to a few units in the last place, over all floats.
"""

from __future__ import annotations

import decimal
import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.loops.expressions import (
    Literal,
    Number,
    Register,
    equal,
    reinterpret,
    select,
)
from autodiff.loops.functions import (
    copysign,
    fabs,
    multiply_add,
)
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer

_DEGREES = {dtypes.float32: 7, dtypes.float64: 13}
"""Of the Taylor series that reaches the last place."""


class _Format:
    """The numbers that go with one dtype."""

    def __init__(self, dtype: DType) -> None:
        limits = np.finfo(dtype.numpy)
        self.degree = _DEGREES[dtype]
        self.integers = dtypes.int32 if dtype is dtypes.float32 else dtypes.int64
        self.digits, self.bias = int(limits.nmant), int(limits.maxexp) - 1
        self.rounder = 1.5 * 2.0**self.digits
        """Adding it leaves the nearest integer in the low bits."""
        self.limit = math.ceil(math.log(2) * (self.bias + 1 + self.digits))
        self.lift = 2 * self.digits
        """Scaled by 2 to this power, a subnormal is one no more."""
        # The first part of ln 2 is short enough for its products to be exact.
        self.ln2_start = round(math.log(2) * 2 ** (self.digits // 2)) / 2 ** (self.digits // 2)
        self.ln2_rest = float(decimal.Context(40).ln(2) - decimal.Decimal(self.ln2_start))
        roots = np.array([1, math.sqrt(0.5)], dtype.numpy).view(self.integers.numpy)
        self.one_bits, self.root_half_bits = roots.tolist()


_format = functools.cache(_Format)


def polynomial(x: Number, coefficients: Sequence[float]) -> Number:
    """By Horner's rule. The constant term comes first."""
    highest: Any = coefficients[-1]
    total: Number = functools.reduce(
        lambda y, c: multiply_add(y, x, c), coefficients[-2::-1], highest
    )
    return total


def _nearest(writer: Writer, x: Number) -> Number:
    rounder = _format(x.dtype).rounder
    return writer.compute((x + rounder) - rounder)


def _power_of_two(n: Number) -> Number:
    kind = _format(n.dtype)
    bits = reinterpret(n + (kind.rounder + kind.bias), kind.integers)
    return reinterpret(bits << kind.digits, n.dtype)


def _reduced(writer: Writer, x: Number) -> tuple[Number, Number]:
    """n, and exp(x - n ln 2) - 1."""
    kind, n = _format(x.dtype), _nearest(writer, x * (1 / math.log(2)))
    r = writer.compute(multiply_add(n, -kind.ln2_rest, multiply_add(n, -kind.ln2_start, x)))
    z, terms = writer.compute(r * r), [1 / math.factorial(k) for k in range(2, kind.degree + 1)]
    # Two chains wait half as long as one.
    odd, even = (writer.compute(polynomial(z, part)) for part in (terms[1::2], terms[::2]))
    return n, writer.compute(multiply_add(z, multiply_add(odd, r, even), r))


@procedure(Style.VECTOR)
def exp(writer: Writer, x: Register) -> Number:
    limit = _format(x.dtype).limit
    writer.assign(x, select(x < -limit, -limit, x))
    writer.assign(x, select(x > limit, limit, x))
    n, part = _reduced(writer, x)
    half = _nearest(writer, n / 2)
    # In two factors, the scale reaches both the subnormals and infinity.
    return (1 + part) * _power_of_two(half) * _power_of_two(n - half)


@procedure(Style.VECTOR)
def exp_of_negative(writer: Writer, x: Register, *, less_one: bool) -> Number:
    """exp(x), or exp(x) - 1, for x <= 0. Where both are wanted, the C compiler shares steps."""
    kind = _format(x.dtype)
    writer.assign(x, select(x < -kind.limit, -kind.limit, x))
    n, part = _reduced(writer, x)
    raised = writer.compute(_power_of_two(n + kind.lift))
    if not less_one:
        return multiply_add(part, raised, raised) * 2.0**-kind.lift
    scale = writer.compute(raised * 2.0**-kind.lift)
    return multiply_add(part, scale, scale - 1)


@procedure(Style.VECTOR)
def tanh(writer: Writer, x: Number) -> Number:
    less_one = writer.compute(exp_of_negative(-2 * fabs(x), less_one=True))
    return copysign(less_one / (2 + less_one), x)


@procedure(Style.VECTOR)
def expm1(writer: Writer, x: Number) -> Number:
    less_one = writer.compute(exp_of_negative(-fabs(x), less_one=True))
    positive = writer.compute(select(x > 1, exp(x) - 1, -less_one / (1 + less_one)))
    return copysign(select(x > 0, positive, less_one), x)


@procedure(Style.VECTOR)
def logistic(writer: Writer, x: Number) -> Number:
    small = writer.compute(exp_of_negative(-fabs(x), less_one=False))
    return select(x < 0, small, 1) / (1 + small)


@procedure(Style.VECTOR)
def sech_squared(writer: Writer, x: Number) -> Number:
    small = writer.compute(exp_of_negative(-2 * fabs(x), less_one=False))
    return 4 * small / ((1 + small) * (1 + small))


def _split(writer: Writer, x: Number) -> tuple[Number, Number]:
    """n and f, where 1 + f lies between the roots of 1/2 and 2."""
    kind, whole = _format(x.dtype), Literal(2.0 ** _format(x.dtype).digits, x.dtype)
    normal = x * select(x < 1, Literal(2.0**kind.lift, x.dtype), 1)
    bits = writer.compute(
        reinterpret(normal, kind.integers) + (kind.one_bits - kind.root_half_bits)
    )
    biased = reinterpret(reinterpret(whole, kind.integers) | bits >> kind.digits, x.dtype)
    mantissa = reinterpret((bits & (1 << kind.digits) - 1) + kind.root_half_bits, x.dtype)
    bias = select(x < 1, whole + (kind.bias + kind.lift), whole + kind.bias)
    return writer.compute(biased - bias), writer.compute(mantissa - 1)


def _log_plus(writer: Writer, x: Number, extra: Number | int) -> Number:
    """log(x) + extra, where extra is far smaller than 1."""
    kind, (n, f) = _format(x.dtype), _split(writer, x)
    s = writer.compute(f / (2 + f))
    z, half_square = writer.compute(s * s), writer.compute(f * f / 2)
    series = polynomial(z, [2 / (2 * k + 1) for k in range(1, kind.degree - 2)])
    small = multiply_add(s, multiply_add(series, z, half_square), n * kind.ln2_rest + extra)
    result = writer.compute(multiply_add(n, kind.ln2_start, f - (half_square - small)))
    outside = writer.compute(select(equal(x, 0), -math.inf, select(x < 0, math.nan, x)))
    return select((x > 0) & (x < math.inf), result, outside)


@procedure(Style.VECTOR)
def log(writer: Writer, x: Number) -> Number:
    return _log_plus(writer, x, 0)


@procedure(Style.VECTOR)
def log1p(writer: Writer, x: Number) -> Number:
    total = writer.compute(1 + x)
    lost = writer.compute((x - (total - 1)) / total)  # What that rounds away, times the slope.
    return copysign(_log_plus(writer, total, lost), x)
