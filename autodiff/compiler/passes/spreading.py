"""Spreads the iterations of a `Map` over vector lanes and threads.

    for chunk in range(chunks):                  # on threads
        totals = zeros
        for first in the chunk, a block at a time:
            rows[first // lanes], terms = the body, for a block of iterations
            totals += terms
        partial[chunk] = totals

The cuts depend on shapes alone, and the partial sums are added in their order, so the number of
threads changes no bit. A `Map` that this cannot take runs as the plain loop that it also is.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.origins import Origin
from autodiff.base.specs import Spec
from autodiff.compiler.lanes import in_lanes, lanes_for
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Order,
    Program,
    Value,
    Values,
    constant,
    instruction,
    rewrite,
    use_counts,
    walk,
    with_blocks,
)
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.loops.statements import MOST_CHUNKS
from autodiff.ops.arrays.subscripts import (
    SLICE_UPDATE,
    STRIDED_SLICE,
    STRIDED_SLICE_ADD,
    Cut,
    Given,
)
from autodiff.ops.base.elementwise import ADD, MAXIMUM, MINIMUM, MUL
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.base.joining import CONCAT
from autodiff.ops.base.logic import LESS, OR
from autodiff.ops.base.shaping import RESHAPE
from autodiff.ops.base.sources import FILL, RANGE
from autodiff.ops.lists.cotangent_lists import LIST_ADD_AT
from autodiff.ops.lists.lists import LIST_APPEND, LIST_STACK, LIST_WRITE
from autodiff.ops.math.division import FLOOR_DIV
from autodiff.ops.math.reductions import ANY, SUM

_LEAST_WORK_IN_A_CHUNK = 150_000
"""In additions of single numbers. With less, waking a thread costs more than it saves."""
_ASSUMED_TRIPS = 50
_MOST_SUMMED_ELEMENTS = 1 << 16
"""Each chunk has sums of its own."""
_MOST_SUMMED_IN_A_LOOP = 256
"""There, adding to a part of a large sum must cost only that part."""
_AT_INDEX = (Given(0),)


@dataclass
class _Element:
    """A `Map`'s body, without the writes that put each iteration's rows in their places."""

    body: Block
    """Its results are the rows, and then the next value of each sum."""
    count: Value
    writes: dict[int, Instruction]
    """For some positions in the state, the write that takes a row there."""
    sums: list[int]


def has_maps(program: Program) -> bool:
    nodes = walk(program.block.nodes)
    return any(isinstance(node, Loop) and node.order is Order.INDEPENDENT for node in nodes)


def spread_maps(program: Program) -> Program:
    stacks: dict[Value, Value] = {}
    renames: dict[Value, Value] = {}

    def unstacked(node: Node) -> Iterable[Node]:
        if (
            isinstance(node, Instruction)
            and node.primitive is LIST_STACK
            and node.inputs[0] in stacks
        ):
            renames[node.outputs[0]] = stacks[node.inputs[0]]
            return ()
        return (node,)

    def block(old: Block, in_loop: bool) -> Block:
        return old._replace(nodes=tuple(n for node in old.nodes for n in spread(node, in_loop)))

    def spread(node: Node, in_loop: bool) -> Sequence[Node]:
        is_map = isinstance(node, Loop) and node.order is Order.INDEPENDENT
        if is_map and (nodes := _spread(node, in_loop, stacks, with_lanes=True)):
            return nodes
        inside = in_loop or isinstance(node, Loop)
        node = with_blocks(node, tuple(block(inner, inside) for inner in node.blocks))
        return (is_map and _spread(node, in_loop, stacks, with_lanes=False)) or [node]

    return program.with_block(rewrite(block(program.block, False), unstacked, renames))


def _spread(loop: Node, in_loop: bool, stacks: dict[Value, Value], with_lanes: bool) -> list[Node]:
    """The nodes in place of a `Map`, or none. `stacks` gets its histories as tensors."""
    assert isinstance(loop, Loop)
    if (element := _taken_apart(loop)) is None:
        return []
    summed = sum(loop.state[k].spec.least_size for k in element.sums)
    if summed > (_MOST_SUMMED_IN_A_LOOP if in_loop else _MOST_SUMMED_ELEMENTS):
        return []
    (known,) = element.count.spec.integers or (None,)
    fewest = -(-_LEAST_WORK_IN_A_CHUNK // _work(element.body.nodes))
    lanes = lanes_for(element.body, loop.iteration, known) if with_lanes else 1
    if lanes == 1 and (with_lanes or (known is not None and known <= fewest)):
        return []
    return _Spreading(loop, element, lanes).nodes(fewest, stacks)


def _work(nodes: Iterable[Node]) -> int:
    def own(node: Node) -> int:
        if isinstance(node, Instruction):
            return node.primitive.weight * max([1, *(y.usual_size for y in node.outputs)])
        trips = _ASSUMED_TRIPS if isinstance(node, Loop) else 1
        return trips * sum(_work(block.nodes) for block in node.blocks)

    return 1 + sum(map(own, nodes))


def _taken_apart(loop: Loop) -> _Element | None:
    match loop.test.nodes:
        case [Instruction(inputs=(index, count), primitive=test)] if test is LESS:
            pass
        case _:
            return None
    instructions = [node for node in walk(loop.body.nodes) if isinstance(node, Instruction)]
    if any(node.primitive.effect not in (Effect.NONE, Effect.CHECK) for node in instructions):
        return None
    uses, makers = use_counts(loop.body), {y: n for n in loop.body.nodes for y in n.outputs}
    writes, sums = {}, []
    for k, (value, following) in enumerate(zip(loop.state, loop.body.results, strict=True)):
        if (write := _row_write(makers.get(following), value, index, uses)) is not None:
            writes[k] = write
        elif value is not index:
            sums.append(k)
    if not all(loop.state[k].spec.is_static and not loop.state[k].spec.depth for k in sums):
        return None
    stepped = loop.body.results[loop.state.index(index)]
    left_out = [*writes.values(), *([makers[stepped]] if uses[stepped] == 1 else [])]
    nodes = tuple(node for node in loop.body.nodes if node not in left_out)
    results = (*(w.inputs[1] for w in writes.values()), *(loop.body.results[k] for k in sums))
    return _Element(Block(nodes, results), count, writes, sums) if nodes else None


def _row_write(
    node: Node | None, state: Value, index: Value, uses: Counter[Value]
) -> Instruction | None:
    """The node, if it is all that touches the state, and puts a row at the iteration's index."""
    if not isinstance(node, Instruction) or node.inputs[:1] != (state,):
        return None
    is_at_index = node.inputs[2:] == (index,) and (
        node.primitive is LIST_ADD_AT
        or (node.primitive is STRIDED_SLICE_ADD and node.attributes["key"] == _AT_INDEX)
    )
    if not (is_at_index or node.primitive is LIST_APPEND):
        return None
    row = node.inputs[1].spec
    is_alone = uses[state] == uses[node.outputs[0]] == 1
    return node if is_alone and row.is_static and not (row.depth or row.blank) else None


