"""Complex arrays as real ones: each number is its real part, and then its imaginary part.

A cotangent is d/dx + i d/dy, so in this form it is the ordinary gradient by those real numbers.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.specs import Array


def flat_reals(array: Any) -> Array:
    """The array's real numbers as a vector, which is a view if the array is contiguous."""
    flat = np.ravel(array)
    return flat.view(flat.real.dtype) if flat.dtype.kind == "c" else flat


def count_of_reals(array: Any) -> int:
    return int(np.size(array)) * (2 if np.iscomplexobj(array) else 1)


def complex_numbers(reals: Array) -> Array:
    """The inverse of `flat_reals`, for a vector of float32 or float64."""
    return np.ascontiguousarray(reals).view(np.result_type(reals, np.complex64))


def in_double(array: Any) -> Any:
    """Floats as float64, complex numbers as complex128, and anything else as it is."""
    if not isinstance(array, np.ndarray | np.generic) or array.dtype.kind not in "fc":
        return array
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)
