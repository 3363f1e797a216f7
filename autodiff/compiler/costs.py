"""Whether compiling to C pays, judged by counting. No clock is read, so the answer repeats."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from autodiff.compiler.intrinsics import MATMUL_PLUS
from autodiff.compiler.passes.products import product_depth
from autodiff.compiler.program import Callout, Instruction, Loop, Node, Program, Region, Value, walk
from autodiff.loops.memory import usual
from autodiff.ops.base import elementwise, logic
from autodiff.ops.linalg.products import MATMUL

# Rough figures, in microseconds. Only their ratios matter.
_SAVED_PER_CALL = 1.0
_LOST_PER_CALLOUT = 4.0
_SAVED_PER_ELEMENT = 0.0006
_SAVED_PER_WEIGHT = 0.00008
_SAVED_PER_MULTIPLICATION = 0.000005
_COMPILER_START = 100_000.0
_COMPILING_PER_INSTRUCTION = 2_000.0
_COMPILING_PER_SCALAR = 600.0
_COMPILING_PER_STRAIGHT_SCALAR = 200.0
_LONGEST_WAIT = 1_000_000.0
RUNS_AHEAD = 4
"""For each run that a program has behind it, how many it is taken to have ahead."""

_COMPARISONS = {
    logic.LESS: (1, 0),
    logic.LESS_EQUAL: (1, 1),
    logic.GREATER: (-1, 0),
    logic.GREATER_EQUAL: (-1, 1),
}
"""The direction in which the left side moves to end the loop, and how far past the bound."""


class Timetable(NamedTuple):
    """When to compile, in runs counted from 1."""

    start: float
    switch: float
    """The first run that uses C."""

    def share_due(self, run: int) -> float:
        if run >= self.switch or run < self.start:
            return 1 if run >= self.switch else -math.inf
        return (run - self.start) / (self.switch - self.start)


def timetable(program: Program, runs_ahead: int = RUNS_AHEAD) -> Timetable:
    """For a program that is partitioned into regions. With none, the time never comes.

    One run must save the compilation by itself. A program that is run again and again is taken to
    have several times as many runs still ahead. A long compilation is spread over as many runs as
    have gone before it.
    """
    regions = [node for node in walk(program.block.nodes) if isinstance(node, Region)]
    nodes = (node for region in regions for node in region.blocks[0].nodes)
    cost = _COMPILER_START + sum(map(_compiling, nodes))
    saved = _Savings().of(program.block.nodes, False)
    runs = cost / saved if saved > 0 else math.inf
    if runs <= 1:
        return Timetable(1, 1)
    start = max(2, runs / runs_ahead)
    return Timetable(start, start * max(1, 2 - _LONGEST_WAIT / cost))


def _compiling(node: Node, per_scalar: float = _COMPILING_PER_STRAIGHT_SCALAR) -> float:
    if not isinstance(node, Instruction):
        inner = (_compiling(n, _COMPILING_PER_SCALAR) for b in node.blocks for n in b.nodes)
        return _COMPILING_PER_INSTRUCTION + sum(inner)
    is_scalar = all(value.spec.shape == () and not value.spec.depth for value in node.outputs)
    return per_scalar if is_scalar and not node.primitive.reduces else _COMPILING_PER_INSTRUCTION


def may_pay_at_once(program: Program) -> bool:
    """False where it is plain, without finding the regions, that one run cannot pay."""
    nodes = [node for node in program.block.nodes if isinstance(node, Instruction)]
    has_blocks = len(nodes) < len(program.block.nodes)
    return has_blocks or sum(map(_saved_on_elements, nodes)) > _COMPILER_START


def _saved_on_elements(node: Instruction) -> float:
    primitive, first = node.primitive, node.inputs[0].sized if node.inputs else None
    if first is None or primitive.updates:
        return 0.0
    walked = node.inputs[:1] if primitive.reduces else node.outputs
    elements = sum([value.usual_size for value in walked if value.spec.shape])
    each = _SAVED_PER_ELEMENT + _SAVED_PER_WEIGHT * primitive.weight
    if primitive in (MATMUL, MATMUL_PLUS) and first.is_static:
        each += _SAVED_PER_MULTIPLICATION * usual(product_depth(node))
    return each * elements


class _Savings:
    def __init__(self) -> None:
        self._trip_counts: dict[Value, int] = {}
        self._makers: dict[Value, Instruction] = {}

    def of(self, nodes: Iterable[Node], is_native: bool) -> float:
        total = 0.0
        for node in nodes:
            if isinstance(node, Instruction):
                self._makers.update(dict.fromkeys(node.outputs, node))
                if is_native:
                    total += _SAVED_PER_CALL * node.primitive.calls + _saved_on_elements(node)
                continue
            if isinstance(node, Callout):
                total += self.of(node.blocks[0].nodes, False) - _LOST_PER_CALLOUT
                continue
            trips = self._trip_count(node) if isinstance(node, Loop) else 1
            inner = [self.of(b.nodes, is_native or isinstance(node, Region)) for b in node.blocks]
            once = sum(inner) if isinstance(node, Loop) else max(inner)
            total += once * trips if once > 0 and trips else 0  # The trips may be infinite.
        return total

    def _trip_count(self, loop: Loop) -> float:
        """Known for a counter that takes constant steps from a constant to a known bound."""
        makers = {v: n for block in loop.blocks for n in _flat(block.nodes) for v in n.outputs}
        test = makers.get(loop.test.results[0])
        if not isinstance(test, Instruction) or test.primitive not in _COMPARISONS:
            return math.inf
        direction, overshoot = _COMPARISONS[test.primitive]
        counter, bound = test.inputs
        if bound in loop.state:
            counter, bound, direction = bound, counter, -direction
        if counter not in loop.state or not counter.spec.dtype.is_integer:
            return math.inf
        position = loop.state.index(counter)
        start, limit = self._number(loop.inputs[position]), self._number(bound)
        if length := self._chunk_length(loop.inputs[position], bound):
            start, limit = 0, length
        step = self._step(makers.get(loop.body.results[position]), counter)
        if start is None or limit is None or step is None or step * direction <= 0:
            return math.inf
        trips = max(0, -(-((limit - start) * direction + overshoot) // abs(step)))
        first_step = self._step(makers.get(loop.body.results[0]), loop.state[0])
        if loop.inputs[0].spec.integers == (0,) and first_step == 1:
            self._trip_counts[loop.outputs[0]] = trips  # The gradient's loop counts up to this.
        return trips

    def _chunk_length(self, first: Value, bound: Value) -> int | None:
        """The length, if the bound is `minimum(first + length, count)`, as in a `Map`'s chunk."""
        least = self._makers.get(bound)
        if least is None or least.primitive is not elementwise.MINIMUM:
            return None
        return self._step(self._makers.get(least.inputs[0]), first)

    def _number(self, value: Value) -> int | None:
        known = value.spec.integers
        return self._trip_counts.get(value) if known is None else known[0]

    def _step(self, update: Node | None, counter: Value) -> int | None:
        if not isinstance(update, Instruction) or counter not in update.inputs:
            return None
        left, right = update.inputs[0], update.inputs[-1]
        step = self._number(right if left is counter else left)
        if update.primitive is elementwise.SUB and left is counter and step:
            return -step
        return step if update.primitive is elementwise.ADD else None


def _flat(nodes: Iterable[Node]) -> Iterable[Node]:
    return (
        inner
        for node in nodes
        for inner in (node.blocks[0].nodes if isinstance(node, Region) else [node])
    )
