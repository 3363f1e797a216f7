"""Values as `to_sympy` holds them, and the exact number that a float stands for.

Floats and complex numbers are always arrays of expressions. Any other dtype is a plain array for as
long as all its elements are known, so that it can be an index, a shape or a trip count. A stack is
a list.
"""

from __future__ import annotations

import math
from fractions import Fraction
from numbers import Number
from typing import Any

import numpy as np
import sympy

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array
from autodiff.ops.base.formulas import each


def exact(number: np.floating[Any]) -> Any:
    """The plainest rational that rounds to this float: 1/10, 1/3 or 2**-40."""
    if not np.isfinite(number):
        return sympy.nan if np.isnan(number) else sympy.oo * int(np.sign(number))
    digits = np.format_float_scientific(number, trim="-")
    value = Fraction(digits)
    significant = digits.partition("e")[0].lstrip("-").replace(".", "")
    if len(significant) >= np.finfo(number.dtype).precision:
        stored = Fraction(float(number))
        simple = stored.limit_denominator(100)
        if abs(math.frexp(number)[0]) == 0.5:
            value = stored
        elif abs(number) < 100 and number.dtype.type(simple) == number:
            value = simple
    return sympy.Rational(value.numerator, value.denominator)


def checked_expression(value: Any) -> Any:
    """A user's expression or number. `sympify` runs text as code, even inside a tuple or a set."""
    if isinstance(value, sympy.Basic | sympy.MatrixBase | sympy.NDimArray):
        return value
    if isinstance(value, np.bool_ | np.ndarray) and not value.ndim and value.dtype.kind in "biufc":
        value = value.item()
    if not isinstance(value, Number):
        what = "the text " if isinstance(value, str | bytes) else ""
        raise TypeError(f"Expected a SymPy expression or a number, not {what}{value!r}.")
    return sympy.sympify(value, strict=True)


def as_expressions(array: Array) -> Array:
    if array.dtype == object:
        return array
    return np.fromiter(map(_exactly, array.flat), object).reshape(array.shape)


def _exactly(number: Any) -> Any:
    if number.dtype.kind == "c":
        return exact(number.real) + sympy.I * exact(number.imag)
    return exact(number) if number.dtype.kind == "f" else sympy.S(number.item())


def as_numbers(array: Array, dtype: DType) -> Array | None:
    """A plain array, if every element is a known number of that dtype's kind."""
    if array.dtype != object or dtype is dtypes.string:
        return array
    if dtype.is_bool:
        is_known = all(x is sympy.true or x is sympy.false for x in array.flat)
    elif dtype.is_integer:
        is_known = all(x.is_Integer and dtype.min <= x.p <= dtype.max for x in array.flat)
    else:
        is_known = all(x.is_number and (dtype.is_complex or x.is_extended_real) for x in array.flat)
    return array.astype(dtype.numpy) if is_known else None


def held(value: Any, dtype: DType) -> Any:
    """What a kernel or a form gave, in the way that such a value is held."""
    if value is None or isinstance(value, list):
        return value
    array = np.asarray(value, object if isinstance(value, sympy.Basic | bytes) else None)
    if array.shape == () and array.item() is None:
        return None  # A stack has this for an iteration that took the other branch.
    if dtype is dtypes.string or (array.dtype != object and not dtype.is_inexact):
        return array
    array = each(_truth if dtype.is_bool else _expression, as_expressions(array))
    plain = None if dtype.is_inexact else as_numbers(array, dtype)
    return array if plain is None else plain


def _expression(item: Any) -> Any:
    if isinstance(item, sympy.Basic):
        return item
    if isinstance(item, bytes):
        return sympy.S.Zero  # A kernel takes an array of objects for text, and pads it with b"".
    if isinstance(item, float | complex | np.inexact):
        return _exactly(np.ravel(item)[0])
    return sympy.S(int(item)) if isinstance(item, bool | np.bool_) else checked_expression(item)


def _truth(item: Any) -> Any:
    if not isinstance(item, sympy.Piecewise):
        return item if isinstance(item, sympy.Basic) else sympy.S(bool(_expression(item)))
    result = sympy.false
    for value, condition in reversed(item.args):
        result = sympy.ITE(condition, _truth(value), result)
    return result
