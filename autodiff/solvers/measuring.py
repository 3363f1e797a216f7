"""The sizes of vectors, the precision of dtypes, and the error that a solver ends in."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import sources
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.base.logic import is_finite, where_v2
from autodiff.ops.base.problems import TO_THE_LIMIT
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.math.reductions import reduce_all, reduce_max, reduce_sum
from autodiff.ops.math.transcendental import sin, sqrt
from autodiff.ops.outside.checks import ASSERT

_STEPS_FOR_CHECKING = 20_000


class Precision(NamedTuple):
    """Relative sizes, for a dtype."""

    epsilon: float
    tight: float
    """What an iteration that converges linearly aims for."""
    newton: float
    """After a Newton step this small, the error is about its square."""
    noise: float
    """The most error that is put down to rounding, once an iteration has stopped gaining."""
    loose: float
    """The most error that a user's own solver may leave, unless a tolerance is given."""
    probe: float
    """A step over which a smooth function is nearly linear, and far above its rounding."""


def precision_of(dtype: DType) -> Precision:
    dtype = dtypes.float64 if TO_THE_LIMIT.get() else dtype
    epsilon = float(np.finfo(dtype.numpy).eps)
    if dtype is dtypes.float64:
        return Precision(epsilon, 1e-12, 1e-9, 1e-7, 1e-5, 1e-3)
    return Precision(epsilon, 1e-6, 1e-4, 1e-3, 3e-3, 3e-2)


def at_most(tolerance: Tensor, for_checking: float) -> Tensor:
    """The tolerance, or for the gradient checker one that is no looser than the number."""
    return minimum(tolerance, for_checking) if TO_THE_LIMIT.get() else tolerance


def enough(max_steps: Tensor) -> Tensor:
    """The most steps, or for the gradient checker as many more as its tolerance may take."""
    return maximum(max_steps, _STEPS_FOR_CHECKING) if TO_THE_LIMIT.get() else max_steps


def largest(x: Tensor) -> Tensor:
    return maximum(reduce_max(abs(x)), 0)


def dot(x: Tensor, y: Tensor) -> Tensor:
    return reduce_sum(x * y)


def length(x: Tensor) -> Tensor:
    return sqrt(dot(x, x))


def all_finite(x: Tensor) -> Tensor:
    return reduce_all(is_finite(x))


def unit(x: Tensor, size: Tensor) -> Tensor:
    """`x` over its size, and zeros where that cannot be. Times the size, NaN stays NaN."""
    is_usable = is_finite(size) & (size > 0)
    return where_v2(is_usable, x / where_v2(is_usable, size, 1), 0)


def scattered(like: Tensor, phase: Tensor | float) -> Tensor:
    """Numbers within ±1 that follow no pattern that a problem is likely to have."""
    places = cast(sources.range(size(like)), dtypes.float64)
    return reshape(
        sin(cast(places * places * 0.7548776662 % 6.283185307, like.dtype) + phase), shape(like)
    )


def demand(condition: Tensor, result: Tensor, *message: str | Tensor) -> Tensor:
    """The result, in a run where the condition holds. Any other run raises."""
    texts = tuple(part if isinstance(part, str) else None for part in message)
    numbers = (part for part in message if isinstance(part, Tensor))
    with control_dependencies([ASSERT.build(condition, *numbers, texts=texts, summarize=3)]):
        return IDENTITY(result)
