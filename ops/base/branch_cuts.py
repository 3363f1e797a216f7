"""Where functions of complex numbers jump. Each of these is the `cut` of a primitive."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.specs import Array

_WEDGE = -3
"""Values must also change somewhere else than at the cut. Unlike an axis, the ray at this angle
holds no number that anyone would choose."""


def along_negative_reals(z: Array) -> Any:
    return (np.angle(z) < _WEDGE) + 2 * (z == 0)


def of_log(result: Array, z: Array) -> Any:
    return along_negative_reals(z)


def of_log1p(result: Array, z: Array) -> Any:
    return along_negative_reals(z + 1)


def of_power(result: Array, z: Array, exponent: Array) -> Any:
    return np.where(exponent == np.round(exponent.real), 0, along_negative_reals(z))


def of_acosh(result: Array, z: Array) -> Any:
    return along_negative_reals(z - 1)


def beyond_one(result: Array, z: Array) -> Any:
    """The real axis, outside [-1, 1]."""
    return along_negative_reals(1 + z) + 4 * along_negative_reals(1 - z)


def beyond_i(result: Array, z: Array) -> Any:
    """The imaginary axis, outside [-i, i]."""
    return beyond_one(result, 1j * z)
