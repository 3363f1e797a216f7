"""Passes that make a loop's stacks fewer and longer, which matters where its body is scalar code.

An inner loop makes a new stack in each outer iteration. Flattened, it adds to one long stack, and
the outer loop keeps where it began. Packed, the numbers of one iteration are one record.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.compiler.intrinsics import APPEND_RECORD, FIELD, empty_list, record_of
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.program import (
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    constant,
    instruction,
    is_open,
    opacity,
    rewrite,
    use_counts,
    walk,
)
from autodiff.graph.primitives import Primitive
from autodiff.ops.base.elementwise import ADD
from autodiff.ops.lists.lists import HISTORY_READ, LIST_APPEND, LIST_NEW

_Step = Callable[[Value], Value]
_COUNT = Spec(dtypes.int64, ())
_DEEPEST_FLATTENED = 3
_EXACT_IN_A_RECORD = (dtypes.float64, dtypes.float32, dtypes.int32, dtypes.bool)


class _Stack(NamedTuple):
    """A list that starts empty, and that nested loops hand down to one append and up again."""

    new: Instruction
    loops: tuple[Loop, ...]
    append: Instruction
    final: Value

    @property
    def element(self) -> Value:
        return self.append.inputs[1]


class _Stacks:
    """A program's stacks, and edits that add others along the same loops."""

    def __init__(self, program: Program) -> None:
        self._program, self.uses = program, use_counts(program.block)
        self._users: dict[Value, list[Node]] = defaultdict(list)
        for node in walk(program.block.nodes):
            for value in node.inputs:
                self._users[value].append(node)
        news = (n for n in walk(program.block.nodes) if _is(n, LIST_NEW))
        found = (self._follow(node) for node in news if isinstance(node, Instruction))
        # An integer may be a size, whose name is found again only in a stack of its own.
        kept_apart = dtypes.INDICES if any(map(is_open, walk(program.block.nodes))) else ()
        self.by_final = {x.final: x for x in found if x and x.element.spec.dtype not in kept_apart}
        outermost = {x.loops[0] for x in self.by_final.values() if x.element.spec.depth}
        self.on_numpy = set(filter(_may_stay_on_numpy, outermost))
        self.added: dict[Value, list[Node]] = defaultdict(list)
        """What goes before the node that sets a value."""
        self.renames: dict[Value, Value] = {}
        self._carried: dict[Value, list[tuple[Value, ...]]] = defaultdict(list)

    def _follow(self, new: Instruction) -> _Stack | None:
        value, path = new.outputs[0], list[tuple[Loop, int]]()
        while self.uses[value] == 1 and self._users[value]:
            (user,) = self._users[value]
            if not isinstance(user, Loop):
                break
            path.append((user, user.inputs.index(value)))
            value = user.state[path[-1][1]]
        else:
            return None
        if not (path and isinstance(user, Instruction) and _is(user, LIST_APPEND)):
            return None
        given = [*(loop.outputs[k] for loop, k in path[1:]), user.outputs[0]]
        is_handed_up = [loop.body.results[k] for loop, k in path] == given
        is_own = is_handed_up and user.inputs[0] is value and all(self.uses[x] == 1 for x in given)
        final = path[0][0].outputs[path[0][1]]
        return _Stack(new, tuple(loop for loop, _ in path), user, final) if is_own else None

    def reads(self, items: Value) -> Sequence[Node]:
        """Its reads, if it has no other use."""
        users = self._users[items]
        is_only_read = len(users) == self.uses[items] and all(_is(n, HISTORY_READ) for n in users)
        return users if is_only_read else ()

    def carry(self, stack: _Stack, first: Value, spec: Spec, step: _Step) -> Value:
        """New state in the stack's loops. `step` gives its next value, and this its last."""
        values = [first, *(Value(spec) for _ in stack.loops)]
        following = step(values[-1])
        for loop, start, state in reversed(
            list(zip(stack.loops, values, values[1:], strict=False))
        ):
            self._carried[loop.iteration].append((start, state, following, final := Value(spec)))
            following = final
        return following

    def add_beside(self, stack: _Stack, element: Spec, step: _Step) -> Value:
        spec = element._replace(depth=element.depth + 1, entries=None, length=None)
        first = empty_list(spec, stack.new.origin, self.added[stack.new.outputs[0]])
        return self.carry(stack, first, spec, step)

    def emit(self, before: Node, primitive: Primitive, *inputs: Value, **attributes: Any) -> Value:
        node = instruction(primitive, inputs, before.origin, **attributes)
        self.added[before.outputs[0]].append(node)
        return node.outputs[0]

    def edited(self) -> Program:
        def visit(node: Node) -> Iterable[Node]:
            if isinstance(node, Loop) and (carried := self._carried.get(node.iteration)):
                firsts, state, following, finals = zip(*carried, strict=True)
                body = node.body._replace(results=node.body.results + following)
                more = {"inputs": node.inputs + firsts, "outputs": node.outputs + finals}
                node = replace(node, state=node.state + state, blocks=(node.test, body), **more)  # type: ignore[arg-type]
            return (*(self.added.get(node.outputs[0], ()) if node.outputs else ()), node)

        block = rewrite(rewrite(self._program.block, visit, {}), lambda node: (node,), self.renames)
        return drop_dead_code(self._program.with_block(block))


