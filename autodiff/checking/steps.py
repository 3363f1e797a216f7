"""Random steps, scaled to each element of the xs, and the search for their length.

That must lie between too much curvature and too much noise.
"""

from __future__ import annotations

import math

import numpy as np

from autodiff.base.specs import Array
from autodiff.checking.layout import Layout

_WIDEST_LEVELLING = 1e3

SHORTEST = 1e-12
"""The shortest step, as a part of an element's size. It still spans thousands of floats."""


class Directions:
    """Draws steps for one gradient. The same check always draws the same ones."""

    def __init__(self, layout: Layout, x: Array) -> None:
        sizes = layout.sizes(x)
        self.typical = layout.spread(_typical_size, sizes)
        self.scale = np.where(sizes > 1e-290, sizes, self.typical)
        self.reach = 0.05 * np.maximum(self.scale, 1)
        """The longest step for each element. A tiny x may be in a function of ordinary scale."""
        self.random = np.random.default_rng(20_170_215)

    def signs(self, count: int) -> Array:
        """Random signs, of unequal sizes so that two equal faults do not cancel."""
        uniform = self.random.uniform(-0.5, 0.5, count)
        signs: Array = uniform + np.copysign(0.5, uniform)
        return signs

    def draw(self, gradient: Array, chosen: Array, step: float) -> Array:
        """A step in which each chosen element moves by `step` times its size, or less.

        Those that matter most move less, so that they do not drown out the others.
        """
        leverage = np.where(chosen, np.abs(gradient) * self.scale, 0)
        if leverage.any():
            level = max(np.median(leverage[leverage > 0]), leverage.max() / _WIDEST_LEVELLING)
            share = level / np.maximum(leverage, level)
        else:
            share = 1.0
        lengths = np.minimum(step * self.scale * share, self.reach)
        return np.where(chosen, lengths * self.signs(len(gradient)), 0)


def _typical_size(array: Array) -> float:
    sizes = np.abs(array[np.abs(array) > 1e-290])
    return float(np.median(sizes)) if sizes.size else 1.0


class Ladder:
    """`step` is the one to try next, or 0 when none is left."""

    def __init__(self, step: float) -> None:
        self.restart(step)

    def restart(self, step: float) -> None:
        self.step = step
        self._errors: dict[float, float] = {}
        self._ceiling = math.inf
        self._obstacles = 0
        self._noise = 0.0

    def blocked(self, flips: int) -> None:
        """The step crossed this many kinks, or left the function's domain."""
        self._ceiling, self._obstacles = self.step, self._obstacles + 1
        shrink = min(max(4 * flips, 10 if self._obstacles < 3 else 100), 1000)
        self._go(max(self.step / shrink, SHORTEST))

    def missed(self, error: float, floor: float, shortfall: float) -> None:
        """The step's error was `shortfall` times too large. `floor` is that of rounding."""
        self._errors[self.step] = error
        if error <= 10 * max(floor, self._noise):
            self._go(self.step * min(max(5 * shortfall, 10), 1e6))
            return
        shorter = self.step / min(max(3 * shortfall**0.25, 10), 100)
        # Rounding alone would spoil a shorter step, or the last one was no better than this.
        is_spent = shorter < SHORTEST or floor * shortfall * self.step / shorter > error
        if is_spent and not self._noise:
            self._noise = max(min(self._errors.values()), floor)
            self._go(10 * max(self._errors), over=True)
        else:
            self._go(shorter)

    def _go(self, proposal: float, *, over: bool = False) -> None:
        """Move to the proposal, or half way to a step on the way that has failed already."""
        low, high = sorted([self.step, proposal])
        failed = [self._ceiling] if over else [*self._errors, self._ceiling]
        passed = [s for s in failed if low / 2 < s < 2 * high and s != self.step]
        if passed and (over or proposal != SHORTEST):
            nearest = min(passed, key=lambda s: abs(math.log(s / self.step)))
            is_apart = not over and abs(math.log(nearest / self.step)) > math.log(5)
            proposal = math.sqrt(nearest * self.step) if is_apart else 0
        self.step = proposal if len(self._errors) < 12 and proposal >= SHORTEST else 0
