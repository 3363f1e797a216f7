"""`sin` and `cos` of a whole array in C, in a loop that vectorises.

Each x is written as n pi/2 + r with |r| <= pi/4, and n picks one of two Taylor series in r. That
takes pi/2 to 119 bits, which is enough below 2^19. The C library then mends any larger elements.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.loops.writer import Grid, Writer

_SHORTEST_ARRAY = 8
_TASK_LENGTH = 2048

_TEMPLATE = """\
SELDOM void waves_{real}({real} *restrict y, const {real} *restrict x, int64_t count, int is_cos) {{
    int64_t is_large = 0;
    for (int64_t k = 0; k < count; k++) {{
        union {{ double number; uint64_t bits; }} turns = {{x[k] * {two_over_pi} + 0x1.8p52}}, wave;
        double n = turns.number - 0x1.8p52;
        double r = ((x[k] - n * 0x1.921fb544p0) - n * 0x1.0b4611a6p-34) - n * 0x1.3198a2e037073p-69;
        double z = r * r, sine = r * z * ({sine}), cosine = z * z * ({cosine}) - z / 2;
        uint64_t quarter = turns.bits + is_cos;
        wave.number = quarter & 1 ? 1 + cosine : copysign(r + sine, r);
        wave.bits ^= quarter >> 1 << 63;
        y[k] = wave.number;
        is_large |= !(fabs(n) < 0x1p18);
    }}
    for (int64_t k = 0; is_large && k < count; k++)
        if (!(fabs(x[k]) < 0x1p18)) y[k] = is_cos ? cos(x[k]) : sin(x[k]);
}}
"""


def _series(first: int, last: int) -> str:
    """The Taylor terms from one power to another, without the first one's power of r."""
    term = (-1) ** (first // 2) / math.factorial(first)
    return f"{term} + z * ({_series(first + 2, last)})" if first + 2 <= last else f"{term}"


def _source(real: str, degree: int) -> str:
    return _TEMPLATE.format(
        real=real, two_over_pi=2 / math.pi, sine=_series(3, degree), cosine=_series(4, degree)
    )


def with_whole_arrays(single: Callable[..., Grid], *, is_cos: bool) -> Callable[..., Grid]:
    """The native form that leaves only short arrays to `single`."""

    def native(writer: Writer, result: Spec, x: Grid) -> Grid:
        if x.size < _SHORTEST_ARRAY:
            return single(writer, result, x)
        real, degree = ("float", 10) if x.dtype is dtypes.float32 else ("double", 17)
        writer.include(_source(real, degree))
        source, output = writer.stored(x), writer.allocate(result)
        with writer.tasks(-(-x.size // _TASK_LENGTH)) as task:
            start = task * _TASK_LENGTH
            count = writer.index("LESSER({0}, {1})", _TASK_LENGTH, x.size - start)
            operands = output.address(start), source.address(start), count, int(is_cos)
            writer.call(f"waves_{real}({{0}}, {{1}}, {{2}}, {{3}})", *operands)
        return output

    return native
