"""Operators that name a special function of SciPy. A back end binds each to SciPy's own code."""

from __future__ import annotations

import functools

from autodiff.base.dtypes import float64
from autodiff.loops.expressions import Operator
from autodiff.loops.functions import CALL_WEIGHT

ROUTINE_WEIGHT = 4 * CALL_WEIGHT


class ScipyRoutine(Operator):
    """Its name is one in `scipy.special.cython_special`. It takes and gives float64."""


@functools.cache
def scipy_routine(name: str, arity: int) -> ScipyRoutine:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError(f"{name!r} is not the name of a function of SciPy.")
    return ScipyRoutine(name, (float64,) * arity, float64, ROUTINE_WEIGHT, vectorises=False)
