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
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.origins import Origin
from autodiff.base.specs import Spec
from autodiff.compiler.maps import bound_of, is_map
from autodiff.compiler.passes.lanes import Step, in_lanes
from autodiff.compiler.passes.products import product_depth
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
from autodiff.loops.memory import usual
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
from autodiff.ops.linalg.products import MATMUL
from autodiff.ops.lists.cotangent_lists import LIST_ADD_AT
from autodiff.ops.lists.lists import LIST_APPEND, LIST_STACK, LIST_WRITE
from autodiff.ops.math.division import FLOOR_DIV
from autodiff.ops.math.reductions import ANY, SUM

_LEAST_WORK_IN_A_CHUNK = 150_000
"""In additions of single numbers. With less, waking a thread costs more than it saves."""
_ASSUMED_TRIPS = 50
_MULTIPLICATIONS_FOR_AN_ADDITION = 4
"""In a matrix product, which keeps its operands in registers."""
_WORK_FOR_A_SUMMED_ELEMENT = 32
"""Each chunk clears sums of its own, and they are added up. That is to be a small part of it."""
_MOST_PARTIAL_ELEMENTS = 1 << 21
"""In the sums of all chunks."""
_MOST_SUMMED_IN_A_LOOP = 256
"""There, adding to a part of a large sum must cost only that part, however few iterations run."""
_AT_INDEX = (Given(0),)


class _Parts(NamedTuple):
    """A `Map`, taken apart."""

    step: Step
    """Its body, without the writes that put each iteration's rows in their places."""
    writes: dict[int, Instruction]
    """For some positions in the state, the write that takes a row there."""
    sums: list[int]


def has_maps(program: Program) -> bool:
    return any(map(is_map, walk(program.block.nodes)))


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
        if is_map(node) and (nodes := _spread(node, in_loop, stacks, with_lanes=True)):
            return nodes
        inside = in_loop or isinstance(node, Loop)
        node = with_blocks(node, tuple(block(inner, inside) for inner in node.blocks))
        return (is_map(node) and _spread(node, in_loop, stacks, with_lanes=False)) or [node]

    return program.with_block(rewrite(block(program.block, False), unstacked, renames))


