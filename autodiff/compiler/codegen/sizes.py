"""Sizes that only the run knows, in a region: the specs that name them, and their registers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.errors import InternalError
from autodiff.base.networkx_core import UnionFind
from autodiff.base.specs import Spec
from autodiff.compiler.intrinsics import CALL_OUT
from autodiff.compiler.naming import Names, without_names
from autodiff.compiler.passes.ownership import sources_of_merges
from autodiff.compiler.program import (
    Block,
    Callout,
    Instruction,
    Loop,
    Node,
    Region,
    Value,
    Values,
    is_open,
    walk,
)
from autodiff.loops import statements
from autodiff.loops.expressions import Number, Register, cast, equal
from autodiff.loops.grids import Grid
from autodiff.loops.memory import Index, Size, as_index, as_size, bounds
from autodiff.loops.names import (
    LARGEST,
    Derived,
    ancestry,
    names_in,
    solvable_for,
    unknowns,
    with_sizes,
)
from autodiff.loops.sizing import Check
from autodiff.loops.writer import Writer


class Named(NamedTuple):
    """A region whose specs have a name in place of each open size. A list keeps None there if it
    is *ragged*, which means that each element is stored with sizes of its own."""

    inputs: Values
    block: Block
    mutable: Collection[Value]


def with_named_sizes(region: Region, mutable: Collection[Value]) -> Named:
    block = region.blocks[0]
    if not any(is_open(node) or isinstance(node, Callout) for node in walk([region])):
        return Named(region.inputs, block, mutable)
    copier = _Copier(region)
    inputs, block = copier.values(region.inputs), copier.block(block)
    return Named(inputs, block, {new for old, new in copier.copies.items() if old in mutable})


def as_callout(node: Instruction) -> Callout:
    """The callout that runs just this op."""
    plain = {x: x if x.constant is not None else Value(without_names(x.spec)) for x in node.inputs}
    outputs = tuple(Value(without_names(value.spec)) for value in node.outputs)
    inner = replace(node, inputs=tuple(map(plain.__getitem__, node.inputs)), outputs=outputs)
    inputs = tuple(value for value in plain.values() if value.constant is None)
    return Callout(inputs, outputs, node.origin, (Block((inner,), outputs),))


def _given_specs(inputs: Values) -> dict[Value, Spec]:
    """The inputs keep the names that the program gave them, where the caller can read each off."""
    sizes = names_in(*(value.sized for value in inputs))
    plain = {n.registers[0] for n in sizes if n.is_one_register}
    plain = {register for register in plain if not isinstance(register, Derived)}
    names = {size: size if plain.issuperset(size.registers) else _own_name(size) for size in sizes}
    return {value: with_sizes(value.sized, lambda n: names.get(n, n)) for value in inputs}


def _own_name(size: Index) -> Index:
    least, most = bounds(size)
    return Index.of(Register(dtypes.int64, 1, max(least, 0), min(most, LARGEST)))


class _Copier:
    def __init__(self, region: Region) -> None:
        given = _given_specs(region.inputs)
        self._given = {
            register for size in names_in(*given.values()) for register in size.registers
        }
        self._names = Names(region.blocks[0], given)
        self._list_shapes = dict(self._shapes_of_lists(region))
        self.copies: dict[Value, Value] = {}

    def _shapes_of_lists(self, region: Region) -> Iterator[tuple[Value, Any]]:
        """Lists that may be the same object are stored alike: ragged, unless all their elements
        have one shape that follows from those of the region's inputs."""
        families = UnionFind(value for value in self._names.specs if value.spec.depth)
        merges = sources_of_merges(region.blocks[0])
        groups = [(value, *sources) for value, sources in merges.items()]
        groups += (n.inputs + n.outputs for n in walk([region]) if isinstance(n, Instruction))
        for group in groups:
            families.union(*(value for value in group if value.spec.depth))
        for family in families.to_sets():
            specs = [x.spec if x in region.outputs else self._names[x] for x in family]
            shapes = {spec.shape for spec in specs if not spec.blank and spec.shape is not None}
            shape = next(iter(shapes), None)
            is_uniform = len(shapes) == 1 and not any(
                n is None or unknowns(n, self._given) for n in shape or ()
            )
            for value in family:
                yield value, shape if is_uniform or not shape else (None,) * len(shape)

    def values(self, values: Values) -> Values:
        return tuple(
            value if value.constant is not None else self._value(value) for value in values
        )

    def _value(self, value: Value) -> Value:
        if value not in self.copies:
            plain, named = value.spec, self._names[value]
            if plain.depth:
                self.copies[value] = Value(plain._replace(shape=self._list_shapes[value]))
            else:
                entries = without_names(named).entries if named.entries else None
                known = entries if entries and set(entries) != {None} else plain.entries
                self.copies[value] = Value(named._replace(entries=known), named=named)
        return self.copies[value]

    def block(self, block: Block) -> Block:
        return Block(tuple(map(self._node, block.nodes)), self.values(block.results))

    def _node(self, node: Node) -> Node:
        inputs, outputs = self.values(node.inputs), self.values(node.outputs)
        if isinstance(node, Instruction):
            checks, is_infallible = self._names.checks.get(node, []), node in self._names.infallible
            if checks is not None:
                return replace(
                    node, inputs=inputs, outputs=outputs, checks=checks, is_infallible=is_infallible
                )
            inputs = tuple(dict.fromkeys(value for value in inputs if value.constant is None))
            node = as_callout(node)
        if isinstance(node, Callout):
            return Instruction(inputs, outputs, node.origin, (), CALL_OUT, {"callout": node})
        node = replace(
            node, inputs=inputs, outputs=outputs, blocks=tuple(map(self.block, node.blocks))
        )
        if isinstance(node, Loop):
            node.state, node.iteration = self.values(node.state), self._value(node.iteration)
        return node


