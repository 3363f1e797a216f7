"""`erf` without branches, so that loops vectorise.

Below 1 it is its Taylor series. From there on it is 1 - exp(q(x - 1)), until that rounds to 1. The
polynomial q is the least-squares fit to log(erfc) at 120 Chebyshev points, weighted by erfc.
"""

from __future__ import annotations

import math

from autodiff.base import dtypes
from autodiff.loops.expressions import (
    Number,
    select,
)
from autodiff.loops.functions import (
    copysign,
    fabs,
)
from autodiff.loops.kernels.vector_math import exp_of_negative, polynomial
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer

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


@procedure(Style.VECTOR)
def erf(writer: Writer, x: Number) -> Number:
    terms, end, fit = (11, 4, _FIT_UP_TO_4) if x.dtype is dtypes.float32 else (18, 6, _FIT_UP_TO_6)
    scale = 2 / math.sqrt(math.pi)
    series = [scale * (-1) ** k / (math.factorial(k) * (2 * k + 1)) for k in range(terms)]
    size, z = writer.compute(fabs(x)), writer.compute(x * x)
    beyond = writer.compute(select(size > end, end, size) - 1)
    small = writer.compute(polynomial(z, series))
    large = writer.compute(polynomial(beyond, list(map(float, fit.split()))))
    return select(size < 1, x * small, copysign(1 - exp_of_negative(large, less_one=False), x))
