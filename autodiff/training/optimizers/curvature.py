"""The Hessian of a loss over its packed variables, as optimizers outside the graph ask for it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.graph import dtypes
from autodiff.graph.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.ops.sources import placeholder
from autodiff.ops.variables import Variable
from autodiff.training.optimizers.packing import packed_gradient

Run = Callable[..., Any]
"""From a fetch, a point and perhaps more feeds to the fetch's value at that point."""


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
