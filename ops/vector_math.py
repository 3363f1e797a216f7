"""`exp` and `tanh` in C without branches or tables, so that loops over them vectorise.

Both write x as n ln 2 + r with |r| <= ln 2 / 2, and take exp(r) - 1 from its Taylor series.
`tests/ops/test_vector_math.py` holds them to a few units in the last place over their whole range.
"""

from __future__ import annotations

import decimal
import math

import numpy as np

_TEMPLATE = """\
#ifdef FP_FAST_FMA{F}
#define multiply_add{f} fma{f}
#else
#define multiply_add{f}(a, b, c) ((a) * (b) + (c))
#endif

/* Adding {rounder}{f} leaves the nearest integer in the low bits. */
static inline {real} nearest{f}({real} x) {{ return (x + {rounder}{f}) - {rounder}{f}; }}

static inline {real} power_of_two{f}({real} n) {{
    union {{ {real} number; {unsigned} bits; }} value = {{n + ({rounder}{f} + {bias})}};
    value.bits <<= {digits};
    return value.number;
}}

/* exp(x - n ln 2) - 1. The first part of ln 2 is short enough for its product to be exact. */
static inline {real} reduced_expm1{f}({real} x, {real} n) {{
    {real} r = multiply_add{f}(n, -{ln2_rest}, multiply_add{f}(n, -{ln2_start}{f}, x));
    {real} sum = {first}{f};
{series}    return multiply_add{f}(r * r, sum, r);
}}

static inline {real} vector_exp{f}({real} x) {{
    x = x < -{limit} ? -{limit} : x;
    x = x > {limit} ? {limit} : x;
    {real} n = nearest{f}(x * {log2_e}{f}), half = nearest{f}(n / 2);
    /* In two factors, the scale reaches both the subnormals and infinity. */
    return (1 + reduced_expm1{f}(x, n)) * power_of_two{f}(half) * power_of_two{f}(n - half);
}}

static inline {real} vector_tanh{f}({real} x) {{
    {real} y = -2 * (fabs{f}(x) > 20 ? 20 : fabs{f}(x));
    {real} n = nearest{f}(y * {log2_e}{f}), scale = power_of_two{f}(n);
    {real} less_one = multiply_add{f}(reduced_expm1{f}(y, n), scale, scale - 1);
    return copysign{f}(less_one / (2 + less_one), x);
}}
"""


def _source(dtype: type[np.floating], real: str, suffix: str, degree: int) -> str:
    limits = np.finfo(dtype)
    ln2_start = round(math.log(2) * 2 ** (limits.nmant // 2)) / 2 ** (limits.nmant // 2)
    first, *rest = (1 / math.factorial(k) for k in range(degree, 1, -1))
    return _TEMPLATE.format(
        real=real,
        f=suffix,
        F=suffix.upper(),
        unsigned=f"uint{limits.bits}_t",
        digits=limits.nmant,
        bias=limits.maxexp - 1,
        rounder=1.5 * 2.0**limits.nmant,
        limit=round(0.9 * limits.maxexp),
        log2_e=1 / math.log(2),
        ln2_start=ln2_start,
        ln2_rest=f"({float(decimal.Context(40).ln(2) - decimal.Decimal(ln2_start))}{suffix})",
        first=first,
        series="".join(f"    sum = multiply_add{suffix}(sum, r, {c}{suffix});\n" for c in rest),
    )


VECTOR_MATH = _source(np.float32, "float", "f", 7) + "\n" + _source(np.float64, "double", "", 13)
