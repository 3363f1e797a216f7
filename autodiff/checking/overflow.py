"""Where a NaN or an infinity in a result came from."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from autodiff.base.specs import Array
from autodiff.checking.evaluation import Evaluator, Weights
from autodiff.checking.point import Point
from autodiff.checking.taps import describe_iterations, instrumented, tap
from autodiff.compiler.program import Instruction, Loop, Node, Program, Value, Values, walk
from autodiff.graph.tensor import Tensor


def first_cause(point: Point, fetches: Sequence[Tensor], weights: Weights, *, wide: bool) -> str:
    """A sentence on the first op that made a value that is not finite and reached the fetches."""
    trace = _Trace()
    Evaluator(point, fetches, weights, wide=wide, finish=trace.instrument).anchor(weights)
    reached = trace.behind(len(fetches))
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

    def instrument(self, program: Program) -> Program:
        self._program = program
        return program.with_block(instrumented(program.block, self._tapped))

    def _tapped(self, node: Node, iterations: Values) -> list[Node]:
        inputs, outputs = _floats(node.inputs), _floats(node.outputs)
        if not isinstance(node, Instruction) or not outputs:
            return [node]
        self._finite.update(outputs)
        look = self._looker(node, len(inputs), outputs)
        return [node, tap(look, [*inputs, *outputs, *iterations], node.origin)]

    def _looker(self, node: Node, count: int, outputs: list[Value]) -> Callable[..., None]:
        reads_list = any(value.spec.depth for value in node.inputs)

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

        return look

    def behind(self, count: int) -> set[Value]:
        """The values that reach the first results, but not through one that stayed finite."""
        import networkx as nx

        block = self._program.block
        flow: nx.DiGraph[Any] = nx.DiGraph([(value, self) for value in block.results[:count]])
        flow.add_edges_from(
            (source, target)
            for node in walk(block.nodes)
            for source, target in _flows(node)
            if source.spec.dtype.is_floating
        )
        flow.remove_nodes_from(self._finite)
        return set(nx.ancestors(flow, self))


def _floats(values: Values) -> list[Value]:
    return [value for value in values if value.spec.dtype.is_floating and not value.spec.depth]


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
