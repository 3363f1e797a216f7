"""Gives a name to each size that only the run knows, so that equal sizes can be seen to be equal.

A name is a polynomial in registers of the loop language. It stands in a `Spec` in place of None:
for a size, a list's length, or an element of a small integer tensor, which may become a size. Most
names follow from an op's shape rule. A new one is for what the run finds out by itself, such as how
many elements a mask keeps, or the size of a loop variable in this iteration.

A name is *visible* where its registers hold their values. One that is not may still describe a
history's elements. Reading that at an index then gives the name of "that size, at this index".
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    Values,
    is_open,
)
from autodiff.graph import kernels
from autodiff.graph.op_types import OpType
from autodiff.graph.primitives import Primitive
from autodiff.loops.expressions import Register
from autodiff.loops.memory import Index, Size, as_index, as_size, bounds
from autodiff.loops.names import (
    LARGEST,
    Derived,
    Symbols,
    ancestry,
    names_in,
    solvable_for,
    substituted,
    unknowns,
    with_sizes,
)
from autodiff.loops.sizing import Check, Sizing, apply_rule
from autodiff.ops.base.effects import REQUIRE
from autodiff.ops.base.elementwise import ADD, CAST, MAXIMUM, MINIMUM, MUL, SUB
from autodiff.ops.base.logic import AND, LESS
from autodiff.ops.lists.lists import HISTORY_READ, LIST_APPEND
from autodiff.ops.math.division import FLOOR_DIV, FLOOR_MOD
from autodiff.ops.math.reductions import PROD

_RING = {ADD: operator.add, SUB: operator.sub, MUL: operator.mul}
_EXTREMES = {MAXIMUM: max, MINIMUM: min}
_MOST_NAMED_ENTRIES = 12
"""The rank of the patches of a pooling over three axes, with the channels first."""
_DEEPEST_DERIVATION = 6
_MOST_PARTS = 32
"""Of a name that integer arithmetic gives. Long arithmetic would else take quadratic time, or a
product of sums exponential time."""
_Axis = tuple[int, int]
"""A position in a loop's state, and an axis there."""


def without_names(spec: Spec) -> Spec:
    return with_sizes(spec, lambda size: None if isinstance(size, Index) else size)


