"""One order of a check: some outputs, the gradient of their weighted sum, and probes of both.

The outputs of the first order are y. Those of each later one are the gradients before it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.errors import OpError
from autodiff.base.internals import internals
from autodiff.base.origins import Origin
from autodiff.base.specs import Array
from autodiff.checking.differences import EPSILON, NODES, NOISE_GAIN, Estimate, extrapolated, length
from autodiff.checking.evaluation import Evaluator, Weights
from autodiff.checking.layout import Layout, joined
from autodiff.checking.point import Point, label
from autodiff.checking.steps import Directions
from autodiff.checking.switches import Obstacle
from autodiff.gradients.builder import gradients
from autodiff.gradients.registry import has_users_rule
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.sources import placeholder

TOLERANCE = 3e-7
"""A slope that is off by less than this part of it agrees: float32 rounds a constant as much."""
_TURN = -0.7


class Probe(NamedTuple):
    """The weighted sum along one step."""

    estimate: Estimate
    floor: float
    claimed: float
    """The slope according to the gradient."""
    size: float
    """The length of the vector of each element's part in that slope."""
    crossed: Counter[Origin]
    """The kinks that were crossed because the point itself is on them."""

    @property
    def discrepancy(self) -> float:
        return float(self.claimed - self.estimate.slope)


