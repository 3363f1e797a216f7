"""The one primitive behind the special functions: a call of a routine of SciPy, in float64."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from autodiff.base import specs
from autodiff.base.dtypes import float64
from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid
from autodiff.loops.mapping import mapped
from autodiff.loops.memory import most
from autodiff.loops.scipy_routines import ROUTINE_WEIGHT, scipy_routine
from autodiff.loops.writer import Writer
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import cast

WIDE = (float64,)


def infer_wide(*inputs: Spec, **_: Any) -> Spec:
    dtype = specs.same_dtype(*inputs, among=WIDE)
    return Spec(dtype, specs.broadcast_shapes(*(x.shape for x in inputs)))


def scipy_special(*arguments: Array, routine: str) -> Any:
    from scipy import special

    return getattr(special, routine)(*arguments)


def _native_call(writer: Writer, result: Spec, *inputs: Grid, routine: str) -> Grid:
    operator = scipy_routine(routine, len(inputs))
    if most(result.least_size) <= 1:
        return mapped(writer, result, operator, inputs)
    # In a loop of its own, it keeps no other op from being vectorised.
    return writer.copy(mapped(writer, result, operator, list(map(writer.reusable, inputs))))


SCIPY_CALL = Primitive(
    "ScipyCall",
    infer_wide,
    numpy=scipy_special,
    native=_native_call,
    any_size=True,
    weight=ROUTINE_WEIGHT,
    fuses=lambda dtype: False,
    elementwise=True,
    fresh=True,
)
"""Only for the expansion of an op that has a gradient rule."""


def from_scipy(routine: str, *arguments: Tensor | float) -> Tensor:
    return SCIPY_CALL(*operands(*arguments), routine=routine)


def through_float64(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Let a function of float64 tensors take any floats, and round only its result."""

    @functools.wraps(function)
    def widened(*inputs: Tensor, **attributes: Any) -> Tensor:
        return cast(function(*(cast(x, float64) for x in inputs), **attributes), inputs[0].dtype)

    return widened
