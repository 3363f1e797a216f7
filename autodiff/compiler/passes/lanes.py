"""One iteration of a `Map`, rewritten for a block of iterations, which then fill vector lanes.

Batching rules are written in ops. So the instructions, whose shapes are known by now, are lifted
back into a graph, batched there, and lowered again.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.compiler.lowering import inlined
from autodiff.compiler.passes.accumulating import thin_terms
from autodiff.compiler.passes.scalars import with_scalar_loops
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Value,
    Values,
    free_values,
    is_harmless,
    use_counts,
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
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.subscripts import STRIDED_SLICE, Given
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.conversion import as_tensor, from_array
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import reshape, transpose
from autodiff.ops.linalg.products import MATMUL, matmul
from autodiff.ops.lists.lists import HISTORY_READ, LIST_APPEND
from autodiff.ops.math.reductions import reduce_any, reduce_sum
from autodiff.transforms.batching import batched

_MOST_LANES = 128
_FEWEST_LANES = 8
_MOST_ELEMENTS_IN_A_BLOCK = 4096
"""A few tensors of this size stay in the first cache."""


@dataclass(frozen=True)
class Step:
    """The body of a `Map`, for as many iterations as it has lanes, from `index` on."""

    body: Block
    """Its results are the rows, or a block of each, and then the next value of each sum."""
    index: Value
    count: Value
    sums: Values
    lanes: int = 1

    @property
    def rows(self) -> Values:
        return self.body.results[: len(self.body.results) - len(self.sums)]


def in_lanes(step: Step) -> Step | None:
    """None if it is better left as it is, or if some op has no batching rule."""
    body, products = _without_products(step)
    if (lanes := _lanes_for(body, step)) < _FEWEST_LANES:
        return None
    body, own = with_scalar_loops(body), [step.index, step.count, *step.sums]
    made = {y for node in body.nodes for y in node.outputs}
    used = [*free_values(body.nodes), *(y for y in body.results if y not in made)]
    shared = [x for x in dict.fromkeys(used) if x.constant is None and x not in own]

    def one(index: Tensor, stop: Tensor, *tensors: Tensor) -> list[Tensor]:
        zeros = [sources.zeros(x.spec.static_shape, x.spec.dtype) for x in step.sums]
        given = zip([*own, *shared], [index, stop, *zeros, *tensors], strict=True)
        return _Lifting(dict(given), step.index).block(body)

    def block(start: Tensor, stop: Tensor, *tensors: Tensor) -> list[Tensor]:
        sums, others = tensors[: len(step.sums)], tensors[len(step.sums) :]
        function = traced(one, [x.spec for x in (start, stop, *others)])
        numbers = start + sources.range(lanes, dtype=dtypes.int64)
        # Lanes past the end repeat the last iteration.
        given = [minimum(numbers, stop - 1), stop, *others]
        twins, varying = dict(zip(function.parameters, given, strict=True)), function.parameters[:1]
        results = batched(function, twins, varying, as_tensor(lanes), as_lanes=True)
        terms = (_only_where(numbers < stop, x) for x in results[len(step.rows) :])
        totals = (_added(x, terms, found) for x, found in zip(sums, products, strict=True))
        return [*results[: len(step.rows)], *totals]

    try:
        function = traced(block, [x.spec.without_entries() for x in own] + [x.spec for x in shared])
    except Unbatchable:
        return None
    origin = step.body.nodes[0].origin
    return replace(step, body=inlined(function, [*own, *shared], origin), lanes=lanes)


def _without_products(step: Step) -> tuple[Block, list[list[Instruction]]]:
    """The body, with their factors in place of each sum of thin products, and those products.

    All lanes' outer products add up to one matrix product, so no lane need hold its own.
    """
    body, uses = step.body, use_counts(step.body)
    makers = {y: node for node in body.nodes if isinstance(node, Instruction) for y in node.outputs}
    results, products = list(step.rows), []
    for total, following in zip(step.sums, body.results[len(results) :], strict=True):
        products.append(thin_terms(total, following, makers, uses) if uses[total] == 1 else [])
        results += [x for node in products[-1] for x in node.inputs] or [following]
    needed, nodes = set(results), list[Node]()
    for node in reversed(body.nodes):
        if not (is_harmless(node) and needed.isdisjoint(node.outputs)):
            nodes.append(node)
            needed.update(free_values([node]))
    return Block(tuple(reversed(nodes)), tuple(results)), products


def _lanes_for(body: Block, step: Step) -> int:
    varying = _varying(body.nodes, {step.index})
    nodes = list(walk(body.nodes))
    if not all(_may_be_in_lanes(node, varying, step.index) for node in nodes):
        return 1
    own = [*(y for node in nodes for y in node.outputs if y in varying), *body.results]
    # A block reads a shared matrix once for all its lanes, and so gains by being as large.
    products = (n for n in nodes if isinstance(n, Instruction) and n.primitive is MATMUL)
    matrices = [x.usual_size for node in products for x in node.inputs if x not in varying]
    fitting = max([_MOST_ELEMENTS_IN_A_BLOCK, *matrices]) // max([1, *(x.usual_size for x in own)])
    lanes = min(_MOST_LANES, 1 << max(0, fitting.bit_length() - 1))
    (count,) = step.count.spec.integers or (None,)
    if count is None or count <= lanes:
        return lanes if count is None else count
    even = math.ceil(count / math.ceil(count / lanes))  # Few lanes are then left over.
    return min(lanes, math.ceil(even / _FEWEST_LANES) * _FEWEST_LANES)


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


def _takes_row(node: Instruction, index: Value) -> bool:
    is_at_index = node.primitive is STRIDED_SLICE and node.inputs[1:] == (index,)
    return is_at_index and node.attributes["key"] == (Given(0),)


def _may_fail(node: Instruction) -> bool:
    return node.primitive.may_fail([value.spec for value in node.inputs])


def _may_fail_for_some(node: Instruction, varying: set[Value], index: Value) -> bool:
    if varying.isdisjoint(node.inputs) or not _may_fail(node):
        return False
    if node.primitive in (HISTORY_READ, LIST_APPEND):
        return False
    if node.primitive is STRIDED_SLICE and node.inputs[1:] == (index,):
        return False  # Only the library has the index, and takes rows that there are.
    places = [value for value in node.inputs if not value.spec.dtype.is_inexact]
    return not places or not varying.isdisjoint(places)


def _is_safe_anywhere(node: Node) -> bool:
    has_list = any(value.spec.depth for value in (*node.inputs, *node.outputs))
    is_risky = isinstance(node, Loop) or (isinstance(node, Instruction) and _may_fail(node))
    return not (has_list or is_risky)


def _only_where(is_real: Tensor, block: Tensor) -> Tensor:
    return where_v2(align_leading(is_real, block), block, sources.zeros((), block.dtype))


def _added(total: Tensor, terms: Iterator[Tensor], products: Sequence[Instruction]) -> Tensor:
    """The sum after a block. It takes a term from `terms`, or else two factors for each product."""
    if total.dtype.is_bool:
        return total | reduce_any(next(terms), 0)
    if not products:
        return total + reduce_sum(next(terms), 0)
    for node in products:
        left = _as_rows(next(terms), not node.attributes["transpose_a"])
        right = _as_rows(next(terms), node.attributes["transpose_b"])
        total += cast(reshape(matmul(left, right, transpose_a=True), total.spec.shape), total.dtype)
    return total


def _as_rows(block: Tensor, is_flipped: bool) -> Tensor:
    block = transpose(block, [0, 2, 1]) if is_flipped else block
    return reshape(block, [-1, block.spec.static_shape[-1]])


class _Lifting:
    """Builds instructions as ops, in the open function."""

    def __init__(self, tensors: dict[Value, Tensor], index: Value) -> None:
        self._tensors, self._index = tensors, index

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
            if _takes_row(node, self._index):
                return gather(inputs[0], inputs[1]).op  # A subscript would wrap the index round.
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
