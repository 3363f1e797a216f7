"""The initializers of `tf.contrib.layers`, which scale otherwise than their namesakes."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes
from autodiff.training.layers.arguments import as_choice
from autodiff.training.variables.initializers import TRUNCATED_DEVIATION, VarianceScaling

__all__ = ["variance_scaling_initializer", "xavier_initializer", "xavier_initializer_conv2d"]

_TRUNCATION_ALLOWANCE = 1.3
"""The round figure by which `contrib` raises the variance of a normal that is to be truncated."""


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> VarianceScaling:
    """Return an initializer of variance near `factor / n`, with n the fan that `mode` names.

    >>> print(tf.contrib.layers.variance_scaling_initializer()([2, 5000]).eval().var().round())
    1.0
    """
    mode = as_choice(mode, "mode", "fan_in", "fan_out", "fan_avg")
    if uniform:
        return VarianceScaling(factor, mode, "uniform", seed, dtype)
    scale = factor * _TRUNCATION_ALLOWANCE * TRUNCATED_DEVIATION**2
    return VarianceScaling(scale, mode, "truncated_normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32
) -> VarianceScaling:
    """Return an initializer of variance `2 / (fan_in + fan_out)`.

    >>> bool(abs(tf.contrib.layers.xavier_initializer()([10, 14]).eval()).max() <= 0.5)
    True
    """
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
