"""`erf` in C without branches, so that loops vectorise.

Below 1 it is its Taylor series. From there on it is 1 - exp(q(x - 1)), until that rounds to 1. The
polynomial q is the least-squares fit to log(erfc) at 120 Chebyshev points, weighted by erfc.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

_FIT_UP_TO_4 = """
    -1.8496055160142288 -2.638966857258258 -0.843117797476498 -0.04150305347580508
    0.009895253011698277 -0.0018296356919530474 0.0001865517095990864
"""
_FIT_UP_TO_6 = """
    -1.8496055099332491 -2.638967514234536 -0.8431072563716232 -0.041561097786375754
    0.010033822794498883 -0.001977887171126282 0.0002372633908069952 2.643184125210564e-05
    -2.7441474667167517e-05 9.982187763425292e-06 -2.420856305183517e-06 4.0036655677456545e-07
    -3.790491640479317e-08 1.7868586323709235e-10 3.875894277481848e-10 -3.099752121559921e-11
"""

_TEMPLATE = """\
INLINE {real} vector_erf{f}({real} x) {{
    {real} size = fabs{f}(x), z = x * x, t = (size > {end} ? {end} : size) - 1, small, large;
{near}{far}    return size < 1 ? x * small : copysign{f}(1 - exp_of_negative{f}(large, 0), x);
}}
"""


def _horner(name: str, variable: str, coefficients: Sequence[object], suffix: str) -> str:
    highest, *rest = (f"{coefficient}{suffix}" for coefficient in reversed(coefficients))
    steps = [highest, *(f"multiply_add{suffix}({name}, {variable}, {c})" for c in rest)]
    return "".join(f"    {name} = {step};\n" for step in steps)


def _source(real: str, suffix: str, terms: int, end: int, fit: str) -> str:
    scale = 2 / math.sqrt(math.pi)
    series = [scale * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(terms)]
    near, far = _horner("small", "z", series, suffix), _horner("large", "t", fit.split(), suffix)
    return _TEMPLATE.format(real=real, f=suffix, end=end, near=near, far=far)


VECTOR_ERF = _source("float", "f", 11, 4, _FIT_UP_TO_4) + _source("double", "", 18, 6, _FIT_UP_TO_6)