def _spread(loop: Node, in_loop: bool, stacks: dict[Value, Value], with_lanes: bool) -> list[Node]:
    """The nodes in place of a `Map`, or none. `stacks` gets its histories as tensors."""
    assert isinstance(loop, Loop)
    if (parts := _taken_apart(loop)) is None:
        return []
    step = in_lanes(parts.step) if with_lanes else parts.step
    if step is None:
        return []
    summed = sum(x.spec.least_size for x in step.sums)
    least_work = max(_LEAST_WORK_IN_A_CHUNK, _WORK_FOR_A_SUMMED_ELEMENT * summed)
    fewest = -(-least_work // _work(parts.step.body.nodes))
    most = max(1, min(MOST_CHUNKS, _MOST_PARTIAL_ELEMENTS // max(summed, 1)))
    (known,) = step.count.spec.integers or (None,)
    chunks = most if known is None else min(most, max(1, known // max(fewest, step.lanes)))
    is_too_costly = known is None and in_loop and summed > _MOST_SUMMED_IN_A_LOOP
    if step.lanes == 1 and (chunks == 1 or is_too_costly):
        return []
    return _Spreading(loop, parts._replace(step=step)).nodes(chunks, fewest, stacks)


def _work(nodes: Iterable[Node]) -> int:
    def own(node: Node) -> int:
        if isinstance(node, Instruction):
            walked = node.inputs[1:] if node.primitive.updates else node.outputs
            walked += node.inputs[:1] if node.primitive.reduces else ()
            size = max([1, *(x.usual_size for x in walked)])
            if node.primitive is MATMUL and node.inputs[0].sized.is_static:
                return size * (1 + usual(product_depth(node)) // _MULTIPLICATIONS_FOR_AN_ADDITION)
            return node.primitive.weight * size
        trips = _ASSUMED_TRIPS if isinstance(node, Loop) else 1
        return trips * sum(_work(block.nodes) for block in node.blocks)

    return 1 + sum(map(own, nodes))


def _taken_apart(loop: Loop) -> _Parts | None:
    index, count = loop.iteration, bound_of(loop)
    if count is None:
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
    step = Step(Block(nodes, results), index, count, tuple(loop.state[k] for k in sums))
    return _Parts(step, writes, sums) if nodes else None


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
        given = [x if isinstance(x, Value) else self.number(x) for x in inputs]
        self.nodes.append(instruction(primitive, given, self._origin, **attributes))
        return self.nodes[-1].outputs[0]

    def number(self, value: Any) -> Value:
        return constant(np.array(value, np.int64))

    def parts(self, whole: Value | int, part: Value | int) -> Value:
        return self(FLOOR_DIV, self(ADD, self(ADD, whole, part), -1), part)

    def sizes(self, first: Value | int, rest: Sequence[Any]) -> Value:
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
    def __init__(self, loop: Loop, parts: _Parts) -> None:
        self._loop, self._parts, self._step = loop, parts, parts.step
        self._write = _Writer(loop.origin)
        self._count = self._write(MAXIMUM, parts.step.count, 0)
        self._blocks = self._write.parts(self._count, parts.step.lanes)

    def nodes(self, chunks: int, fewest: int, stacks: dict[Value, Value]) -> list[Node]:
        """There are at most so many chunks, and `fewest` iterations are worth one."""
        write, loop, parts = self._write, self._loop, self._parts
        specs = [row.spec for row in self._step.rows]
        rows = [write.zeros(write.sizes(self._blocks, x.static_shape), x) for x in specs]
        sums = [loop.inputs[k] for k in parts.sums]
        (known,) = self._step.count.spec.integers or (0,)
        if 0 < known <= self._step.lanes:
            # With no loop of its own, what it shares with its other runs leaves the loop around it.
            _, *found = self._block(write, (write.number(0), *rows, *sums))
        elif chunks == 1:
            _, *found = write.loop([write.number(0), *rows, *sums], self._count, self._block)
        else:
            found = self._in_chunks(rows, sums, chunks, fewest)
        finals = {loop.state.index(loop.iteration): self._count}
        finals.update(zip(parts.sums, found[len(rows) :], strict=True))
        for (k, old), blocks in zip(parts.writes.items(), found, strict=False):
            stacked = self._stacked(blocks)
            finals[k] = _with_rows(write, old, loop.inputs[k], stacked, self._count)
            if old.primitive is LIST_APPEND:
                stacks[loop.outputs[k]] = stacked
        return write.nodes + [
            replace(instruction(IDENTITY, [value], loop.origin), outputs=(loop.outputs[k],))
            for k, value in finals.items()
        ]

    def _in_chunks(
        self, rows: list[Value], sums: list[Value], chunks: int, fewest: int
    ) -> list[Value]:
        write, lanes, specs = self._write, self._step.lanes, [x.spec for x in self._step.sums]
        length = write(MAXIMUM, write.parts(self._blocks, chunks), -(-fewest // lanes))
        length = write(MUL, length, lanes)

        def chunk(write: _Writer, state: Values) -> list[Value]:
            first = write(MUL, state[0], length)
            zeros = [write.zeros(x.static_shape, x) for x in specs]
            stop = write(MINIMUM, write(ADD, first, length), self._count)
            _, *found = write.loop([first, *state[1 : 1 + len(rows)], *zeros], stop, self._block)
            pairs = zip(state[1 + len(rows) :], found[len(rows) :], strict=True)
            kept = [write(SLICE_UPDATE, *pair, state[0], key=_AT_INDEX) for pair in pairs]
            return [write(ADD, state[0], 1), *found[: len(rows)], *kept]

        count = write.parts(self._count, length)
        partial = [write.zeros(write.sizes(count, x.static_shape), x) for x in specs]
        _, *found = write.loop([write.number(0), *rows, *partial], count, chunk, Order.AT_ONCE)
        pairs = zip(sums, found[len(rows) :], strict=True)
        return [*found[: len(rows)], *(_added(write, *pair) for pair in pairs)]

    def _block(self, write: _Writer, state: Values) -> list[Value]:
        step = self._step
        first, rows, sums = state[0], state[1 : 1 + len(step.rows)], state[1 + len(step.rows) :]
        renames = dict(zip((step.index, *step.sums), (first, *sums), strict=True))
        body = rewrite(step.body, lambda node: (node,), renames)
        write.nodes += body.nodes
        place = first if step.lanes == 1 else write(FLOOR_DIV, first, step.lanes)
        pairs = zip(rows, body.results, strict=False)
        written = [write(SLICE_UPDATE, *pair, place, key=_AT_INDEX) for pair in pairs]
        return [write(ADD, first, step.lanes), *written, *body.results[len(rows) :]]

    def _stacked(self, blocks: Value) -> Value:
        write, lanes = self._write, self._step.lanes
        if lanes == 1:
            return blocks
        sizes = write.sizes(write(MUL, self._blocks, lanes), (blocks.spec.shape or ())[2:])
        rows = write(RESHAPE, blocks, sizes)
        return write(STRIDED_SLICE, rows, self._count, key=(Cut(None, Given(0)),))


def _added(write: _Writer, total: Value, partial: Value) -> Value:
    add, reduce = (OR, ANY) if total.spec.dtype.is_bool else (ADD, SUM)
    return write(add, total, write(reduce, partial, 0, keep_dims=False))


def _with_rows(write: _Writer, old: Instruction, first: Value, rows: Value, count: Value) -> Value:
    if old.primitive is STRIDED_SLICE_ADD:
        return write(ADD, first, rows)
    places = write(RANGE, 0, count, 1)
    if old.primitive is LIST_ADD_AT:
        return write(LIST_ADD_AT, first, rows, places)
    return write(LIST_WRITE, first, rows, places, grows=True)
