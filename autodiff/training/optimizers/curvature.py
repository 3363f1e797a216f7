"""The Hessian of a loss over its packed variables, as optimizers outside the graph ask for it."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.sources import placeholder
from autodiff.ops.state.variables import Variable
from autodiff.training.optimizers.packing import packed_gradient

Run = Callable[..., Any]
"""From a fetch, a point and perhaps more feeds to the fetch's value at that point."""

Product = Callable[[Array, Array], Any]
"""From a point and a direction to the Hessian there, times that direction."""

_FLAT = 3 * np.finfo(np.float64).eps
"""SciPy's Newton-CG gives up on a direction p whose p'Hp is between 0 and this."""


class Curvature:
    def __init__(self, gradient: Tensor, variables: list[Variable], rounding: float) -> None:
        """`rounding` is the relative precision of the graph's floats."""
        self._gradient, self._step = gradient, rounding ** (1 / 3)
        self._direction = placeholder(dtypes.float64, gradient.shape, "direction")
        self._product: Tensor | None = None
        with contextlib.suppress(LookupError):  # An op in the gradient has no rule of its own.
            self._product = packed_gradient(gradient * self._direction, variables)

    def product(self, run: Run, point: Array, direction: Array) -> Array:
        # SciPy's directions shrink with the gradient, and would underflow in a narrow dtype.
        length = np.abs(direction).max(initial=0) or 1.0
        return np.asarray(length * self._unit_product(run, point, direction / length))

    def _unit_product(self, run: Run, point: Array, direction: Array) -> Any:
        if self._product is not None:
            return run(self._product, point, {self._direction: direction})
        step = self._step * np.abs(point).max(initial=1)
        ahead, behind = (run(self._gradient, point + side * direction) for side in (step, -step))
        return (ahead - behind) / (2 * step)

    def matrix(self, run: Run, point: Array) -> Array:
        rows = np.array([self._unit_product(run, point, axis) for axis in np.eye(len(point))])
        return np.asarray((rows + rows.T) / 2)


def products_of(hessian: Callable[[Array], Any]) -> Product:
    """The products of a function that gives the matrix, which is called once for each point."""

    @functools.lru_cache(1)
    def at(point: bytes) -> Any:
        matrix = hessian(np.frombuffer(point).copy())
        return matrix if hasattr(matrix, "dot") else np.atleast_2d(matrix)

    return lambda point, direction: at(point.tobytes()).dot(direction)


def never_flat(product: Product, tolerance: float) -> Product:
    """Products with which Newton-CG goes downhill where the gradient's direction is flat.

    It would take no step there, and call that convergence. Told of a curvature of -c instead, it
    tries the gradient over c. So c is the true curvature, or if that is 0, gives a step of 1. A
    step below the `tolerance` is real convergence, and is left to be that.
    """

    def bent(point: Array, direction: Array) -> Any:
        result = np.ravel(product(point, direction))
        if not direction.any() or not 0 <= direction @ result <= _FLAT:
            return result
        length = np.abs(direction).max()
        unit = direction / length
        curvature = (unit @ result / length) / (unit @ unit) or length
        is_converged = np.abs(direction).mean() <= tolerance * curvature
        return result if is_converged else -curvature * direction

    return bent
