"""The slope of a function along a step, with a measured bound on its error.

The function is evaluated at three distances on each side. Its odd part gives three central
differences, which Richardson's extrapolation takes to a step of zero; leaving out the outermost
shows how far that can be trusted. Its even part is fitted by c|t| + a t² + b t⁴, in which c is half
the gap between the slopes from the two sides: zero but for noise, unless there is a kink.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.specs import Array

EPSILON = float(np.finfo(np.float64).eps)
FINEST = 3e-3
"""The relative error in one element of a gradient that a check must be able to see."""

# Their ratios are irrational, so no period of the function fits them all.
_DISTANCES = np.array([1, np.log(2), np.exp(-1)])
NODES = [side * distance for distance in _DISTANCES for side in (1, -1)]
"""The multiples of a step at which to evaluate. The outermost come first, to meet a kink early."""


def _leading(distances: Array, powers: Sequence[int]) -> Array:
    """The weights that give the first coefficient of the polynomial through these distances."""
    weights: Array = np.linalg.inv(distances[:, None] ** np.array(powers))[0]
    return weights


_SLOPE = np.kron(_leading(_DISTANCES, [1, 3, 5]), [0.5, -0.5])
_COARSER = np.kron([0, *_leading(_DISTANCES[1:], [1, 3])], [0.5, -0.5])
_GAP = np.kron(_leading(_DISTANCES, [1, 2, 4]), [0.5, 0.5])
NOISE_GAIN = float(np.linalg.norm(_SLOPE))
"""By how much the slope magnifies independent errors of the values."""


class Estimate(NamedTuple):
    """Each field is a number, or an array for many functions at once, for a step of 1."""

    slope: Any
    error: Any
    gap: Any
    movement: Any
    """The furthest that the function got from its value at the point."""


def extrapolated(changes: Sequence[Any]) -> Estimate:
    """The estimate from the function's changes at `NODES`."""
    stacked = np.array(changes)

    def combined(weights: Array) -> Any:
        return np.tensordot(weights, stacked, 1)[()]

    def sample_of_error(weights: Array) -> Any:
        return np.abs(combined(weights)) * (NOISE_GAIN / np.linalg.norm(weights))

    error = np.maximum(sample_of_error(_SLOPE - _COARSER), sample_of_error(_GAP))
    return Estimate(combined(_SLOPE), error, np.abs(combined(_GAP)), np.abs(stacked).max(axis=0))


def length(vector: Array) -> float:
    """The Euclidean norm, without overflow or underflow in the squares."""
    largest = float(np.abs(vector).max(initial=0))
    return largest * float(np.linalg.norm(vector / largest)) if 0 < largest < np.inf else largest
