"""Compute a cheap value again in the backward loop, where that makes its stack far smaller.

`xs[i]` is then kept as `i`, and the outer sum `u[:, None] + w` as `u`. The value comes out bit for
bit as it was, and what did not fail in the forward loop cannot fail now.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autodiff.compiler.intrinsics import empty_list
from autodiff.compiler.program import (
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    instruction,
    rewrite,
    set_directly_in,
    use_counts,
    walk,
)
from autodiff.ops.arrays.indexing import GATHER
from autodiff.ops.arrays.slicing import SLICE
from autodiff.ops.arrays.subscripts import STRIDED_SLICE
from autodiff.ops.base.identities import ENSURE_SHAPE
from autodiff.ops.base.shaping import EXPAND_DIMS, RESHAPE
from autodiff.ops.lists.lists import HISTORY_READ, LIST_APPEND

_SELECTING = (ENSURE_SHAPE, EXPAND_DIMS, GATHER, RESHAPE, SLICE, STRIDED_SLICE)
_LEAST_BYTES = 1024
_LEAST_GAIN = 4
_MOST_STEPS = 3


def recompute_cheap_histories(program: Program) -> Program:
    if HISTORY_READ not in program.primitives:
        return program
    instructions = [node for node in walk(program.block.nodes) if isinstance(node, Instruction)]
    uses = use_counts(program.block)
    uses.subtract(node.inputs[0] for node in instructions if node.primitive is HISTORY_READ)
    dropped: dict[Value, tuple[_Histories, Value]] = {}
    renames: dict[Value, Value] = {}

    def visit(node: Node) -> Iterable[Node]:
        if isinstance(node, Loop):
            histories = _Histories(node)
            for value, stack in histories.in_order():
                if not uses[stack] and histories.try_to_drop(value):
                    dropped[stack] = histories, value
            return *histories.new_lists, histories.loop
        if node.inputs and node.inputs[0] in dropped:
            histories, value = dropped[node.inputs[0]]
            steps: list[Node] = []
            renames[node.outputs[0]] = histories.recall(value, node, steps)
            return steps
        return (node,)

    return program.with_block(rewrite(program.block, visit, renames))


def _bytes(value: Value) -> int:
    """A size that only the run knows makes a stack dearer, so it counts as large."""
    return max(
        value.usual_size * value.spec.dtype.size, 0 if value.spec.is_static else _LEAST_BYTES
    )


class _Histories:
    """The stacks of one loop, by the value that each holds."""

    def __init__(self, loop: Loop) -> None:
        self.loop, self.new_lists = loop, list[Node]()
        self.stacks: dict[Value, Value] = {}
        self._varying = set_directly_in(loop)
        inner = [n for block in loop.blocks for n in block.nodes if isinstance(n, Instruction)]
        self._makers = {value: node for node in inner for value in node.outputs}
        for following, stack in zip(loop.body.results, loop.outputs, strict=True):
            # Only a history is appended to: it starts empty, and gets one value an iteration.
            if (append := self._makers.get(following)) and append.primitive is LIST_APPEND:
                self.stacks[append.inputs[1]] = stack

    def in_order(self) -> list[tuple[Value, Value]]:
        """Each computed value that is stacked, and its stack, before those that follow from it."""
        return [(value, self.stacks[value]) for value in self._makers if value in self.stacks]

    def _is_cheap(self, value: Value) -> bool:
        node = self._makers.get(value)
        if node is None or not node.is_pure or len(node.outputs) > 1:
            return False
        primitive = node.primitive
        is_light = primitive.elementwise and primitive.native and primitive.weight == 1
        is_plain = all(x.sized.is_static and not x.spec.depth for x in node.inputs)
        return is_plain and bool(is_light or primitive in _SELECTING)

    def _sources(self, value: Value, steps: int) -> list[Value]:
        """What must be stacked to compute the value, in at most this many steps."""
        needed: list[Value] = []
        for x in self._makers[value].inputs:
            if x in self._varying:
                is_end = steps == 1 or x in self.stacks or _bytes(x) < _LEAST_BYTES
                needed += [x] if is_end or not self._is_cheap(x) else self._sources(x, steps - 1)
        return list(dict.fromkeys(needed))

    def try_to_drop(self, value: Value) -> bool:
        if _bytes(value) < _LEAST_BYTES or not self._is_cheap(value):
            return False
        sources = self._sources(value, _MOST_STEPS)
        lacking = [x for x in sources if x not in self.stacks]
        if _LEAST_GAIN * sum(_bytes(x) for x in lacking) > _bytes(value):
            return False
        del self.stacks[value]
        for x in lacking:
            self._stack(x)
        return True

    def _stack(self, value: Value) -> None:
        loop, spec = self.loop, value.spec._replace(depth=1)
        state, final = Value(spec), Value(spec)
        append = instruction(LIST_APPEND, [state, value], loop.origin)
        body = loop.body._replace(
            nodes=(*loop.body.nodes, append), results=(*loop.body.results, *append.outputs)
        )
        self.loop = replace(
            loop,
            inputs=(*loop.inputs, empty_list(spec, loop.origin, self.new_lists)),
            state=(*loop.state, state),
            outputs=(*loop.outputs, final),
            blocks=(loop.test, body),
        )
        self.stacks[value] = final

    def recall(self, value: Value, read: Node, steps: list[Node]) -> Value:
        """The value at the iteration that `read` asks for. `steps` gets what computes it."""
        if value not in self._varying:
            return value
        if value in self.stacks:
            steps.append(
                instruction(HISTORY_READ, [self.stacks[value], read.inputs[1]], read.origin)
            )
        else:
            maker = self._makers[value]
            inputs = tuple(self.recall(x, read, steps) for x in maker.inputs)
            steps.append(
                replace(maker, inputs=inputs, outputs=(Value(value.spec),), origin=read.origin)
            )
        return steps[-1].outputs[0]
