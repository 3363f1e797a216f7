"""Random steps, scaled to each element of the xs."""

from __future__ import annotations

import numpy as np

from autodiff.base.specs import Array
from autodiff.checking.point import Layout, joined

_WIDEST_LEVELLING = 1e3


class Directions:
    """Draws steps for one gradient. The same check always draws the same ones."""

    def __init__(self, layout: Layout, x: Array) -> None:
        typical = joined(np.full(part.shape, typical_size(part)) for part in layout.split(x))
        self.scale = np.where(np.abs(x) > 1e-290, np.abs(x), typical)
        self.reach = 0.05 * np.maximum(self.scale, 1)
        """The longest step for each element. A tiny x may be in a function of ordinary scale."""
        self.random = np.random.default_rng(20_170_215)

    def signs(self, count: int) -> Array:
        """Random signs, of unequal sizes so that two equal faults do not cancel."""
        uniform = self.random.uniform(-0.5, 0.5, count)
        signs: Array = uniform + np.copysign(0.5, uniform)
        return signs

    def lengths(self, gradient: Array, chosen: Array, step: float) -> Array:
        """How far each chosen element moves: `step` times its size, or less.

        Those that matter most move less, so that they do not drown out the others.
        """
        leverage = np.abs(gradient) * self.scale * chosen
        if leverage.any():
            level = max(np.median(leverage[leverage > 0]), leverage.max() / _WIDEST_LEVELLING)
            share = level / np.maximum(leverage, level)
        else:
            share = 1.0
        lengths: Array = np.minimum(step * self.scale * share, self.reach) * chosen
        return lengths

    def draw(self, gradient: Array, chosen: Array, step: float) -> Array:
        direction: Array = self.lengths(gradient, chosen, step) * self.signs(len(gradient))
        return direction


def typical_size(array: Array) -> float:
    sizes = np.abs(array[np.abs(array) > 1e-290])
    return float(np.median(sizes)) if sizes.size else 1.0
