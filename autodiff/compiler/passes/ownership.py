"""Make every update in place safe, by copying where it is not.

A value is *mutable* if it is updated in place, or becomes such a value through a loop or a branch.
This pass establishes two things, and both back ends then update without looking:

- Nothing shares a mutable value's memory. It comes from an op that makes new memory, a view of it
  is copied, and so is the value itself when it is stored.
- When it is *consumed*, that is updated or handed on as another mutable value, it is dead.

It also gives each result of the program memory of its own, for the caller to keep.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from autodiff.base.origins import Line, Origin
from autodiff.compiler.intrinsics import COPY
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    Values,
    reads_elements,
    walk,
)

_RESULTS = Origin("results", "Copy", Line("", 0))


def insert_copies(program: Program) -> Program:
    top, tables = program.block, {variable.name: variable.value for variable in program.journaled}
    # A journaled variable is the run's to change, and is handed back in the same memory.
    consumed = [False] * program.fetch_count + [name in tables for name in program.written]
    consumed += [False] * len(program.maybe_initialized)
    handed_back = list(itertools.compress(top.results, consumed))
    if not any(primitive.updates for primitive in program.primitives):
        return program.with_block(_with_own_results(top, ()))
    ownership = _Ownership(_find_mutable(top, set(tables.values()), handed_back))
    owned = ownership.set_in([top]) | set(tables.values())
    block = _with_own_results(ownership.block(top, consumed, set(), owned, _RESULTS), handed_back)
    return replace(program, block=block, mutable=frozenset(ownership.mutable))


def _with_own_results(block: Block, handed_back: Iterable[Value]) -> Block:
    """Copy each result that may share memory with a parameter, a constant or another result."""
    nodes = list(block.nodes)
    # A view is copied whatever it views, so the value behind it can go out as it is.
    unshared = {value for node in nodes if _makes_memory(node) for value in node.outputs}
    unshared.update(handed_back)
    results = []
    for value in block.results:
        if value not in unshared:
            nodes.append(Instruction((value,), (Value(value.spec),), _RESULTS, (), COPY, {}))
        results.append(value if value in unshared else nodes[-1].outputs[0])
        unshared.discard(value)
    return Block(tuple(nodes), tuple(results))


def _makes_memory(node: Node) -> bool:
    return isinstance(node, Instruction) and (node.primitive.fresh or node.primitive.updates)


def sources_of_merges(top: Block) -> dict[Value, Values]:
    """For each value that a loop or a branch sets, the values that it may come from."""
    becomes: dict[Value, Values] = {}
    for node in walk(top.nodes):
        if isinstance(node, Loop):
            for k, value in enumerate(node.state):
                becomes[value] = node.inputs[k], node.body.results[k]
                becomes[node.outputs[k]] = (value,)
        elif not isinstance(node, Instruction):
            becomes.update(
                zip(node.outputs, zip(*(b.results for b in node.blocks), strict=True), strict=True)
            )
    return becomes


def _find_mutable(top: Block, given: set[Value], handed_back: Sequence[Value]) -> set[Value]:
    becomes, instructions = sources_of_merges(top), [n for n in walk(top.nodes) if _makes_memory(n)]
    updates = [n for n in instructions if isinstance(n, Instruction) and n.primitive.updates]
    pending = [*handed_back, *(node.inputs[0] for node in updates)]
    made = given | {value for node in instructions for value in node.outputs}
    mutable: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in mutable and (value in made or value in becomes):
            mutable.add(value)
            pending.extend(becomes.get(value, ()))
    return mutable


class _Ownership:
    def __init__(self, mutable: set[Value]) -> None:
        self.mutable = mutable

    def copy(self, value: Value, origin: Origin, nodes: list[Node], *, mutable: bool) -> Value:
        copied = Value(value.spec)
        nodes.append(Instruction((value,), (copied,), origin, (), COPY, {}))
        if mutable:
            self.mutable.add(copied)
        return copied

    def hand_on(
        self,
        values: Values,
        consumed: Sequence[bool],
        live: set[Value],
        owned: set[Value],
        origin: Origin,
        copies: list[Node],
    ) -> Values:
        """The values as a loop, a branch or an update takes them: safe to keep or change."""
        taken: set[Value] = set()
        handed = []
        for value, is_consumed in zip(values, consumed, strict=True):
            is_free = value in owned and value not in live and value not in taken
            if is_consumed and is_free:
                taken.add(value)
            elif is_consumed or value in self.mutable:
                value = self.copy(value, origin, copies, mutable=is_consumed)
            handed.append(value)
        live.update(self.mutable.intersection(values))
        return tuple(handed)

    def block(
        self,
        block: Block,
        consumed: Sequence[bool],
        live: set[Value],
        owned: set[Value],
        origin: Origin,
    ) -> Block:
        """Goes backward, keeping in `live` the mutable values that are used later.

        `owned` has those that the block may consume: the ones set in its own iteration.
        """
        last: list[Node] = []
        results = self.hand_on(block.results, consumed, live, owned, origin, last)
        groups = [last]
        for node in reversed(block.nodes):
            live.difference_update(node.outputs)
            groups.append(self.node(node, live, owned))
        return Block(tuple(node for group in reversed(groups) for node in group), results)

    def node(self, node: Node, live: set[Value], owned: set[Value]) -> list[Node]:
        if isinstance(node, Instruction):
            return self.instruction(node, live, owned)
        if isinstance(node, Loop):
            return self.loop(node, live, owned)
        consumed = [value in self.mutable for value in node.outputs]
        after, blocks = set(live), []
        for block in node.blocks:
            inner = set(after)
            blocks.append(
                self.block(block, consumed, inner, owned | self.set_in([block]), node.origin)
            )
            live |= inner
        live.update(self.mutable.intersection(node.inputs))
        return [replace(node, blocks=tuple(blocks))]

    def set_in(self, blocks: Iterable[Block]) -> set[Value]:
        return {v for block in blocks for node in block.nodes for v in node.outputs} & self.mutable

    def instruction(self, node: Instruction, live: set[Value], owned: set[Value]) -> list[Node]:
        shared = self.mutable.intersection(node.inputs if reads_elements(node) else ())
        nodes: list[Node] = []
        if node.primitive.updates:
            consumed = [position == 0 for position in range(len(node.inputs))]
            # A tensor adds its operands in and lets go of them. A list keeps them.
            count = len(consumed) if node.outputs[0].spec.depth else 1
            live.update(shared.intersection(node.inputs[count:]))
            handed = self.hand_on(
                node.inputs[:count], consumed[:count], live, owned, node.origin, nodes
            )
            return [*nodes, replace(node, inputs=(*handed, *node.inputs[count:]))]
        live |= shared
        # An element of a list never changes, so reading one out needs no copy.
        if node.primitive.fresh or all(value.spec.depth for value in shared):
            return [node]
        views = tuple(Value(value.spec) for value in node.outputs)
        pairs = zip(views, node.outputs, strict=True)
        copies = [
            Instruction((view,), (output,), node.origin, (), COPY, {}) for view, output in pairs
        ]
        return [replace(node, outputs=views), *copies]

    def loop(self, node: Loop, live: set[Value], owned: set[Value]) -> list[Node]:
        consumed = [value in self.mutable for value in node.state]
        state = self.mutable.intersection(node.state)
        inside, own = set[Value](), state | self.set_in(node.blocks)
        body = self.block(node.body, consumed, inside, own, node.origin)
        inside |= state  # If the test fails, the state is the loop's outputs.
        test = self.block(node.test, [False], inside, own, node.origin)
        live |= inside - own
        copies: list[Node] = []
        inputs = self.hand_on(node.inputs, consumed, live, owned, node.origin, copies)
        return [*copies, replace(node, inputs=inputs, blocks=(test, body))]
