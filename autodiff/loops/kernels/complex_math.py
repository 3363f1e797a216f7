"""Functions of complex numbers, with the zeros, infinities and NaNs that NumPy gives."""

from __future__ import annotations

import math

import numpy as np

from autodiff.base import dtypes
from autodiff.loops.expressions import (
    Literal,
    Number,
    Register,
    equal,
    imaginary_part,
    pair,
    parts,
    real_part,
    select,
)
from autodiff.loops.functions import (
    COMPLEX_LIBRARY,
    LIBRARY,
    copysign,
    fabs,
    floor,
    is_infinite,
    larger_part,
    sqrt,
)
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer

_HIGHEST_POWER_BY_PRODUCTS = 99
"""NumPy's."""


@procedure(Style.VECTOR)
def quotient(writer: Writer, z: Number, w: Number) -> Number:
    """By Smith's method, which squares nothing and so does not overflow on the way."""
    (a, b), (c, d) = parts(z), parts(w)
    is_flat, is_zero = writer.compute(fabs(c) >= fabs(d)), writer.compute(equal(w, 0))
    large, small = writer.compute(select(is_flat, c, d)), writer.compute(select(is_flat, d, c))
    ratio = writer.compute(small / large)
    scale = writer.compute(1 / select(is_zero, 0, large + small * ratio))
    real = select(is_zero, a, select(is_flat, a + b * ratio, a * ratio + b))
    imaginary = select(is_zero, b, select(is_flat, b - a * ratio, b * ratio - a))
    return pair(real * scale, imaginary * scale)


@procedure(Style.VECTOR)
def _hypotenuse(writer: Writer, x: Number, y: Number) -> Number:
    """Very large and very small sides are first scaled by a power of 2, which is exact."""
    exponent = int(np.finfo(x.dtype.numpy).maxexp)
    edge, step = 2.0 ** (exponent * 3 // 8), 2.0 ** (exponent * 11 // 16)
    size = writer.compute(larger_part(pair(x, y)))

    def scale(factor: float) -> Number:
        return select(size > edge, 1 / factor, select(size < 1 / edge, Literal(factor, x.dtype), 1))

    a, b = writer.compute(x * scale(step)), writer.compute(y * scale(step))
    length = writer.compute(sqrt(a * a + b * b) * scale(1 / step))
    return select(is_infinite(x) | is_infinite(y), math.inf, length)


def magnitude(x: Number) -> Number:
    """The absolute value of a float or a complex number."""
    return _hypotenuse(*parts(x)) if x.dtype.is_complex else fabs(x)


@procedure(Style.VECTOR)
def sign(writer: Writer, z: Number) -> Number:
    (x, y), length = parts(z), writer.compute(magnitude(z))
    ordinary = writer.compute(pair(x / length, y / length))
    along_x = select(is_infinite(y), complex(math.nan, math.nan), pair(copysign(1, x), 0))
    far = select(is_infinite(x), along_x, pair(0, copysign(1, y)))
    return select(equal(length, 0), 0, select(is_infinite(length), far, ordinary))


@procedure(Style.INLINE)
def _whole_power(writer: Writer, base: Register, exponent: Number) -> Number:
    left, result = writer.compute(fabs(exponent), dtypes.int32), writer.compute(1, base.dtype)
    # NumPy writes the first three powers out, without the factor 1 that would make infinity NaN.
    has_factor = writer.compute((exponent < 0) | (exponent > 3))
    with writer.repeat(left > 0):
        with writer.when((left & 1) > 0):
            writer.assign(result, select(has_factor, result * base, base))
            writer.assign(has_factor, True)
        writer.assign(base, base * base)
        writer.assign(left, left >> 1)
    return select(exponent < 0, 1 / result, result)


@procedure(Style.INLINE)
def power(writer: Writer, z: Number, w: Number) -> Number:
    n = real_part(w)
    with writer.when(equal(w, 0)):
        writer.give(Literal(1, z.dtype))
    with writer.when(equal(z, 0)):
        writer.give(select(n > 0, Literal(0, z.dtype), complex(math.nan, math.nan)))
    is_whole = equal(imaginary_part(w), 0) & equal(floor(n), n)
    with writer.when(is_whole & (fabs(n) <= _HIGHEST_POWER_BY_PRODUCTS)):
        writer.give(_whole_power(z, n))
    return COMPLEX_LIBRARY["pow"](z, w)


def expm1(z: Number) -> Number:
    (x, y), sin = parts(z), LIBRARY["sin"]
    real = LIBRARY["expm1"](x) * LIBRARY["cos"](y) - 2 * sin(y / 2) * sin(y / 2)
    return pair(real, LIBRARY["exp"](x) * sin(y))


def log1p(z: Number) -> Number:
    x, y = parts(z)
    near = LIBRARY["log1p"](x * (2 + x) + y * y) / 2
    real = select(magnitude(z) < 0.5, near, LIBRARY["log"](LIBRARY["hypot"](1 + x, y)))
    return pair(real, LIBRARY["atan2"](y, 1 + x))


def _to_the_left(z: Number) -> Number:
    """Whichever of z and -z has an exponential that cannot overflow."""
    return select(real_part(z) < 0, z, -z)


@procedure(Style.INLINE)
def logistic(writer: Writer, z: Number) -> Number:
    small = writer.compute(COMPLEX_LIBRARY["exp"](_to_the_left(z)))
    return select(real_part(z) < 0, small, 1) / (1 + small)


@procedure(Style.INLINE)
def sech_squared(writer: Writer, z: Number) -> Number:
    left = writer.compute(_to_the_left(z))
    small = writer.compute(COMPLEX_LIBRARY["exp"](left + left))
    return 4 * small / ((1 + small) * (1 + small))