class Names:
    """The named specs of a block's values, given those of the values that it takes."""

    def __init__(self, block: Block, given: Mapping[Value, Spec]) -> None:
        self.specs: dict[Value, Spec] = {}
        self.checks: dict[Instruction, list[Check] | None] = {}
        """For each op with named sizes, where its shape rule fails, or None if that is unknown."""
        self.infallible: set[Node] = set()
        """Those of them that cannot fail."""
        self.first_alike: dict[Value, Value] = {}
        """For a tensor with named sizes, the first one in its scope that has the same shape."""
        self._symbols = Symbols()
        self._sizings: dict[Any, Sizing | None] = {}
        self._keyed: dict[Any, Index] = {}
        self._classes: dict[Loop, dict[_Axis, int]] = {}
        self._by_shape: dict[Any, Value] = {}
        self._visible = dict.fromkeys(
            r for size in names_in(*given.values()) for r in size.registers
        )
        for value, spec in given.items():
            self._set(value, spec)
        self._block(block)

    @staticmethod
    def of(program: Program) -> Names:
        return Names(program.block, {value: value.sized for value in program.parameters})

    def __getitem__(self, value: Value) -> Spec:
        if value.is_stand_in and value.constant is not None:
            return specs.spec_of(value.constant)
        return self.specs.get(value, value.spec)

    def _is_visible(self, size: Size | None) -> bool:
        if size is None or isinstance(size, int):
            return size is not None
        if unknowns(size, self._visible):
            return False
        self._visible.update(dict.fromkeys(size.registers))  # So that no search goes deep.
        return True

    def _new(self, least: int = 0, most: int = LARGEST) -> Index:
        self._visible[register := Register(dtypes.int64, least=least, most=most)] = None
        return Index.of(register)

    def _under(self, key: Any, size: Index) -> Index:
        """The one name for a size under a key."""
        if (key, size) not in self._keyed:
            least, most = bounds(size)
            self._keyed[key, size] = Index.of(Register(dtypes.int64, least=least, most=most))
        return self._keyed[key, size]

    @contextmanager
    def _scope(self) -> Iterator[None]:
        marks = [(table, len(table)) for table in (self._visible, self._by_shape)]
        yield
        for table, count in marks:
            while len(table) > count:
                table.popitem()

    def _set(self, value: Value, found: Spec, most: int = LARGEST) -> None:
        """Take what is known of a value, and give a tensor new names for the rest."""
        plain = value.spec
        if plain.depth:
            self.specs[value] = found
            return
        shape: Any = plain.shape and tuple(
            n if n is not None else m if self._is_visible(m) else self._new(0, most)
            for n, m in zip(plain.shape, _padded(found.shape, len(plain.shape)), strict=True)
        )
        entries = plain.entries
        if _has_named_entries(plain):
            known, named = (_padded(x, plain.least_size) for x in (entries, found.entries))
            limits = int(plain.dtype.min), int(plain.dtype.max)
            entries = tuple(
                n if n is not None else m if self._is_within(m, limits) else self._new(*limits)
                for n, m in zip(known, named, strict=True)
            )
        self.specs[value] = Spec(plain.dtype, shape, entries)
        if names_in(self.specs[value]):
            self.first_alike[value] = self._by_shape.setdefault(shape, value)

    def _is_within(self, size: Size | None, limits: tuple[int, int]) -> bool:
        if size is None or not self._is_visible(size):
            return False
        least, most = bounds(size)
        return limits[0] <= least and most <= limits[1]

    def _block(self, block: Block) -> None:
        for node in block.nodes:
            if isinstance(node, Instruction):
                self._instruction(node)
            elif isinstance(node, Loop):
                self._loop(node)
            elif len(node.blocks) == 2:
                self._branch(node)
            else:
                self._apart(node)

    def _apart(self, node: Node) -> None:
        """A block that something else runs, and of which only the results are seen."""
        with self._scope():
            self._block(node.blocks[0])
        for value in node.outputs:
            self._set(value, self._renamed(self[value], node, is_tensor=not value.spec.depth))

    def _renamed(self, spec: Spec, key: Any, *, is_tensor: bool) -> Spec:
        """The spec with each name that is not visible put under the key. A tensor has its sizes
        with it, which makes the new names visible."""

        @functools.cache
        def moved(register: Register, depth: int = _DEEPEST_DERIVATION) -> Size:
            if self._is_visible(size := Index.of(register)):
                return size
            if not (isinstance(register, Derived) and depth):
                return self._under(key, size)
            inner = functools.partial(moved, depth=depth - 1)
            return register.derive(*(substituted(x, inner) for x in register.operands))

        def renamed(size: Any) -> Any:
            if not isinstance(size, Index):
                return size
            name = substituted(size, moved)
            if is_tensor and not self._is_visible(name):
                name = name if solvable_for(name, self._visible) else self._under(key, size)
                self._visible.update(dict.fromkeys(as_index(name).registers))
            return name

        return with_sizes(spec._replace(length=None), renamed)

    def _instruction(self, node: Instruction) -> None:
        inputs, primitive = [self[value] for value in node.inputs], node.primitive
        found: Sequence[Spec] = [value.spec for value in node.outputs]
        if primitive is LIST_APPEND:
            found = [inputs[1]._replace(depth=inputs[1].depth + 1, length=None)]
        elif primitive is HISTORY_READ:
            read = self._renamed(inputs[0], node.inputs[1], is_tensor=not found[0].depth)
            found = [read._replace(depth=found[0].depth)]
        elif is_open(node) or any(x.spec.depth for x in (*node.inputs, *node.outputs)):
            found = self._sized(node, inputs) or found
        if len(found) == 1 and (entries := self._entries(node, inputs)):
            found = [found[0]._replace(entries=entries)]
        bound = primitive.most_size(*inputs) if primitive.most_size else None
        most = LARGEST if bound is None else bounds(bound)[1]
        for value, spec in zip(node.outputs, found, strict=True):
            self._set(value, spec, min(most, LARGEST))

    def _sized(self, node: Instruction, inputs: list[Spec]) -> list[Spec]:
        primitive = node.primitive
        sizing = kernels.positions(primitive.size_inputs, len(inputs))
        given = [self._lasting(x) if x.depth else x for x in _with_entries_at(sizing, node, inputs)]
        rule = functools.partial(OpType.outputs, primitive, attributes=node.attributes)
        key = (primitive, *given, *node.attributes.items()) if node.is_pure else node
        if key not in self._sizings or not node.is_pure:
            self._sizings[key] = apply_rule(rule, given, self._symbols)
        result = self._sizings[key]
        outputs = result.outputs if result else []
        finds_sizes = primitive.most_size or any(x.depth for x in (*inputs, *outputs))
        needed = (given[k] for k in primitive.constant_positions(node.attributes))
        is_told = len(outputs) == len(node.outputs) and all(x.is_known for x in needed)
        is_told &= all(x.is_static or x.depth for x in (*inputs, *(() if finds_sizes else outputs)))
        self.checks[node] = result.checks if result and is_told else None
        self.infallible.discard(node)
        if self.checks[node] == [] and not primitive.may_fail(given):
            self.infallible.add(node)
        return outputs

    def _entries(self, node: Instruction, inputs: list[Spec]) -> Any:
        """The elements of a small integer result, where they follow from those of the inputs."""
        plain, primitive = node.outputs[0].spec, node.primitive
        if not _has_named_entries(plain) or any(x.depth for x in inputs):
            return None
        if primitive is REQUIRE:
            return inputs[1].entries
        if primitive.moves and all(value.spec.is_static for value in node.inputs):
            given = _with_entries_at(kernels.positions(primitive.moves, len(inputs)), node, inputs)
            return kernels.moved_entries(primitive, given, node.attributes, plain)
        operands = [x.entries for x in inputs if x.dtype in dtypes.INDICES and x.entries]
        if len(operands) < len(inputs) or any(None in entries for entries in operands):
            return None
        if primitive is CAST:
            return operands[0]
        if plain.least_size > 1:  # It may be fused away, and then nothing would set its names.
            return None
        if primitive is PROD:
            return (as_size(math.prod(operands[0])),)
        size = self._arithmetic(primitive, *(x[0] for x in operands)) if len(inputs) == 2 else None
        parts = as_index(size or 0).registers + ancestry(size or 0, ())
        return (size,) if size is not None and len(parts) <= _MOST_PARTS else None

    def _arithmetic(self, primitive: Primitive, a: Any, b: Any) -> Size | None:
        if primitive in _RING:
            return as_size(_RING[primitive](a, b))
        if primitive in _EXTREMES:
            return self._symbols.extreme(_EXTREMES[primitive], a, b)
        if primitive is FLOOR_DIV and bounds(a)[0] >= 0 and bounds(b)[0] > 0:
            return self._symbols.divided(a, b)
        is_remainder = primitive is FLOOR_MOD and bounds(b)[0] > 0
        return self._new(0, bounds(b)[1] - 1) if is_remainder else None

    def _branch(self, node: Node) -> None:
        for block in node.blocks:
            with self._scope():
                self._block(block)
        pairs = [
            [self[x] for x in pair] for pair in zip(*(b.results for b in node.blocks), strict=True)
        ]
        merged: dict[Any, Index] = {}

        def size(a: Any, b: Any) -> Any:
            if a is None or b is None or (a == b and self._is_visible(a)):
                return a if a == b else None
            if (a, b) not in merged:
                merged[a, b] = self._new(0, max(bounds(a)[1], bounds(b)[1]))
            return merged[a, b]

        shapes = [
            tuple(map(size, a.shape, b.shape or ()))
            if a.rank == b.rank and a.shape and not a.depth
            else None
            for a, b in pairs
        ]
        for value, shape, (a, b) in zip(node.outputs, shapes, pairs, strict=True):
            if value.spec.depth:
                self._set(value, specs.join(a, b))
                continue
            # A shape that is kept for the gradient must keep the names that its tensor gets.
            sides = zip(a.entries or (), b.entries or (), strict=False)
            entries = tuple(m if m == n else merged.get((m, n)) for m, n in sides)
            self._set(value, Spec(value.spec.dtype, shape, entries or None))

    def _loop(self, node: Loop) -> None:
        """A size stays as it starts until an iteration shows otherwise. Those that change share a
        name for as long as they change alike."""
        first = [self[value] for value in node.inputs]
        histories = _histories(node)
        starts = {
            (k, axis): (first[k].shape or ())[axis]
            for k, value in enumerate(node.state)
            for axis, n in enumerate(() if value.spec.depth else value.spec.shape or ())
            if n is None
        }
        classes, lists = self._classes.setdefault(node, {}), first
        while True:
            with self._scope():
                shapes = self._state_shapes(node, starts, classes)
                self._iteration(node, lists, shapes)
            following = [self[value] for value in node.body.results]
            joined = [
                self._lasting(specs.join(spec, after))
                if spec.depth and k not in histories
                else spec
                for k, (spec, after) in enumerate(zip(lists, following, strict=True))
            ]
            changes = {
                (k, axis): (classes.get((k, axis)), start, (following[k].shape or ())[axis])
                for (k, axis), start in starts.items()
                if (k, axis) in classes or (following[k].shape or ())[axis] != start
            }
            kinds = list(dict.fromkeys(changes.values()))
            refined = {axis: kinds.index(kind) for axis, kind in changes.items()}
            if (refined, joined) == (classes, lists):
                break
            self._classes[node], classes, lists = refined, refined, joined
        shapes = self._state_shapes(node, starts, classes)
        for k, value in enumerate(node.outputs):
            spec = following[k] if k in histories else lists[k]
            self._set(value, spec if spec.depth else Spec(spec.dtype, shapes[k]))

    def _state_shapes(
        self, node: Loop, starts: Mapping[_Axis, Any], classes: Mapping[_Axis, int]
    ) -> list[Any]:
        names = {kind: self._new() for kind in dict.fromkeys(classes.values())}
        sizes = {axis: names[classes[axis]] if axis in classes else n for axis, n in starts.items()}
        return [
            value.spec.shape
            and tuple(sizes.get((k, axis)) for axis in range(len(value.spec.shape)))
            for k, value in enumerate(node.state)
        ]

    def _iteration(self, node: Loop, lists: Sequence[Spec], shapes: Sequence[Any]) -> None:
        for k, value in enumerate(node.state):
            span = self._counting_span(node, k)
            tensor = Spec(value.spec.dtype, shapes[k], span and (self._new(*span),))
            self._set(value, lists[k] if value.spec.depth else tensor)
        for block in node.blocks:
            self._block(block)

    def _lasting(self, items: Spec) -> Spec:
        """What can be said of a list here."""
        return with_sizes(
            items._replace(entries=None), lambda n: n if self._is_visible(n) else None
        )

    def _counting_span(self, loop: Loop, position: int) -> tuple[int, int] | None:
        """The values that the body sees of a counter, which goes up while it is below a limit."""
        counter, start = loop.state[position], self[loop.inputs[position]].entries
        if counter.spec.shape != () or counter.spec.dtype not in dtypes.INDICES or not start:
            return None
        tests = [node for node in loop.test.nodes if isinstance(node, Instruction)]
        values = (value for node in tests for value in (*node.inputs, *node.outputs))
        if len(tests) < len(loop.test.nodes) or any(x.spec.shape != () for x in values):
            return None  # It might take a size from the value that ends the loop.
        makers = {v: n for n in (*tests, *loop.body.nodes) for v in n.outputs}
        step = _operands(makers.get(loop.body.results[position]), ADD)
        required = list(loop.test.results)
        for condition in required:
            required += _operands(makers.get(condition), AND)
        pairs = [pair for x in required if (pair := _operands(makers.get(x), LESS))]
        limits = [limit for x, limit in pairs if x is counter]
        if not (limits and step and step[0] is counter and step[1].spec.integers):
            return None
        is_outer = limits[0] not in makers and limits[0] not in loop.state
        end = (self[limits[0]].entries if is_outer else None) or (counter.spec.dtype.max,)
        least, most, stride = bounds(start[0])[0], bounds(end[0])[1] - 1, step[1].spec.integers[0]
        if not 0 < stride <= counter.spec.dtype.max - most or most <= least:
            return None
        return least, most - (most - least) % stride if isinstance(start[0], int) else most


def _has_named_entries(spec: Spec) -> bool:
    is_small = 0 < spec.least_size <= _MOST_NAMED_ENTRIES
    return is_small and spec.dtype in dtypes.INDICES and not spec.depth


def _with_entries_at(positions: Container[int], node: Node, inputs: Sequence[Spec]) -> list[Spec]:
    """Elsewhere, a name for an element would be taken for its value."""
    return [
        spec if k in positions else spec._replace(entries=value.spec.entries)
        for k, (spec, value) in enumerate(zip(inputs, node.inputs, strict=True))
    ]


def _operands(node: Node | None, primitive: Primitive) -> Values:
    return node.inputs if isinstance(node, Instruction) and node.primitive is primitive else ()


def _histories(loop: Loop) -> set[int]:
    appends = (node for node in loop.body.nodes if _operands(node, LIST_APPEND))
    appended = {node.outputs[0] for node in appends}
    return {k for k, value in enumerate(loop.body.results) if value in appended}


def _padded(sizes: Sequence[Any] | None, count: int) -> Sequence[Any]:
    return sizes if sizes is not None and len(sizes) == count else (None,) * count
