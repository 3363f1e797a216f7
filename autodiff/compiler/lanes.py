"""One iteration of a `Map`, rewritten for a block of iterations, which then fill vector lanes.

Batching rules are written in ops. So the instructions, whose shapes are known by now, are lifted
back into a graph, batched there, and lowered again.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.base.specs import Spec
from autodiff.compiler.lowering import inlined
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Value,
    Values,
    free_values,
    walk,
)
from autodiff.controlflow.cond import COND
from autodiff.controlflow.while_loop import WHILE
from autodiff.graph.batches import Unbatchable
from autodiff.graph.building import building_in
from autodiff.graph.composites import traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.functions import give
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.subscripts import STRIDED_SLICE
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.conversion import as_tensor, from_array
from autodiff.ops.base.elementwise import minimum
from autodiff.ops.base.logic import where_v2
from autodiff.ops.lists.lists import HISTORY_READ, LIST_APPEND
from autodiff.ops.math.reductions import reduce_any, reduce_sum
from autodiff.transforms.batching import batched

_MOST_LANES = 128
_FEWEST_LANES = 8
_MOST_ELEMENTS_IN_A_BLOCK = 4096
"""A few tensors of this size stay in the first cache."""


def lanes_for(body: Block, index: Value, count: int | None) -> int:
    """How many iterations to take at once. With 1, the body is better left as it is."""
    varying = _varying(body.nodes, {index})
    nodes = list(walk(body.nodes))
    if not all(_may_be_in_lanes(node, varying, index) for node in nodes):
        return 1
    largest = max([1, *(value.spec.least_size for value in (*varying, *body.results))])
    fitting = min(_MOST_LANES, 1 << max(0, (_MOST_ELEMENTS_IN_A_BLOCK // largest).bit_length() - 1))
    lanes = min(fitting, fitting if count is None else count)
    return lanes if lanes >= _FEWEST_LANES else 1


def _varying(nodes: Sequence[Node], found: set[Value]) -> set[Value]:
    """The values that may differ among iterations."""
    while True:
        known = len(found)
        for node in walk(nodes):
            if isinstance(node, Instruction):
                sources = [node.inputs] * len(node.outputs)
            elif isinstance(node, Loop):
                ends = zip(node.inputs, node.body.results, strict=True)
                sources = [(*pair, *node.test.results) for pair in ends]
                found.update(
                    x for x, own in zip(node.state, sources, strict=True) if found & {*own}
                )
            else:
                sides = zip(*(block.results for block in node.blocks), strict=True)
                sources = [(*pair, *node.inputs) for pair in sides]
            found.update(y for y, own in zip(node.outputs, sources, strict=True) if found & {*own})
        if len(found) == known:
            return found


def _may_be_in_lanes(node: Node, varying: set[Value], index: Value) -> bool:
    """A failure must name its iteration, and no lane may fail or loop on a way that is not its."""
    if not all(y.spec.is_static or y.spec.blank for y in node.outputs if y in varying):
        return False
    if isinstance(node, Instruction):
        return node.is_pure and not _may_fail_for_some(node, varying, index)
    steering = node.test.results if isinstance(node, Loop) else node.inputs
    inner = (one for block in node.blocks for one in walk(block.nodes))
    return varying.isdisjoint(steering) or all(map(_is_safe_anywhere, inner))


def _may_fail(node: Instruction) -> bool:
    return node.primitive.may_fail([value.spec for value in node.inputs])


def _may_fail_for_some(node: Instruction, varying: set[Value], index: Value) -> bool:
    if varying.isdisjoint(node.inputs) or not _may_fail(node):
        return False
    if node.primitive in (HISTORY_READ, LIST_APPEND):
        return False
    if node.primitive is STRIDED_SLICE and node.inputs[1:] == (index,):
        return False  # Only the library has the index, and takes rows that there are.
    places = [value for value in node.inputs if not value.spec.dtype.is_floating]
    return not places or not varying.isdisjoint(places)


def _is_safe_anywhere(node: Node) -> bool:
    has_list = any(value.spec.depth for value in (*node.inputs, *node.outputs))
    is_risky = isinstance(node, Loop) or (isinstance(node, Instruction) and _may_fail(node))
    return not (has_list or is_risky)


def in_lanes(
    body: Block, index: Value, first: Value, count: Value, lanes: int, sums: int
) -> Block | None:
    """The body for the iterations from `first` on, or None if some op has no batching rule.

    The last `sums` results are added up over those below `count`, and the others are blocks.
    """
    shared = [x for x in free_values(body.nodes) if x is not index and x.constant is None]
    shared += [x for x in body.results if _is_from_outside(x, body, [index, *shared])]
    specs = [x.spec for x in shared]

    def one(*tensors: Tensor) -> list[Tensor]:
        return _Lifting(dict(zip([index, *shared], tensors, strict=True))).block(body)

    def block(start: Tensor, stop: Tensor, *tensors: Tensor) -> list[Tensor]:
        function = traced(one, [index.spec.without_entries(), *specs])
        numbers = start + sources.range(lanes, dtype=dtypes.int64)
        # Lanes past the end repeat the last iteration.
        twins = dict(zip(function.parameters, [minimum(numbers, stop - 1), *tensors], strict=True))
        results = batched(function, twins, function.parameters[:1], as_tensor(lanes), as_lanes=True)
        rows = len(results) - sums
        return [*results[:rows], *(_total(x, numbers < stop) for x in results[rows:])]

    try:
        function = traced(block, [Spec(dtypes.int64, ())] * 2 + specs)
    except Unbatchable:
        return None
    return inlined(function, [first, count, *shared], body.nodes[0].origin)


def _is_from_outside(value: Value, body: Block, known: Sequence[Value]) -> bool:
    is_own = any(value in node.outputs for node in body.nodes)
    return value.constant is None and not is_own and value not in known


def _total(block: Tensor, is_real: Tensor) -> Tensor:
    if block.dtype.is_bool:
        return reduce_any(block & align_leading(is_real, block), 0)
    return reduce_sum(where_v2(align_leading(is_real, block), block, 0), 0)


class _Lifting:
    """Builds instructions as ops, in the open function."""

    def __init__(self, tensors: dict[Value, Tensor]) -> None:
        self._tensors = tensors

    def _lifted(self, values: Iterable[Value]) -> list[Tensor]:
        return [self._tensors[x] if x.constant is None else from_array(x.constant) for x in values]

    def _bind(self, values: Values, tensors: Sequence[Tensor]) -> None:
        self._tensors.update(zip(values, tensors, strict=True))

    def block(self, block: Block) -> list[Tensor]:
        for node in block.nodes:
            op = self._op(node, self._lifted(node.inputs))
            internals(op).origin = node.origin
            self._bind(node.outputs, op.outputs[1:] if isinstance(node, Loop) else op.outputs)
        return self._lifted(block.results)

    def _op(self, node: Node, inputs: list[Tensor]) -> Operation:
        if isinstance(node, Instruction):
            return node.primitive.build(*inputs, **node.attributes)
        graph = get_default_graph()
        if isinstance(node, Loop):
            body = WHILE.open(graph, [x.spec.without_entries() for x in node.state])
            body.iteration = body.parameters[node.state.index(node.iteration)]
            self._bind(node.state, body.parameters)
            with building_in(body):
                (goes_on,) = self.block(node.test)
                give(body, self.block(node.body), goes_on)
            return WHILE.complete([body], inputs)
        branches = [COND.open(graph) for _ in node.blocks]
        for branch, block in zip(branches, node.blocks, strict=True):
            with building_in(branch):
                give(branch, self.block(block))
        return COND.complete(branches, inputs)
