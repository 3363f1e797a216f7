"""`exp`, `tanh`, `log` and their kin in C without branches or tables, so that loops vectorise.

The exponentials write x as n ln 2 + r with |r| <= ln 2 / 2, and take exp(r) - 1 from its Taylor
series. The logarithms write x as 2^n (1 + f), and sum the series of 2 atanh(f / (2 + f)).
`tests/loops/test_vector_math.py` holds them to a few units in the last place, over all floats.
"""

from __future__ import annotations

import decimal
import itertools
import math

import numpy as np

_TEMPLATE = """\
#ifdef FP_FAST_FMA{F}
#define multiply_add{f} fma{f}
#else
#define multiply_add{f}(a, b, c) ((a) * (b) + (c))
#endif

/* Adding {rounder}{f} leaves the nearest integer in the low bits. */
INLINE {real} nearest{f}({real} x) {{ return (x + {rounder}{f}) - {rounder}{f}; }}

INLINE {real} power_of_two{f}({real} n) {{
    union {{ {real} number; {unsigned} bits; }} value = {{n + ({rounder}{f} + {bias})}};
    value.bits <<= {digits};
    return value.number;
}}

/* exp(x - n ln 2) - 1. The first part of ln 2 is short enough for its product to be exact. */
INLINE {real} reduced_expm1{f}({real} x, {real} n) {{
    {real} r = multiply_add{f}(n, -{ln2_rest}, multiply_add{f}(n, -{ln2_start}{f}, x));
    {real} z = r * r, even = {even}{f}, odd = {odd}{f}; /* Two chains wait half as long as one. */
{series}    return multiply_add{f}(z, multiply_add{f}(odd, r, even), r);
}}

INLINE {real} vector_exp{f}({real} x) {{
    x = x < -{limit} ? -{limit} : x;
    x = x > {limit} ? {limit} : x;
    {real} n = nearest{f}(x * {log2_e}{f}), half = nearest{f}(n / 2);
    /* In two factors, the scale reaches both the subnormals and infinity. */
    return (1 + reduced_expm1{f}(x, n)) * power_of_two{f}(half) * power_of_two{f}(n - half);
}}

/* exp(x) and exp(x) - 1 for x <= 0. Where both are wanted, the C compiler shares their steps. */
INLINE {real} exp_of_negative{f}({real} x, int less_one) {{
    x = x < -{limit} ? -{limit} : x;
    {real} n = nearest{f}(x * {log2_e}{f}), part = reduced_expm1{f}(x, n);
    {real} raised = power_of_two{f}(n + {lift}), scale = raised * 0x1p-{lift}{f};
    if (less_one) return multiply_add{f}(part, scale, scale - 1);
    return multiply_add{f}(part, raised, raised) * 0x1p-{lift}{f};
}}

INLINE {real} vector_tanh{f}({real} x) {{
    {real} less_one = exp_of_negative{f}(-2 * fabs{f}(x), 1);
    return copysign{f}(less_one / (2 + less_one), x);
}}

INLINE {real} vector_expm1{f}({real} x) {{
    {real} less_one = exp_of_negative{f}(-fabs{f}(x), 1);
    {real} positive = x > 1 ? vector_exp{f}(x) - 1 : -less_one / (1 + less_one);
    return copysign{f}(x > 0 ? positive : less_one, x);
}}

/* log(x) + extra, where extra is far smaller than 1. */
INLINE {real} log_plus{f}({real} x, {real} extra) {{
    union {{ {real} number; {unsigned} bits; }} m, n = {{0x1p{digits}{f}}};
    m.number = x * (x < 1 ? 0x1p{lift}{f} : 1); /* Subnormal no more. */
    m.bits += {one_bits}u - {root_half_bits}u;
    n.bits |= m.bits >> {digits};
    m.bits = (m.bits & ((({unsigned})1 << {digits}) - 1)) + {root_half_bits}u;
    {real} k = n.number - (x < 1 ? 0x1p{digits}{f} + ({bias} + {lift}) : 0x1p{digits}{f} + {bias});
    {real} f = m.number - 1, s = f / (2 + f), z = s * s, half_square = f * f / 2, sum = 0;
{log_series}    sum = multiply_add{f}(sum, z, half_square);
    {real} small = multiply_add{f}(s, sum, k * {ln2_rest} + extra);
    {real} result = multiply_add{f}(k, {ln2_start}{f}, f - (half_square - small));
    {real} outside = x == 0 ? -INFINITY : x < 0 ? NAN : x;
    return (x > 0) & (x < INFINITY) ? result : outside;
}}

INLINE {real} vector_log{f}({real} x) {{ return log_plus{f}(x, 0); }}

/* What 1 + x rounds away is put back through the slope. */
INLINE {real} vector_log1p{f}({real} x) {{
    {real} sum = 1 + x;
    return copysign{f}(log_plus{f}(sum, (x - (sum - 1)) / sum), x);
}}
"""


def _bits(number: np.floating) -> str:
    return hex(number.view(f"u{number.itemsize}"))


def _source(dtype: type[np.floating], real: str, suffix: str, degree: int) -> str:
    limits = np.finfo(dtype)
    ln2_start = round(math.log(2) * 2 ** (limits.nmant // 2)) / 2 ** (limits.nmant // 2)
    odd, even, *rest = (1 / math.factorial(k) for k in range(degree, 1, -1))
    return _TEMPLATE.format(
        real=real,
        f=suffix,
        F=suffix.upper(),
        unsigned=f"uint{limits.bits}_t",
        digits=limits.nmant,
        bias=limits.maxexp - 1,
        rounder=1.5 * 2.0**limits.nmant,
        limit=math.ceil(math.log(2) * (limits.maxexp + limits.nmant)),
        log2_e=1 / math.log(2),
        ln2_start=ln2_start,
        ln2_rest=f"({float(decimal.Context(40).ln(2) - decimal.Decimal(ln2_start))}{suffix})",
        odd=odd,
        even=even,
        series="".join(
            f"    {name} = multiply_add{suffix}({name}, z, {c}{suffix});\n"
            for name, c in zip(itertools.cycle(["odd", "even"]), rest)
        ),
        lift=limits.nmant * 2,
        one_bits=_bits(dtype(1)),
        root_half_bits=_bits(dtype(math.sqrt(0.5))),
        log_series="".join(
            f"    sum = multiply_add{suffix}(sum, z, {2 / (2 * k + 1)}{suffix});\n"
            for k in range(degree - 3, 0, -1)
        ),
    )


VECTOR_MATH = _source(np.float32, "float", "f", 7) + "\n" + _source(np.float64, "double", "", 13)
