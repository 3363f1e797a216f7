"""From a region to loops and buffers.

Each instruction or fused group writes its loops or gives a lazy grid. This module decides which
grids to store, and writes the control flow around them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.compiler.codegen.arranging import Plan, plan_workspace, split_long_blocks
from autodiff.compiler.codegen.fusion import Group, fuse
from autodiff.compiler.codegen.groups import write_group
from autodiff.compiler.codegen.handing_back import NumpyForm, write_hand_back
from autodiff.compiler.codegen.hoisting import hoist_indices
from autodiff.compiler.codegen.moving import Carried, is_same, move, place_for, with_spec
from autodiff.compiler.codegen.nests import expand_nests
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Region,
    Value,
    free_values,
    walk,
)
from autodiff.compiler.stages import observe
from autodiff.loops import statements as loops
from autodiff.loops.expressions import Literal, Number
from autodiff.loops.functions import list_deliver, list_receive
from autodiff.loops.grids import Attempt, Grid, Lazy, Listed, Stored, uniform
from autodiff.loops.memory import Buffer, Index, ListSlot, Place, Storage
from autodiff.loops.printing import describe
from autodiff.loops.statements import Statement
from autodiff.loops.verifying import verify
from autodiff.loops.writer import Writer

_TALLEST_LAZY_CHAIN = 32
_ADDRESS = Spec(dtypes.int64, ())


class Routine(NamedTuple):
    """A region as statements. Its arguments are its inputs, its outputs, and then `constants`.

    The argument for a list is one int64 that holds its address.
    """

    statements: list[Statement]
    workspace: Plan
    constants: Sequence[Array] = ()
    updated: Mapping[int, int] = {}
    """For each output that is an input changed in place, the position of that input."""
    handed_back: Sequence[Instruction] = ()
    """The ops whose NumPy form it calls whatever the values are."""


def lower_region(region: Region, mutable: Collection[Value]) -> Routine:
    fused = fuse(region.blocks[0], mutable)
    lowering = _Lowering(fused, len(region.inputs), mutable)
    for position, value in enumerate(region.inputs):
        lowering.receive(value, position)
    for position, grid in enumerate(lowering.block(fused), len(region.inputs)):
        lowering.deliver(grid, position)
    block = lowering.writer.block
    return Routine(
        block, arrange(block), lowering.constants, lowering.updated, lowering.handed_back
    )


def arrange(block: list[Statement]) -> Plan:
    """Run the passes over loops, in place, and give each buffer its bytes."""
    expand_nests(observe("loops", block, verify, describe))
    hoist_indices(observe("scheduling", block, verify, describe))
    plan = plan_workspace(observe("hoisting", block, verify, describe))
    split_long_blocks(block)
    observe("splitting", block, verify, describe)
    return plan


def _used_once_in_place(top: Block) -> set[Value]:
    """The values with one user, in their own block. Only those are computed where they are used."""
    uses: Counter[Value] = Counter()
    for block in [top, *(block for node in walk(top.nodes) for block in node.blocks)]:
        own = {value for node in block.nodes for value in node.outputs}
        # An instruction that names an operand twice still computes each of its elements once.
        groups = [
            set(n.inputs) if isinstance(n, Instruction) and n.primitive.elementwise else n.inputs
            for n in block.nodes
        ]
        for value in [*block.results, *(value for group in groups for value in group)]:
            uses[value] += 1 if value in own else 2
    return {value for value, count in uses.items() if count == 1}


class _Lowering:
    def __init__(self, top: Block, input_count: int, mutable: Collection[Value]) -> None:
        self.writer = Writer()
        self.updated: dict[int, int] = {}
        self.handed_back: list[Instruction] = []
        self._changing: dict[tuple[Storage | None, tuple[int, ...]], int] = {}
        self._input_count = input_count
        self.constants: list[Array] = []
        self._first_constant = input_count + len(top.results)
        self._mutable = mutable
        self._used_once = _used_once_in_place(top)
        self._grids: dict[Value, Grid] = {}

    def receive(self, value: Value, position: int) -> None:
        spec, writer = value.spec, self.writer
        if spec.depth:
            grid: Grid = Listed(spec, slot := ListSlot())
            writer.call(list_receive(slot, _argument(_ADDRESS, position)[()]))
        else:
            grid = _argument(spec, position)
            if value in self._mutable:
                self._changing[grid.storage, grid.shape] = position
            grid = writer.copy(grid) if grid.size == 1 else grid
        self._grids[value] = grid

    def deliver(self, grid: Grid, position: int) -> None:
        if isinstance(grid, Listed):
            self.writer.assign(_argument(_ADDRESS, position)[()], list_deliver(grid.slot))
            return
        buffer = grid.storage if isinstance(grid, Stored) else None
        if (buffer, grid.shape) in self._changing:
            self.updated[position - self._input_count] = self._changing.pop((buffer, grid.shape))
        elif (
            isinstance(buffer, Buffer)
            and buffer.argument is None
            and not buffer.borrowed
            and buffer.size == grid.size
        ):
            buffer.argument = position  # It is then computed in the caller's array from the start.
        else:
            self.writer.fill(_argument(grid.spec, position), grid)

    def grid(self, value: Value) -> Grid:
        if value not in self._grids:
            array = value.constant
            assert array is not None
            if array.size <= 1 or value.is_stand_in:
                self._grids[value] = uniform(value.spec, array.flat[0].item() if array.size else 0)
            elif array.ndim == 1 and value.spec.is_known:
                self._grids[value] = self._small_vector(value)
            else:
                self._grids[value] = self._constant_argument(value)
        return self._grids[value]

    def _constant_argument(self, value: Value) -> Stored:
        assert value.constant is not None
        self.constants.append(value.constant)
        return _argument(value.spec, self._first_constant + len(self.constants) - 1)

    def _small_vector(self, value: Value) -> Grid:
        """Axes and sizes are read at known places, which gives literals, or else not at all."""
        passed: list[Stored] = []

        def element(place: Place) -> Number:
            index = Index() + place[0]
            if not index.terms and value.spec.entries is not None:
                return Literal(value.spec.entries[index.constant], value.spec.dtype)
            passed[:] = passed or [self._constant_argument(value)]
            return passed[0][place]

        return Lazy(value.spec, element)

    def block(self, block: Block) -> list[Grid]:
        for node in block.nodes:
            self.writer.origin = node.origin
            inputs = [self.grid(value) for value in node.inputs]
            if isinstance(node, Instruction):
                outputs = self._instruction(node, inputs)
            elif isinstance(node, Group):
                outputs = self._results(node, inputs, write_group(self.writer, node, inputs))
            elif isinstance(node, Loop):
                outputs = self._loop(node, inputs)
            else:
                outputs = self._branch(node, inputs[0])
            self._grids.update(zip(node.outputs, outputs, strict=True))
        return [self.grid(value) for value in block.results]

    def _instruction(self, node: Instruction, inputs: list[Grid]) -> list[Grid]:
        native, specs = node.primitive.native, [value.spec for value in node.outputs]
        assert native is not None
        result = specs[0] if len(specs) == 1 else specs or None
        found = native(self.writer, result, *inputs, **node.attributes)
        if isinstance(found, Attempt):
            return self._finished(node, inputs, found)
        grids = [found] if len(specs) == 1 else list(found or ())
        return grids if node.primitive.updates else self._results(node, inputs, grids)

    def _finished(self, node: Instruction, inputs: list[Grid], attempt: Attempt) -> list[Grid]:
        self.constants.append(np.array([NumpyForm(node, len(self.writer.iterations))]))
        function = _argument(_ADDRESS, self._first_constant + len(self.constants) - 1)
        if attempt.is_done == Literal(False, dtypes.bool):
            self.handed_back.append(node)
        write_hand_back(self.writer, attempt, inputs, function.address())
        return list(attempt.results)

    def _results(self, node: Node, inputs: list[Grid], grids: list[Grid]) -> list[Grid]:
        read = [grid.reads for grid in inputs]
        changing = [r for r, value in zip(read, node.inputs, strict=True) if value in self._mutable]
        return [
            self._settled(value, grid, read if value in self._mutable else changing)
            for value, grid in zip(node.outputs, grids, strict=True)
        ]

    def _settled(self, value: Value, grid: Grid, forbidden: list[frozenset[Storage]]) -> Grid:
        """The grid, stored if it must be: it may not go on reading what is `forbidden`."""
        if isinstance(grid, Listed):
            return grid
        must_store = any(not grid.reads.isdisjoint(reads) for reads in forbidden)
        if isinstance(grid, Lazy):
            is_shared = grid.cost > 0 and value not in self._used_once
            must_store |= is_shared or grid.size == 1 or grid.height > _TALLEST_LAZY_CHAIN
            must_store |= value in self._mutable
        if must_store:
            grid = self.writer.copy(grid)
        return grid if grid.spec is value.spec else with_spec(grid, value.spec)

    def _loop(self, node: Loop, initial: list[Grid]) -> list[Grid]:
        writer = self.writer
        carried = Carried(writer)
        state = [
            with_spec(grid, value.spec) if value in self._mutable else carried.add(value.spec, grid)
            for value, grid in zip(node.state, initial, strict=True)
        ]
        self._grids.update(zip(node.state, state, strict=True))
        around = writer.iterations
        writer.iterations = (*around, self._grids[node.iteration][()])
        test: list[Statement] = []
        body: list[Statement] = []
        with writer.into(test):
            condition = self.block(node.test)[0][()]
        with writer.into(body):
            carried.advance(state, self.block(node.body))
        writer.iterations = around
        work = sum(_work(inner) for block in node.blocks for inner in walk(block.nodes))
        writer.block.append(loops.Repeat(test, condition, body, work + 1))
        return state

    def _branch(self, node: Node, predicate: Grid) -> list[Grid]:
        writer = self.writer
        statement = loops.If(predicate[()])
        sides, results = (statement.then, statement.otherwise), []
        for side, block in zip(sides, node.blocks, strict=True):
            with writer.into(side):
                results.append(self.block(block))
        # A mutable value that one side hands on stays where it is. The other side writes there.
        spare = [self._grids[value] for value in free_values([node]) if value in self._mutable]
        outputs = []
        for value, *pair in zip(node.outputs, *results, strict=True):
            found = [
                g for g in spare if value in self._mutable and any(is_same(g, r) for r in pair)
            ]
            spare = [grid for grid in spare if not (found and is_same(grid, found[0]))]
            outputs.append(
                with_spec(found[0], value.spec) if found else place_for(writer, value.spec)
            )
        for side, block, grids in zip(sides, node.blocks, results, strict=True):
            real = [k for k, value in enumerate(block.results) if not value.is_stand_in]
            with writer.into(side):
                move(writer, [outputs[k] for k in real], [grids[k] for k in real])
        writer.block.append(statement)
        return outputs


def _argument(spec: Spec, position: int) -> Stored:
    return Stored(spec, Buffer(spec.dtype, spec.least_size, argument=position))


def _work(node: Node) -> int:
    if isinstance(node, Group):
        return sum(map(_work, node.members))
    if not isinstance(node, Instruction):
        return 0
    operands = node.inputs[1:] if node.primitive.updates else node.outputs
    return (
        1
        + sum(value.spec.least_size for value in operands)
        + (sum(value.spec.least_size for value in node.inputs) if node.primitive.fresh else 0)
    )