class _Writer:
    """Collects instructions. A Python number or list is a constant of int64."""

    def __init__(self, origin: Origin) -> None:
        self.nodes: list[Node] = []
        self._origin = origin

    def __call__(self, primitive: Primitive, *inputs: Any, **attributes: Any) -> Value:
        given = [x if isinstance(x, Value) else constant(np.array(x, np.int64)) for x in inputs]
        self.nodes.append(instruction(primitive, given, self._origin, **attributes))
        return self.nodes[-1].outputs[0]

    def parts(self, whole: Value | int, part: Value | int) -> Value:
        return self(FLOOR_DIV, self(ADD, self(ADD, whole, part), -1), part)

    def sizes(self, first: Value | int, rest: Sequence[int]) -> Value:
        return self(CONCAT, self(RESHAPE, first, [1]), list(rest), 0, N=2)

    def zeros(self, sizes: Value | Sequence[int], like: Spec) -> Value:
        return self(FILL, sizes, constant(np.zeros((), like.dtype.numpy)))

    def loop(
        self,
        state: Sequence[Value],
        stop: Value,
        step: Callable[[_Writer, Values], Sequence[Value]],
        order: Order = Order.IN_TURN,
    ) -> Values:
        """While the first of the state is below `stop`."""
        current, final = (tuple(Value(x.spec.without_entries()) for x in state) for _ in range(2))
        test, body = _Writer(self._origin), _Writer(self._origin)
        goes_on, following = test(LESS, current[0], stop), step(body, current)
        blocks = Block(tuple(test.nodes), (goes_on,)), Block(tuple(body.nodes), tuple(following))
        self.nodes.append(
            Loop(tuple(state), final, self._origin, blocks, current, current[0], order)
        )
        return final


