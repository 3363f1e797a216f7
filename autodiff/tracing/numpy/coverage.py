"""NumPy's functions with no rule of ours. Each is traced through its source, or refused."""

from __future__ import annotations

import contextlib
import operator
from typing import Any

import numpy as np


def _functions(names: str) -> frozenset[Any]:
    """Those that this version of NumPy has."""
    found = set()
    for name in names.split():
        with contextlib.suppress(AttributeError):
            found.add(operator.attrgetter(name)(np))
    return frozenset(found)


VIEWS_BY_SOURCE = _functions("""
    array_split atleast_1d atleast_2d atleast_3d dsplit flip fliplr flipud hsplit ix_ rollaxis rot90
    split trim_zeros unstack vsplit linalg.matrix_power real_if_close piecewise
    fromfunction apply_over_axes
""")
"""They may give views or take functions, so they are traced on constant arrays too."""

BY_SOURCE = VIEWS_BY_SOURCE | _functions("""
    append argwhere asarray_chkfinite average corrcoef cov diff extract fix
    flatnonzero geomspace gradient iscomplex isneginf isposinf isreal kron logspace poly polyadd
    polyder polyfit polyint polysub polyval roots trapezoid trapz unique_all unique_counts
    unique_inverse unique_values unwrap vander fft.fftshift fft.ifftshift
    linalg.outer linalg.tensorinv
    polynomial.polynomial.polyval polynomial.polynomial.polyval2d polynomial.polynomial.polygrid2d
    polynomial.polynomial.polyvalfromroots polynomial.polynomial.polyvander
    polynomial.chebyshev.chebval polynomial.chebyshev.chebvander
    polynomial.legendre.legval polynomial.legendre.legvander
    polynomial.hermite.hermval polynomial.hermite_e.hermeval polynomial.laguerre.lagval
""")
"""They are written in Python over functions that have rules."""

REFUSED = _functions("""
    array2string array_repr array_str bitwise_count busday_count busday_offset datetime_as_string
    einsum_path frexp frombuffer fromfile fromstring gcd genfromtxt histogram2d histogramdd in1d
    intersect1d is_busday isnat lcm loadtxt min_scalar_type nextafter packbits polydiv
    ravel_multi_index require save savetxt savez savez_compressed setdiff1d setxor1d sort_complex
    spacing tri union1d unpackbits emath.arccos emath.arcsin emath.arctanh emath.log emath.log10
    emath.log2 emath.logn emath.power emath.sqrt
""")
"""They take no differentiated value. Any other they take under a guard."""
