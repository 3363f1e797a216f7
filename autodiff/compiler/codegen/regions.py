"""Which parts of a program run as C: each largest run of nodes that C can run.

That takes in any loop whose own values C can hold. For an op inside it that has no C form, C calls
Python. Ops that hand each other what C cannot hold, such as strings, share one such callout.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from autodiff.compiler.intrinsics import CONTIGUOUS, COPY, SETTLE
from autodiff.compiler.program import (
    Block,
    Callout,
    Instruction,
    Loop,
    Node,
    Program,
    Region,
    Value,
    free_values,
    instruction,
    is_harmless,
    is_open,
    opacity,
    rewrite,
    set_by,
    used_by,
    walk,
    with_blocks,
)
from autodiff.graph import kernels
from autodiff.ops.lists.lists import HISTORY_READ

_LEAST_NODES_IN_A_LOOP = 8
"""Inside a loop that stays on NumPy, a smaller region costs more to call than it saves."""
_MOST_COPIED_IN_A_LOOP = 1024


def obstacle(node: Node) -> str | None:
    """Why this node itself cannot be C, whatever is inside it."""
    values = (*used_by(node), *set_by(node))
    if reason := next(filter(None, map(opacity, values)), None):
        return reason
    if not isinstance(node, Instruction):
        return None
    primitive = node.primitive
    if primitive.native is None:
        return "the op has no C form"
    positions = primitive.constant_positions(node.attributes)
    if is_open(node):
        if not primitive.any_size:
            return "the op's C form needs static shapes"
        sizing = kernels.positions(primitive.size_inputs, len(node.inputs))
        positions = [position for position in positions if position not in sizing]
    if not all(node.inputs[position].spec.is_known for position in positions):
        return "an axis or a size is known only when it runs"
    return None


def partition(program: Program) -> Program:
    """The program with its native parts wrapped in `Region`s."""
    parts = _Partition(program.mutable)
    top, parameters = program.block, program.parameters
    nodes = tuple(filter(None, map(parts.native, top.nodes)))
    is_held = not any(x.spec.blank or opacity(x) for x in (*parameters, *top.results))
    if nodes and len(nodes) == len(top.nodes) and is_held:  # It can then be called directly.
        whole = Region(parameters, top.results, nodes[0].origin, (top._replace(nodes=nodes),))
        return program.with_block(Block((whole,), top.results))
    return program.with_block(parts.block(_grouped(program, parts), set(), None))


def _grouped(program: Program, parts: _Partition) -> Block:
    """The top level, reordered so that native and other nodes take turns as seldom as they can."""
    nodes = program.block.nodes
    native = [parts.native(node) is not None for node in nodes]
    if all(native) or not any(native):
        return program.block
    ready: dict[Value, int] = {}
    viewed: dict[Value, set[Value]] = {}
    stages, last_effect = [], 0
    for node, is_native in zip(nodes, native, strict=True):
        used = free_values([node])
        has_effect = any(isinstance(n, Instruction) and not n.is_pure for n in walk([node]))
        # A failed assertion must stop the run before what it guards can fail, or never end.
        waits = has_effect or not is_harmless(node)
        stage = max([ready.get(value, 0) for value in used] + [last_effect if waits else 0])
        stage += 0 if (stage % 2 == 0) == is_native else 1  # Even stages are native.
        stages.append(stage)
        # The users of a mutable value keep their order, since the last one may change it. So does
        # the copy that is taken of a view of it.
        touched = set(program.mutable.intersection(used))
        if isinstance(node, Instruction) and node.primitive is COPY:
            touched |= viewed.get(node.inputs[0], set())
        viewed.update(dict.fromkeys(node.outputs, touched))
        for value in (*node.outputs, *touched):
            ready[value] = max(stage, ready.get(value, 0))
        last_effect = stage if has_effect else last_effect
    order = sorted(range(len(nodes)), key=stages.__getitem__)
    return program.block._replace(nodes=tuple(nodes[k] for k in order))


class _Partition:
    def __init__(self, mutable: frozenset[Value]) -> None:
        self._mutable = mutable
        self._in_loops: dict[Node, Node | None] = {}

    def native(self, node: Node) -> Node | None:
        """The node as a region would hold it, if one can. Only a loop is worth a callout."""
        if isinstance(node, Loop):
            return self._in_loop(node)
        if obstacle(node):
            return None
        blocks = [tuple(filter(None, map(self.native, block.nodes))) for block in node.blocks]
        if any(len(nodes) < len(old.nodes) for nodes, old in zip(blocks, node.blocks, strict=True)):
            return None
        return with_blocks(node, tuple(map(Block, blocks, (old.results for old in node.blocks))))

    def _in_loop(self, node: Node) -> Node | None:
        if not node.blocks or obstacle(node):
            return None if obstacle(node) else node
        if node not in self._in_loops:
            later = free_values(node.body.nodes) if isinstance(node, Loop) else []
            found = [self._with_callouts(block, later) for block in node.blocks]
            blocks = tuple(filter(None, found))
            self._in_loops[node] = with_blocks(node, blocks) if None not in found else None
        return self._in_loops[node]

    def _with_callouts(self, block: Block, later: Iterable[Value]) -> Block | None:
        native = [self._in_loop(node) for node in block.nodes]
        if None not in native:
            return block._replace(nodes=tuple(filter(None, native)))
        runs = itertools.groupby(
            zip(block.nodes, native, _called(block.nodes, native), strict=True), lambda x: x[2]
        )
        needed, nodes = {*later, *block.results}, list[Node]()
        for is_called, run in reversed([(is_called, list(run)) for is_called, run in runs]):
            own = [node if is_called else found or node for node, found, _ in run]
            if is_called:
                callout = _wrapped(Callout, own, needed)
                if not _can_be_called(callout):
                    return None
                own = [replace(callout, blocks=(self.block(callout.blocks[0], set(), set()),))]
            nodes[:0] = own
            needed.update(free_values(own))
        return block._replace(nodes=tuple(nodes))

    def block(self, block: Block, later: set[Value], local: set[Value] | None) -> Block:
        """`later` is used after the block. In a NumPy loop, `local` collects the lists and mutable
        values made in this iteration. Any other would be copied to C and back in each one."""
        runs = [
            (is_native, list(run))
            for is_native, run in itertools.groupby(
                block.nodes, lambda node: self._joins(node, local)
            )
        ]
        needed = later | set(block.results)
        nodes: list[Node] = []
        for is_native, run in reversed(runs):
            is_worth_a_call = (
                local is None
                or sum(1 for _ in walk(run)) >= _LEAST_NODES_IN_A_LOOP
                or any(isinstance(n, Loop) for n in run)
            )
            if is_native and is_worth_a_call:
                nodes.append(_wrapped(Region, list(filter(None, map(self.native, run))), needed))
            else:
                nodes.extend(
                    n for node in reversed(run) for n in reversed(self._inside(node, local))
                )
            needed.update(free_values(run))
        return block._replace(nodes=tuple(reversed(nodes)))

    def _joins(self, node: Node, local: set[Value] | None) -> bool:
        if local is not None:
            is_costly = any(self._is_large(v) and v not in local for v in free_values([node]))
            if not is_costly or (isinstance(node, Instruction) and node.primitive is HISTORY_READ):
                local.update(node.outputs)
            if is_costly:
                return False
        return self.native(node) is not None

    def _is_large(self, value: Value) -> bool:
        size = value.spec.least_size
        return value.spec.depth > 0 or (value in self._mutable and size > _MOST_COPIED_IN_A_LOOP)

    def _inside(self, node: Node, local: set[Value] | None) -> list[Node]:
        if not isinstance(node, Loop):
            blocks = tuple(self.block(block, set(), local) for block in node.blocks)
            return [replace(node, blocks=blocks) if blocks else node]
        local = set()
        body = self.block(node.body, set(), local)
        later = {*free_values(node.body.nodes), *node.body.results}
        return self._laid_out_once(
            replace(node, blocks=(self.block(node.test, later, local), body))
        )

    def _laid_out_once(self, loop: Loop) -> list[Node]:
        """C needs row-major arrays. Copy an outer one to that order here, not in each iteration."""
        passed = {v for node in walk([loop]) if isinstance(node, Region) for v in node.inputs}
        outer = [v for v in free_values([loop]) if v in passed and v not in self._mutable]
        copies = [
            instruction(CONTIGUOUS, [v], loop.origin)
            for v in outer
            if v.spec.rank and not v.spec.depth
        ]
        renames = {node.inputs[0]: node.outputs[0] for node in copies}
        blocks = tuple(rewrite(block, lambda node: (node,), renames) for block in loop.blocks)
        return [*copies, replace(loop, blocks=blocks)]


def _wrapped(kind: type[Node], run: Sequence[Node], needed: set[Value]) -> Node:
    inputs = tuple(value for value in free_values(run) if value.constant is None)
    outputs = tuple(value for node in run for value in node.outputs if value in needed)
    return kind(inputs, outputs, run[0].origin, (Block(tuple(run), outputs),))


def _called(nodes: Sequence[Node], native: Sequence[Node | None]) -> list[bool]:
    """Which nodes Python runs: those that C cannot, and all between two that must share a call."""
    is_called = [found is None for found in native]
    made: dict[Value | None, int] = {}
    for position, node in enumerate(nodes):
        needs: list[Value | None] = [*filter(opacity, free_values([node]))]
        if isinstance(node, Instruction) and node.primitive is SETTLE:
            # What it shows is C's memory, so it lasts no longer than the call.
            made[None] = position if node.attributes["variables"] else made[None]
            needs.append(None)
        start = min((made[value] for value in needs if value in made), default=position + 1)
        is_called[start : position + 1] = [True] * (position + 1 - start)
        made.update(dict.fromkeys(node.outputs, position))
    return is_called


def _can_be_called(callout: Node) -> bool:
    """A list would be copied for each call, and so would a large tensor that Python changes."""
    changed = (
        node.inputs[0]
        for node in walk([callout])
        if isinstance(node, Instruction) and node.primitive.updates
    )
    is_large = (
        not 0 < x.spec.least_size <= _MOST_COPIED_IN_A_LOOP for x in changed if x in callout.inputs
    )
    has_list = any(value.spec.depth for value in (*callout.inputs, *callout.outputs))
    return not (has_list or any(is_large) or any(map(opacity, callout.outputs)))