def _is(node: Node, primitive: object) -> bool:
    return isinstance(node, Instruction) and node.primitive is primitive


def _may_stay_on_numpy(loop: Loop) -> bool:
    """It would then hand all of a long list to C in each iteration."""
    return any(opacity(value) for node in walk([loop]) if node.blocks for value in node.outputs)


def flatten_nested_stacks(program: Program) -> Program:
    for _ in range(_DEEPEST_FLATTENED - 1 if HISTORY_READ in program.primitives else 0):
        stacks, starts = _Stacks(program), dict[tuple[Loop, ...], Value]()
        for outer in stacks.by_final.values():
            inner = stacks.by_final.get(outer.element)
            if inner and _can_be_flattened(stacks, outer, inner):
                if (path := outer.loops + inner.loops) not in starts:
                    starts[path] = _starts(stacks, outer, inner)
                _flatten(stacks, outer, inner, starts[path])
        if not stacks.added:
            break
        program = stacks.edited()
    return program


def _can_be_flattened(stacks: _Stacks, outer: _Stack, inner: _Stack) -> bool:
    is_made_there = stacks.uses[inner.final] == 1 and inner.new in outer.loops[-1].body.nodes
    reads = stacks.reads(outer.final)
    is_only_read = bool(reads) and all(stacks.reads(node.outputs[0]) for node in reads)
    is_static = inner.element.spec.is_static
    return is_made_there and is_only_read and is_static and outer.loops[0] not in stacks.on_numpy


def _starts(stacks: _Stacks, outer: _Stack, inner: _Stack) -> Value:
    """A list of how many iterations the inner loop had made before each of its runs."""
    zero, one = (constant(np.array(n, np.int64)) for n in (0, 1))
    found: list[Value] = []

    def step(start: Value) -> Value:
        append = lambda items: stacks.emit(outer.append, LIST_APPEND, items, start)  # noqa: E731
        found.append(stacks.add_beside(outer, _COUNT, append))
        return stacks.carry(inner, start, _COUNT, lambda n: stacks.emit(inner.append, ADD, n, one))

    stacks.carry(outer, zero, _COUNT, step)
    return found[0]


def _flatten(stacks: _Stacks, outer: _Stack, inner: _Stack, starts: Value) -> None:
    def step(flat: Value) -> Value:
        stacks.renames[inner.new.outputs[0]] = flat
        return inner.final

    flat = stacks.add_beside(outer, inner.element.spec, step)
    for read in stacks.reads(outer.final):
        start = stacks.emit(read, HISTORY_READ, starts, read.inputs[1])
        for last in stacks.reads(read.outputs[0]):
            index = stacks.emit(last, ADD, start, last.inputs[1])
            stacks.renames[last.outputs[0]] = stacks.emit(last, HISTORY_READ, flat, index)


def pack_scalar_stacks(program: Program) -> Program:
    if HISTORY_READ not in program.primitives:
        return program
    stacks, groups = _Stacks(program), defaultdict(list)
    for stack in stacks.by_final.values():
        spec = stack.element.spec
        is_number = spec.shape == () and not spec.depth and spec.dtype in _EXACT_IN_A_RECORD
        if is_number and stacks.reads(stack.final):
            groups[stack.loops].append(stack)
    for group in groups.values():
        if len(group) > 1:
            _pack(stacks, group)
    return stacks.edited() if stacks.added else program


def _pack(stacks: _Stacks, group: Sequence[_Stack]) -> None:
    last = max((stack.append for stack in group), key=group[0].loops[-1].body.nodes.index)
    numbers = list(dict.fromkeys(stack.element for stack in group))
    records = stacks.add_beside(
        group[0], record_of(len(numbers)), lambda x: stacks.emit(last, APPEND_RECORD, x, *numbers)
    )
    for stack in group:
        which = {"position": numbers.index(stack.element), "dtype": stack.element.spec.dtype}
        for read in stacks.reads(stack.final):
            record = stacks.emit(read, HISTORY_READ, records, read.inputs[1])
            stacks.renames[read.outputs[0]] = stacks.emit(read, FIELD, record, **which)
