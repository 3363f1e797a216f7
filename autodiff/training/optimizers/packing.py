"""Variables as one flat float64 vector, and derivatives by it, for optimizers outside the graph.

A complex number is its real part and then its imaginary part there.
"""

from __future__ import annotations

import contextlib
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.real_views import complex_numbers, count_of_reals, flat_reals
from autodiff.base.specs import Array
from autodiff.controlflow.functional import map_fn
from autodiff.gradients.builder import gradients
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import concat
from autodiff.ops.base.real_pairs import as_pairs
from autodiff.ops.base.shaping import reshape
from autodiff.ops.base.sources import placeholder, zeros_like
from autodiff.ops.state.partitioned_variables import PartitionedVariable
from autodiff.ops.state.variables import Variable

Run = Callable[..., Any]
"""From a fetch, a point and perhaps more feeds to the fetch's value at that point."""

Product = Callable[[Array, Array], Any]
"""From a point and a direction to the Hessian there, times that direction."""

_FLAT = 3 * np.finfo(np.float64).eps
"""SciPy's Newton-CG gives up on a direction p whose p'Hp is between 0 and this."""


def packed(arrays: Sequence[Any]) -> Array:
    return np.concatenate(list(map(flat_reals, arrays)), dtype=np.float64)


def unpacked(vector: Array, like: Sequence[Array]) -> list[Array]:
    """The vector's pieces, in the shapes and dtypes of `like`."""
    pieces = np.split(vector, np.cumsum(list(map(count_of_reals, like)))[:-1])
    return [
        (complex_numbers(x) if np.iscomplexobj(array) else x)
        .reshape(array.shape)
        .astype(array.dtype)
        for x, array in zip(pieces, like, strict=True)
    ]


def packed_gradient(y: Tensor, variables: list[Variable], *, must_connect: bool = False) -> Tensor:
    slopes = gradients(y, variables)
    if must_connect and all(slope is None for slope in slopes):
        raise ValueError(
            f"No gradients provided for any variable: the loss {y!r} depends on none of "
            f"{[v.name for v in variables]} through differentiable ops."
        )
    slopes = [zeros_like(v) if x is None else x for x, v in zip(slopes, variables, strict=True)]
    return concat([cast(reshape(as_pairs(as_tensor(x)), [-1]), dtypes.float64) for x in slopes], 0)


def packed_jacobian(y: Tensor, variables: list[Variable]) -> Tensor:
    """A row for each element of y."""
    if y.spec.size == 1:
        return reshape(packed_gradient(y, variables), [1, -1])
    rows: Tensor = map_fn(
        lambda element: packed_gradient(element, variables), reshape(y, [-1]), dtypes.float64
    )
    return rows


def bounds_by_variable(var_to_bounds: Mapping[Any, Any]) -> dict[Variable, tuple[Array, Array]]:
    """Each variable's lower and upper bounds, with those of a partitioned one cut to its parts."""
    found = {}
    for variable, pair in var_to_bounds.items():
        if not isinstance(variable, Variable | PartitionedVariable):
            raise TypeError(f"The keys of var_to_bounds must be variables, not {variable!r}.")
        low, high = _bounds(variable, pair)
        if isinstance(variable, Variable):
            found[variable] = low, high
            continue
        for part in variable:
            place = part._save_slice_info
            assert place is not None
            spans = zip(place.var_offset, place.var_shape, strict=True)
            key = tuple(slice(start, start + length) for start, length in spans)
            found[part] = low[key], high[key]
    return found


def _bounds(variable: Variable | PartitionedVariable, pair: Any) -> tuple[Array, Array]:
    try:
        if any(map(np.iscomplexobj, pair)):
            raise TypeError
        low, high = (
            np.where(np.equal(side, np.array(None)), limit, side).astype(np.float64)
            for side, limit in zip(pair, (-math.inf, math.inf), strict=True)
        )
        if variable.shape.is_fully_defined():
            low, high = (np.broadcast_to(x, tuple(map(int, variable.shape))) for x in (low, high))
    except (TypeError, ValueError):
        raise ValueError(
            f"The bounds of {variable!r} must be a pair (lower, upper), each None or real numbers "
            f"that broadcast to its shape, not {pair!r}."
        ) from None
    if not np.all(low <= high):
        raise ValueError(f"A lower bound of {variable!r} is above its upper bound, or NaN.")
    return low, high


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