class Level:
    def __init__(
        self, point: Point, xs: Sequence[Array], below: Level | None, directions: Directions
    ) -> None:
        self.point, self.directions = point, directions
        self.order: int = below.order + 1 if below else 1
        self.x, self.inputs = joined(xs), Layout(list(map(label, point.xs)), xs)
        self.outputs: list[Tensor] = below.results if below else [point.y]
        self.seeds = [placeholder(y.dtype, y.spec.shape) for y in self.outputs]
        self.weights: dict[Tensor, Array] = dict(below.weights) if below else {}
        """Those of this order and the lower ones, chosen so that each output counts."""
        self.plain_weights: dict[Tensor, Array] = dict(below.plain_weights) if below else {}
        """Weights near 1, which the graph's own dtype can hold."""
        self.tolerated: set[Origin] = set()
        self.stair_noise = 0.0
        """How far the weighted sum jumps, once steps cross the stairs of users' functions."""
        self.gradients = self.differentiated()
        self.results: list[Tensor] = [g for g in self.gradients if g is not None]
        self.forward: Evaluator = (
            below.backward if below else Evaluator(point, self.outputs, watched=self.outputs)
        )
        self.has_users_rules = any(
            has_users_rule(op) or internals(op).gradient_name for op in self.forward.moved
        )
        values = self.forward.anchor(self.weights)
        self.values, self.layout = joined(values), Layout(self._names(below), values)
        count = len(self.values)
        plain = np.abs(directions.signs(count)) if count > 1 else np.ones(count)
        self.plain_weights |= self.seeded(plain)
        self.placeholders = list(self.plain_weights)
        self.backward: Evaluator = Evaluator(
            point, self.results, self.placeholders, watched=self.results
        )
        self.gradient = np.zeros_like(self.x)

    def _names(self, below: Level | None) -> list[str]:
        if below is None:
            return [label(self.point.y)]
        pairs = zip(self.point.xs, below.gradients, strict=True)
        return [f"gradient for {label(x)}" for x, gradient in pairs if gradient is not None]

    def differentiated(self) -> list[Tensor | None]:
        """Build the gradient for each x."""
        point = self.point
        found = gradients(self.outputs, point.xs, self.seeds, stop_gradients=point.stops())
        return [None if gradient is None else as_tensor(gradient) for gradient in found]

    def seeded(self, weights: Array) -> dict[Tensor, Array]:
        return dict(zip(self.seeds, self.layout.split(weights), strict=True))

    def for_each_x(self, results: Sequence[Array]) -> list[Array]:
        """The values of `results`, with zeros for each x that has no gradient."""
        remaining = iter(results)
        pairs = enumerate(self.gradients)
        return [self.inputs.zeros(k) if g is None else next(remaining) for k, g in pairs]

    def gradient_for(self, weights: Weights) -> Array:
        return joined(self.for_each_x(self.backward.anchor(weights)))

    def gradient_at(self, shift: Array, *, freely: bool) -> Array | Obstacle:
        """The gradient beside the point. With `freely`, on whatever path a run takes there."""
        results = self.backward.shifted(self.inputs.split(shift), freely=freely)
        return results if isinstance(results, Obstacle) else joined(self.for_each_x(results))

    def start_again(self, *, with_new_weights: bool = False) -> bool:
        """After a change in the offsets or in how programs run. False if nothing can be checked."""
        try:
            values = self.forward.anchor(self.weights)
            self.values, self.tolerated = joined(values), set()
            if list(map(np.shape, values)) != self.layout.shapes:
                return False
            if with_new_weights:
                self.balance()
            else:
                self._weigh(self.output_weights)
        except OpError:
            return False
        return bool(np.isfinite(self.values).all() and np.isfinite(self.gradient).all())

    def is_repeatable(self) -> bool:
        """Whether a second run at the point gives the same values."""
        if not self.forward.calls_python:
            return True
        again = self._change(np.zeros_like(self.x))
        return not isinstance(again, Obstacle) and not again.any()

    def balance(self) -> None:
        """Weigh each output by the inverse of its size, so that no large one hides a small one."""
        count, step = len(self.values), 1e-6
        slope, roughness = np.zeros(count), np.zeros(count)
        # These steps also show whether users' Python keeps to float32.
        for _ in range(2 if count > 1 else 1 if self.forward.calls_python else 0):
            direction = step * self.directions.scale * self.directions.signs(len(self.x))
            ahead, behind = self._change(direction), self._change(-direction)
            if not isinstance(ahead, Obstacle) and not isinstance(behind, Obstacle):
                slope = np.maximum(slope, np.abs(ahead - behind) / (2 * step))
                roughness = np.maximum(roughness, np.abs(ahead + behind) / step)
        sizes = self.layout.sizes(self.values) + self.layout.sizes(slope)
        # An output that is only rounding error, such as a gradient of zero, must not be magnified.
        is_sound = (sizes > 1e-250) & (roughness < 0.1 * sizes)
        sizes = np.where(is_sound, sizes, np.maximum(sizes, sizes[is_sound].max(initial=1e-250)))
        weights = self.directions.signs(count) / np.maximum(sizes, 1e-100 * sizes.max())
        plain = joined(self.plain_weights[seed] for seed in self.seeds)
        weights = weights if count > 1 and is_sound.any() else plain
        self._weigh(weights / np.abs(weights).min())
        if self.has_users_rules and not self._is_in_proportion(0.5):
            # A rule that clips its cotangent is judged at one like the user's. One that ignores
            # its cotangent would pass at 1.
            leaks = self.gradient_for(self.weights | self.seeded(0 * plain)).any()
            self._weigh(plain / plain.max() / (2 if leaks else 1))

    def _weigh(self, weights: Array) -> None:
        self.output_weights = weights
        self.weights |= self.seeded(weights)
        self.gradient = self.gradient_for(self.weights)

    def _is_in_proportion(self, factor: float) -> bool:
        """Whether the gradient follows the weights when they are scaled, as a true one does."""
        scaled = self.gradient_for(self.weights | self.seeded(factor * self.output_weights))
        return np.allclose(scaled / factor, self.gradient, rtol=1e-6, atol=1e-30, equal_nan=True)

    @contextmanager
    def turned(self) -> Iterator[bool]:
        """Go on with smaller weights of the other sign. Yield whether that tells anything new.

        A rule with the `abs` or the square of its cotangent is right where that happens to be 1.
        One that clips it, and did not at the first weights, does not at these.
        """
        weights = self.output_weights
        if not self.has_users_rules or self._is_in_proportion(_TURN):
            yield False
            return
        self._weigh(_TURN * weights)
        yield True
        self._weigh(weights)

    def _change(self, shift: Array, *, freely: bool = False) -> Array | Obstacle:
        values = self.forward.shifted(self.inputs.split(shift), freely=freely)
        if isinstance(values, Obstacle):
            return values
        if list(map(np.shape, values)) != self.layout.shapes:
            return Obstacle("The shape of the result changes within the step.", Counter())
        change: Array = joined(values) - self.values
        if not np.isfinite(change).all():
            return Obstacle("The result is not finite within the step.", Counter())
        return change

    def along(
        self, direction: Array, evaluator: Evaluator, measure: Callable[[Array], Any]
    ) -> tuple[list[Any], Counter[Origin]] | Obstacle:
        """What `measure` gives at each node, and the tolerated kinks that its runs crossed."""
        found, crossed = [], Counter[Origin]()
        for node in NODES:
            found.append(measure(node * direction))
            flips = evaluator.recorder.flips
            if isinstance(found[-1], Obstacle):
                return found[-1]
            if new := Counter({op: n for op, n in flips.items() if op not in self.tolerated}):
                return Obstacle.of_flips(new)
            crossed |= flips
        return found, crossed

    def probe(self, direction: Array) -> Probe | Obstacle:
        if isinstance(found := self.along(direction, self.forward, self.rise), Obstacle):
            return found
        parts = self.gradient * direction
        estimate, floor = extrapolated(found[0]), self.floor(direction)
        return Probe(estimate, floor, float(parts.sum()), length(parts), found[1])

    def floor(self, direction: Array) -> float:
        """The error of a slope that rounding the inputs and outputs alone would cause."""
        of_inputs = np.where(direction != 0, self.gradient * self.x, 0)
        rounded = length(self.output_weights * self.values) + length(of_inputs)
        rounding = self.point.foreign.rounding
        noise = rounded * (EPSILON if rounding == EPSILON else rounding / 4)
        return NOISE_GAIN * (noise + self.stair_noise / 2)

    def rise(self, shift: Array, *, freely: bool = False) -> float | Obstacle:
        """How far the weighted sum moves."""
        change = self._change(shift, freely=freely)
        return change if isinstance(change, Obstacle) else float(self.output_weights @ change)

    def column(self, direction: Array) -> Estimate | None:
        """The slope of each output along a step."""
        found = self.along(direction, self.forward, self._change)
        return None if isinstance(found, Obstacle) else extrapolated(found[0])