class _Spreading:
    def __init__(self, loop: Loop, element: _Element, lanes: int) -> None:
        self._loop, self._element, self._lanes = loop, element, lanes
        self._rows = [write.inputs[1].spec for write in element.writes.values()]
        self._sums = [loop.state[k].spec for k in element.sums]
        self._is_batched = True

    def nodes(self, fewest: int, stacks: dict[Value, Value]) -> list[Node]:
        """`fewest` is how many iterations are worth a chunk."""
        write, lanes = _Writer(self._loop.origin), self._lanes
        count = write(MAXIMUM, self._element.count, 0)
        blocks = write.parts(count, lanes)
        length = write(MAXIMUM, write.parts(blocks, MOST_CHUNKS), -(-fewest // lanes))
        length = write(MUL, length, lanes)
        rows = [write.zeros(write.sizes(blocks, (lanes, *x.static_shape)), x) for x in self._rows]
        partial = [write.zeros((MOST_CHUNKS, *x.static_shape), x) for x in self._sums]

        def chunk(write: _Writer, state: Values) -> list[Value]:
            first = write(MUL, state[0], length)
            zeros = [write.zeros(x.static_shape, x) for x in self._sums]
            stop = write(MINIMUM, write(ADD, first, length), count)
            _, *found = write.loop([first, *state[1 : 1 + len(rows)], *zeros], stop, self._block)
            pairs = zip(state[1 + len(rows) :], found[len(rows) :], strict=True)
            kept = [write(SLICE_UPDATE, *pair, state[0], key=_AT_INDEX) for pair in pairs]
            return [write(ADD, state[0], 1), *found[: len(rows)], *kept]

        start = [constant(np.array(0, np.int64)), *rows, *partial]
        _, *found = write.loop(start, write.parts(count, length), chunk, Order.AT_ONCE)
        finals = self._finished(write, count, found, stacks)
        return write.nodes + finals if self._is_batched else []

    def _block(self, write: _Writer, state: Values) -> list[Value]:
        first, rows, sums = state[0], state[1 : 1 + len(self._rows)], state[1 + len(self._rows) :]
        results = (
            self._one(write, first, sums) if self._lanes == 1 else self._many(write, first, sums)
        )
        place = write(FLOOR_DIV, first, self._lanes)
        written = [
            write(
                SLICE_UPDATE,
                x,
                write(RESHAPE, y, (self._lanes, *spec.static_shape)),
                place,
                key=_AT_INDEX,
            )
            for x, y, spec in zip(rows, results, self._rows, strict=False)
        ]
        return [write(ADD, first, self._lanes), *written, *results[len(rows) :]]

    def _with_sums(self, sums: Sequence[Value], renames: dict[Value, Value]) -> Block:
        own = (self._loop.state[k] for k in self._element.sums)
        return rewrite(
            self._element.body, lambda n: (n,), renames | dict(zip(own, sums, strict=True))
        )

    def _one(self, write: _Writer, index: Value, sums: Values) -> Sequence[Value]:
        body = self._with_sums(sums, {self._loop.iteration: index})
        write.nodes += body.nodes
        return body.results

    def _many(self, write: _Writer, first: Value, sums: Values) -> Sequence[Value]:
        zeros = [constant(np.zeros(x.static_shape, x.dtype.numpy)) for x in self._sums]
        index, count = self._loop.iteration, self._element.count
        body = in_lanes(self._with_sums(zeros, {}), index, first, count, self._lanes, len(sums))
        if body is None:
            self._is_batched = False
            return [*(write.zeros((self._lanes, *x.static_shape), x) for x in self._rows), *sums]
        write.nodes += body.nodes
        terms = zip(sums, body.results[len(self._rows) :], strict=True)
        return [*body.results[: len(self._rows)], *(_added(write, *pair) for pair in terms)]

    def _finished(
        self, write: _Writer, count: Value, found: Sequence[Value], stacks: dict[Value, Value]
    ) -> list[Node]:
        """The nodes that set the outputs of the `Map`."""
        loop, element = self._loop, self._element
        finals = {loop.state.index(loop.iteration): count}
        for (k, old), blocks in zip(element.writes.items(), found, strict=False):
            sizes = old.inputs[1].spec.static_shape
            padded = write(MUL, write.parts(count, self._lanes), self._lanes)
            rows = write(RESHAPE, blocks, write.sizes(padded, sizes))
            rows = write(STRIDED_SLICE, rows, count, key=(Cut(None, Given(0)),))
            finals[k] = _with_rows(write, old, loop.inputs[k], rows, count)
            if old.primitive is LIST_APPEND and self._is_batched:
                stacks[loop.outputs[k]] = rows
        for k, partial in zip(element.sums, found[len(self._rows) :], strict=True):
            total = write(ANY if partial.spec.dtype.is_bool else SUM, partial, 0, keep_dims=False)
            finals[k] = _added(write, loop.inputs[k], total)
        return [
            replace(instruction(IDENTITY, [value], loop.origin), outputs=(loop.outputs[k],))
            for k, value in finals.items()
        ]


def _added(write: _Writer, total: Value, term: Value) -> Value:
    return write(OR if total.spec.dtype is dtypes.bool else ADD, total, term)


def _with_rows(write: _Writer, old: Instruction, first: Value, rows: Value, count: Value) -> Value:
    if old.primitive is STRIDED_SLICE_ADD:
        return write(ADD, first, rows)
    places = write(RANGE, 0, count, 1)
    if old.primitive is LIST_ADD_AT:
        return write(LIST_ADD_AT, first, rows, places)
    return write(LIST_WRITE, first, rows, places, grows=True)
