"""Which parts of a program run as C: each largest run of nodes whose shapes are all static."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import replace

from autodiff.base import dtypes
from autodiff.compiler.intrinsics import CONTIGUOUS, COPY
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Program,
    Region,
    Value,
    free_values,
    instruction,
    is_harmless,
    rewrite,
    set_by,
    used_by,
    walk,
)
from autodiff.ops.lists.lists import HISTORY_READ

_LEAST_NODES_IN_A_LOOP = 8
"""Inside a loop that stays on NumPy, a smaller region costs more to call than it saves."""
_MOST_COPIED_IN_A_LOOP = 1024
_TOO_MANY_ELEMENTS = 2**40
"""NumPy refuses such a tensor. In C its offsets could overflow, or a pass over it never end."""


def obstacle(node: Node) -> str | None:
    """Why this node itself cannot be C, whatever is inside it."""
    for value in (*used_by(node), *set_by(node)):
        spec = value.spec
        if spec.dtype in (dtypes.string, dtypes.float16):
            return f"C has no {spec.dtype.name} here"
        if not spec.is_static and not (spec.blank and spec.depth):
            return "a shape is known only when it runs"
        if spec.least_size >= _TOO_MANY_ELEMENTS:
            return "a tensor is too large for any memory"
    if not isinstance(node, Instruction):
        return None
    primitive = node.primitive
    if primitive.native is None:
        return "the op has no C form"
    needed = primitive.constant_inputs
    positions = needed(**node.attributes) if callable(needed) else needed
    if not all(node.inputs[position].spec.is_known for position in positions):
        return "an axis or a size is known only when it runs"
    return None


def partition(program: Program) -> Program:
    """The program with its native parts wrapped in `Region`s."""
    top, parameters = program.block, program.parameters
    whole = Region(parameters, top.results, top.nodes[0].origin, (top,)) if top.nodes else None
    if whole and not any(value.spec.blank for value in parameters) and _is_native(whole):
        return program.with_block(Block((whole,), top.results))  # It can then be called directly.
    return program.with_block(_Partition(program).block(_grouped(program), set(), None))


def _is_native(node: Node) -> bool:
    return all(obstacle(inner) is None for inner in walk([node]))


def _grouped(program: Program) -> Block:
    """The top level, reordered so that native and other nodes take turns as seldom as they can."""
    nodes = program.block.nodes
    native = [_is_native(node) for node in nodes]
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
    def __init__(self, program: Program) -> None:
        self._mutable = program.mutable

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
                nodes.append(_region(run, needed))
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
        return _is_native(node)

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


def _region(run: Sequence[Node], needed: set[Value]) -> Region:
    inputs = tuple(value for value in free_values(run) if value.constant is None)
    outputs = tuple(value for node in run for value in node.outputs if value in needed)
    return Region(inputs, outputs, run[0].origin, (Block(tuple(run), outputs),))