class Registers:
    """Sets the register of each name, once in each scope that needs it."""

    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._set: dict[Register, None] = {}

    @contextmanager
    def scope(self) -> Iterator[None]:
        count = len(self._set)
        yield
        while len(self._set) > count:
            self._set.popitem()

    def declare(self, register: Register, value: Number) -> None:
        self._writer.block.append(statements.Assign(register, value, declares=True))
        self._set[register] = None

    def ready(self, size: Any) -> Any:
        """The size, with its registers set, or None if it is yet to be found out."""
        if not isinstance(size, Index):
            return size
        if unknowns(size, self._set):
            return None
        for register in ancestry(size, self._set):
            if isinstance(register, Derived):
                self.declare(register, register.value)
        return size

    def spec(self, value: Value) -> Spec:
        return with_sizes(value.spec, self.ready) if names_in(value.spec) else value.spec

    def learn(self, name: Size, found: Any) -> None:
        """Set the unknown of a name from the number that it turned out to be."""
        if (register := solvable_for(name, self._set)) is not None:
            factor = as_index(name).factor(register)
            rest = self.ready(as_size(name - Index.of(register) * factor))
            part = found if rest == 0 else found - rest
            self.declare(register, part if factor == 1 else part // factor)
        self.ready(name)

    def learn_shape(self, value: Value, shape: Sequence[Size]) -> None:
        for name, size in zip(value.spec.static_shape, shape, strict=True):
            if name != size and self.ready(name) is not None:
                cause = "a size is {} where {} was expected"
                is_fit = equal(as_index(size), name)
                self._writer.require(is_fit, cause, size, name, error=InternalError)
            self.learn(name, as_index(size))

    def learn_entries(self, value: Value, grid: Grid) -> None:
        for position, name in enumerate(value.sized.entries or ()):
            if isinstance(name, Index) and unknowns(name, self._set):
                place = [int(k) for k in np.unravel_index(position, grid.shape)]
                self.learn(name, cast(grid[place], dtypes.int64))

    def check(self, checks: Sequence[Check]) -> None:
        for check in checks:
            for size in check.sizes:
                self.ready(size)
            self._writer.require(~check.fails, check.message, *check.details, error=check.error)
