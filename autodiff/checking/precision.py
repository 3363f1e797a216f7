"""The gradient in the graph's own dtype against its float64 twin, and where a NaN came from."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.checking.evaluation import Evaluator, Weights
from autodiff.checking.level import Level
from autodiff.checking.point import Point
from autodiff.checking.rewriting import describe_iterations, is_float_array, tap
from autodiff.checking.switches import Obstacle
from autodiff.compiler.program import Block, Instruction, Loop, Node, Value, Values, walk
from autodiff.graph.tensor import Tensor

_OF_ELEMENT = 1e-2
_OF_LARGEST = {dtypes.float32: 2.4e-4, dtypes.float16: 4e-3}
"""An element may be off by a part of itself, and by a part of the largest one for its x, since
terms of that size may have cancelled in it."""


def not_finite(level: Level, gradient: Array, *, wide: bool) -> str | None:
    """Why the gradient cannot be used, if it holds a NaN or an infinity."""
    if np.isfinite(gradient).all():
        return None
    position = int(np.isfinite(gradient).argmin())
    dtype = dtypes.float64 if wide else level.backward.narrowest
    spelled = "NaN" if np.isnan(gradient[position]) else f"{gradient[position]:g}"
    return (
        f"The gradient is not finite in {dtype.name}: it is {spelled} for "
        f"{level.inputs.describe(position)}.\n"
        + first_cause(level.point, level.results, level.plain_weights, wide=wide)
    )


def own_gradient(level: Level) -> list[Array]:
    """The gradient for each x, in the graph's own dtypes."""
    evaluator = level.backward
    if evaluator.narrowest is not dtypes.float64:
        evaluator = Evaluator(level.point, level.results, level.placeholders, wide=False)
    return level.for_each_x(evaluator.anchor(level.plain_weights))


def inaccuracy(level: Level, own: Array) -> str | None:
    """How the gradient in the graph's own dtype is far from the float64 one, if it is."""
    dtype = level.backward.narrowest
    if dtype is dtypes.float64:
        return None
    epsilon = float(np.finfo(dtype.numpy).eps)
    exact = level.gradient_for(level.plain_weights)
    error = np.abs(own - exact)
    allowed = _OF_ELEMENT * level.inputs.sizes(exact) + _OF_LARGEST[dtype] * _each_x(level, exact)
    is_far = ~(error <= allowed + float(np.finfo(dtype.numpy).tiny))
    if is_far.any():
        is_far &= ~_is_rounded_zero(level, exact, error, epsilon)
    if not is_far.any():
        return None
    position = int(np.where(is_far, error, -1).argmax())
    return (
        f"The rules are right in float64, but the gradient in {dtype.name} is far from that: "
        f"{own[position]:.6g} against {exact[position]:.6g} for {level.inputs.describe(position)}."
        f"\nEither {dtype.name} loses its digits on the way, or it rounds to the other side of a "
        "kink or a branch."
    )


def _each_x(level: Level, vector: Array) -> Array:
    """For each element, the largest size among those of its x."""
    return level.inputs.spread(lambda part: part.max(initial=0), np.abs(vector))


def _is_rounded_zero(level: Level, exact: Array, error: Array, epsilon: float) -> Array:
    """Where the gradient vanishes, at a minimum or by symmetry, rounding is all that is left.

    That is no fault if it is small on the scale of the function, and float64 has nothing better.
    """
    scale = max(1, np.abs(level.values).max(), np.abs(exact * level.x).max())
    is_small = error * np.minimum(level.directions.typical, 1) <= 1e4 * epsilon * scale
    is_void = _each_x(level, exact) <= 1e-6 * _each_x(level, error)
    nudge = epsilon * level.x * level.directions.signs(len(level.x))
    if not isinstance(nudged := level.gradient_at(nudge, freely=False), Obstacle):
        blur = _each_x(level, nudged - exact)
        is_void |= (error <= 30 * blur) & (_each_x(level, exact) <= blur / (3 * epsilon**0.5))
    result: Array = is_small & is_void
    return result


def first_cause(point: Point, fetches: Sequence[Tensor], weights: Weights, *, wide: bool) -> str:
    """A sentence on the first op that made a value that is not finite and reached the fetches."""
    trace = _Trace()
    evaluator = Evaluator(point, fetches, weights, wide=wide, finish=trace.tapped)
    evaluator.anchor(weights)
    reached = trace.behind(evaluator.program.block, len(fetches))
    for node, text in [*trace.makers.items(), *trace.takers.items()]:
        if reached.intersection(node.outputs):
            return text
    return "No op made it: it is in a feed, a constant or a variable."


class _Trace:
    def __init__(self) -> None:
        self.makers: dict[Node, str] = {}
        """The nodes that made such a value, in the order in which they first did."""
        self.takers: dict[Node, str] = {}
        """Likewise, those that passed one on."""
        self._finite: set[Value] = set()

    def tapped(self, node: Node, iterations: Values) -> list[Node]:
        inputs, outputs = ([*filter(is_float_array, x)] for x in (node.inputs, node.outputs))
        if not isinstance(node, Instruction) or not outputs:
            return [node]
        self._finite.update(outputs)
        count, reads_list = len(inputs), any(value.spec.depth for value in node.inputs)

        def look(*arrays: Array) -> None:
            made = arrays[count : count + len(outputs)]
            if (after := _severity(made)) == 0:
                return
            self._finite.difference_update(outputs)
            is_maker = not reads_list and after > _severity(arrays[:count])
            if node not in (found := self.makers if is_maker else self.takers):
                when = describe_iterations(list(map(int, arrays[count + len(outputs) :])))
                how = "was made" if is_maker else "is in a feed, constant or variable, and was used"
                what = "NaN" if after == 2 else "infinity"
                found[node] = f"The first {what} {how}{when} by {node.origin}"

        return [node, tap(look, [*inputs, *outputs, *iterations], node.origin)]

    def behind(self, block: Block, count: int) -> set[Value]:
        """The values that reach the first results, but not through one that stayed finite."""
        import networkx as nx

        flow: nx.DiGraph[Any] = nx.DiGraph([(value, self) for value in block.results[:count]])
        flow.add_edges_from(
            (source, target)
            for node in walk(block.nodes)
            for source, target in _flows(node)
            if source.spec.dtype.is_inexact
        )
        flow.remove_nodes_from(self._finite)
        return set(nx.ancestors(flow, self))


def _severity(arrays: Sequence[Array]) -> int:
    """0 if all are finite, 2 if there is a NaN, and else 1."""
    if all(np.isfinite(array).all() for array in arrays):
        return 0
    return 2 if any(np.isnan(array).any() for array in arrays) else 1


def _flows(node: Node) -> Iterator[tuple[Value, Value]]:
    if isinstance(node, Loop):
        for sources in (node.inputs, node.body.results):
            yield from zip(sources, node.state, strict=True)
        yield from zip(node.state, node.outputs, strict=True)
    elif node.blocks:
        for block in node.blocks:
            yield from zip(block.results, node.outputs, strict=True)
    else:
        yield from ((x, y) for x in node.inputs for y in node.outputs)
