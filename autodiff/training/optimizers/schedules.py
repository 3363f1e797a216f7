"""Learning rates as functions of the step. Each has the dtype of the rate that it starts from."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum, minimum
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.math.rounding import ceil, floor
from autodiff.ops.math.transcendental import cos, exp, log, sqrt
from autodiff.ops.random.random import random_normal
from autodiff.training.signatures import framed

__all__ = [
    "cosine_decay",
    "cosine_decay_restarts",
    "exponential_decay",
    "inverse_time_decay",
    "linear_cosine_decay",
    "natural_exp_decay",
    "noisy_linear_cosine_decay",
    "piecewise_constant",
    "piecewise_constant_decay",
    "polynomial_decay",
]


class _Clock(NamedTuple):
    """The arguments that every decay has, in one dtype."""

    rate: Tensor
    step: Tensor
    period: Tensor

    def number(self, value: Any) -> Tensor:
        return implicit_cast(value, self.rate.dtype)

    def periods(self, staircase: bool = False) -> Tensor:
        """How many periods have passed: with `staircase`, whole ones only."""
        return floor(self.step / self.period) if staircase else self.step / self.period

    def progress(self) -> Tensor:
        """The part of the first period that has passed."""
        return minimum(self.step, self.period) / self.period


def _decayed(
    formula: Callable[..., Tensor],
    kind: str,
    /,
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    *own: Any,
    name: str | None = None,
) -> Tensor:
    if global_step is None:
        raise ValueError(f"{kind} needs a global_step. Use tf.train.get_or_create_global_step().")
    if isinstance(decay_steps, Real) and not float(decay_steps) > 0:
        raise ValueError(
            f"{kind} needs a positive number of steps to decay over, not {decay_steps}."
        )
    with name_scope(name, kind) as scope:
        rate = as_tensor(learning_rate)
        rate = rate if rate.dtype.is_floating else implicit_cast(rate, dtypes.float32)
        clock = _Clock(
            rate, implicit_cast(global_step, rate.dtype), implicit_cast(decay_steps, rate.dtype)
        )
        return identity(formula(clock, *own), scope)


def _half_cosine(turns: Tensor) -> Tensor:
    """Falls from 1 at 0 to 0 at 1."""
    return 0.5 * (1 + cos(math.pi * turns))


@framed(_decayed, "ExponentialDecay")
def exponential_decay(clock: _Clock, /, decay_rate: Any, staircase: bool = False) -> Tensor:
    """Return `learning_rate * decay_rate ** (global_step / decay_steps)`.

    With `staircase`, here and in the other decays, the quotient is rounded down.

    >>> print(tf.train.exponential_decay(1.0, 25, 10, 0.5, staircase=True).eval())
    0.25
    """
    return clock.rate * clock.number(decay_rate) ** clock.periods(staircase)


@framed(_decayed, "ExponentialDecay")
def natural_exp_decay(clock: _Clock, /, decay_rate: Any, staircase: bool = False) -> Tensor:
    """Return `learning_rate * exp(-decay_rate * global_step / decay_steps)`.

    >>> print(f"{tf.train.natural_exp_decay(1.0, 20, 10, 0.5).eval():.4f}")
    0.3679
    """
    return clock.rate * exp(-clock.number(decay_rate) * clock.periods(staircase))


@framed(_decayed, "InverseTimeDecay")
def inverse_time_decay(clock: _Clock, /, decay_rate: Any, staircase: bool = False) -> Tensor:
    """Return `learning_rate / (1 + decay_rate * global_step / decay_steps)`.

    >>> print(tf.train.inverse_time_decay(1.0, 20, 10, 0.5).eval())
    0.5
    """
    return clock.rate / (1 + clock.number(decay_rate) * clock.periods(staircase))


@framed(_decayed, "PolynomialDecay")
def polynomial_decay(
    clock: _Clock, /, end_learning_rate: Any = 0.0001, power: Any = 1.0, cycle: bool = False
) -> Tensor:
    """Return a rate that falls to `end_learning_rate` as `(1 - step / decay_steps) ** power`.

    It then stays there. With `cycle`, the end moves on to the next multiple of `decay_steps`.

    >>> print(tf.train.polynomial_decay(1.0, 5, 10, 0.0, power=2).eval())
    0.25
    """
    if cycle:
        clock = clock._replace(period=clock.period * maximum(ceil(clock.periods()), 1))
    end, left = clock.number(end_learning_rate), 1 - clock.progress()
    return (clock.rate - end) * left ** clock.number(power) + end


@framed(_decayed, "CosineDecay")
def cosine_decay(clock: _Clock, /, alpha: Any = 0.0) -> Tensor:
    """Return a rate that falls along half a cosine to `alpha * learning_rate`, and stays there.

    >>> print(tf.train.cosine_decay(2.0, 99, 10, alpha=0.25).eval())
    0.5
    """
    low = as_tensor(alpha, clock.rate.dtype)
    return clock.rate * ((1 - low) * _half_cosine(clock.progress()) + low)


@framed(_decayed, "SGDRDecay", decay_steps="first_decay_steps")
def cosine_decay_restarts(
    clock: _Clock, /, t_mul: Any = 2.0, m_mul: Any = 1.0, alpha: Any = 0.0
) -> Tensor:
    """Return one cosine decay after another, each `t_mul` times as long and `m_mul` as high.

    >>> print(tf.train.cosine_decay_restarts(1.0, 10, 10, m_mul=0.5).eval())
    0.5
    """
    growth, shrinkage, low = map(clock.number, (t_mul, m_mul, alpha))
    time, is_even = clock.periods(), equal(growth, 1)
    # Restart n comes after the geometric sum 1 + growth + ... + growth ** (n - 1) of periods.
    count = floor(where_v2(is_even, time, log(1 - time * (1 - growth)) / log(growth)))
    start = where_v2(is_even, count, (1 - growth**count) / (1 - growth))
    height = shrinkage**count * _half_cosine((time - start) / growth**count)
    return clock.rate * ((1 - low) * height + low)


def _linear_cosine(clock: _Clock, num_periods: Any, offset: Tensor, beta: Any) -> Tensor:
    progress = clock.progress()
    wave = _half_cosine(2 * clock.number(num_periods) * progress)
    return clock.rate * ((offset + 1 - progress) * wave + clock.number(beta))


@framed(_decayed, "LinearCosineDecay")
def linear_cosine_decay(
    clock: _Clock, /, num_periods: Any = 0.5, alpha: Any = 0.0, beta: Any = 0.001
) -> Tensor:
    """Return `learning_rate * ((alpha + 1 - p) * (1 + cos(2 pi num_periods p)) / 2 + beta)`.

    `p` is the part of `decay_steps` that has passed, at most 1.

    >>> print(tf.train.linear_cosine_decay(1.0, 10, 10, beta=0.25).eval())
    0.25
    """
    return _linear_cosine(clock, num_periods, clock.number(alpha), beta)


@framed(_decayed, "NoisyLinearCosineDecay")
def noisy_linear_cosine_decay(
    clock: _Clock,
    /,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
) -> Tensor:
    """Return `linear_cosine_decay` with normal noise on `alpha`.

    Its variance is `initial_variance / (1 + min(global_step, decay_steps)) ** variance_decay`.

    >>> print(tf.train.noisy_linear_cosine_decay(1.0, 10, 10, beta=0.25).eval())
    0.25
    """
    age = 1 + minimum(clock.step, clock.period)
    deviation = sqrt(clock.number(initial_variance) / age ** clock.number(variance_decay))
    noise = deviation * random_normal([], dtype=clock.rate.dtype)
    return _linear_cosine(clock, num_periods, clock.number(alpha) + noise, beta)


@public
def piecewise_constant(
    x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None
) -> Tensor:
    """Return `values[k]`, where k of the boundaries, which must not fall, are below `x`.

    >>> [float(tf.train.piecewise_constant(x, [10], [1.0, 0.5]).eval()) for x in (10, 11)]
    [1.0, 0.5]
    """
    boundaries, values = list(boundaries), list(values)
    if len(values) != len(boundaries) + 1:
        raise ValueError(
            f"piecewise_constant needs one more value than boundaries, but has {len(values)} "
            f"values for {len(boundaries)}."
        )
    with name_scope(name, "PiecewiseConstant") as scope:
        x = with_shape(as_tensor(x), ())
        choices = [as_tensor(value) for value in values]
        if len({choice.dtype for choice in choices}) > 1:
            raise ValueError(f"The values of piecewise_constant must have one dtype: {values}.")
        limits = [_boundary(boundary, x) for boundary in boundaries]
        passed = as_tensor(0)
        for limit in limits:
            passed += cast(x > limit, dtypes.int32)
        for low, high in itertools.pairwise(limits):
            passed = require(low <= high, passed, "the boundaries of piecewise_constant fall")
        return gather(stack(choices), passed, name=scope)


def _boundary(value: Any, x: Tensor) -> Tensor:
    try:
        limit = as_tensor(value, x.dtype)
    except TypeError:
        limit = as_tensor(value)
    if limit.dtype is dtypes.int32 and x.dtype is dtypes.int64:
        return implicit_cast(limit, x.dtype)
    if limit.dtype is not x.dtype:
        raise ValueError(f"The boundary {value!r} must have the dtype of x, {x.dtype.name}.")
    return limit


piecewise_constant_decay = piecewise_constant
