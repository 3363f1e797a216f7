"""From a region to loops and buffers.

Each instruction or fused group writes its loops or gives a lazy grid. This module decides which
grids to store.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.compiler.codegen.arranging import (
    Plan,
    plan_workspace,
    reserve_large_buffers,
    split_long_blocks,
)
from autodiff.compiler.codegen.callouts import Called, Passed, sole_attempt, write_call
from autodiff.compiler.codegen.control import count_open_work, write_branch, write_loop
from autodiff.compiler.codegen.fusion import Group, fuse
from autodiff.compiler.codegen.groups import write_group
from autodiff.compiler.codegen.hoisting import hoist_indices
from autodiff.compiler.codegen.moving import with_spec
from autodiff.compiler.codegen.nests import expand_nests
from autodiff.compiler.codegen.pairs import split_complex_numbers
from autodiff.compiler.codegen.sizes import Registers, as_callout, with_named_sizes
from autodiff.compiler.codegen.views import Views
from autodiff.compiler.intrinsics import CALL_OUT
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Region,
    Value,
    Values,
    opacity,
    reads_elements,
    walk,
)
from autodiff.compiler.stages import observe
from autodiff.loops.expressions import Literal, Number, Register
from autodiff.loops.functions import list_deliver, list_drop, list_receive
from autodiff.loops.grids import Attempt, Grid, Lazy, Listed, Stored, size_of, uniform
from autodiff.loops.memory import Buffer, Index, ListSlot, Place, Storage
from autodiff.loops.names import names_in
from autodiff.loops.printing import describe
from autodiff.loops.statements import Statement
from autodiff.loops.verifying import verify
from autodiff.loops.writer import Writer
from autodiff.ops.lists.elements import put

_TALLEST_LAZY_CHAIN = 32
_ADDRESS = Spec(dtypes.int64, ())


class Routine(NamedTuple):
    """A region as statements. Its arguments are its inputs, its outputs, an array with the values
    of `sizes`, and then `constants`. That for a list is one int64 that holds its address."""

    statements: list[Statement]
    workspace: Plan
    inputs: Sequence[Spec] = ()
    outputs: Sequence[Spec] = ()
    """A tensor whose sizes do not follow from those of the inputs is given as a list of one."""
    sizes: Sequence[Register] = ()
    """The registers in the names of the inputs' sizes."""
    constants: Sequence[Array] = ()
    updated: Mapping[int, int] = {}
    """For each output that is an input changed in place, the position of that input."""
    callouts: Sequence[Node] = ()
    """What it calls Python for whatever the values are."""
    holds_blas: bool = False

    @property
    def argument_count(self) -> int:
        return len(self.inputs) + len(self.outputs) + 1 + len(self.constants)


def lower_region(region: Region, mutable: Collection[Value]) -> Routine:
    inputs, block, mutable = with_named_sizes(region, mutable)
    fused = fuse(block, mutable)
    lowering = _Lowering(fused, inputs, mutable)
    outputs = list(map(lowering.deliver, lowering.block(fused), itertools.count(len(inputs))))
    statements = lowering.writer.block
    values = (value for node in walk([region]) for value in (*node.inputs, *node.outputs))
    return Routine(
        statements,
        arrange(statements, has_complex=any(value.spec.dtype.is_complex for value in values)),
        [value.spec for value in inputs],
        outputs,
        lowering.sizes,
        lowering.constants,
        lowering.updated,
        lowering.callouts,
        lowering.writer.holds_blas,
    )


def arrange(block: list[Statement], *, has_complex: bool = False) -> Plan:
    """Run the passes over loops, in place, and give each buffer its bytes."""
    expand_nests(observe("loops", block, verify, describe))
    observe("scheduling", block, verify, describe)
    if has_complex:
        split_complex_numbers(block)
        observe("pairs", block, verify, describe)
    hoist_indices(block)
    reserve_large_buffers(observe("hoisting", block, verify, describe))
    plan = plan_workspace(block)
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
            for n in filter(reads_elements, block.nodes)
        ]
        for value in [*block.results, *(value for group in groups for value in group)]:
            uses[value] += 1 if value in own else 2
    return {value for value, count in uses.items() if count == 1}


class _Lowering:
    def __init__(self, top: Block, inputs: Values, mutable: Collection[Value]) -> None:
        self.writer = Writer()
        self.updated: dict[int, int] = {}
        self.callouts: list[Node] = []
        self.constants: list[Array] = []
        self._changing: dict[tuple[Storage | None, tuple[int, ...]], int] = {}
        self._input_count = len(inputs)
        self._first_constant = len(inputs) + len(top.results) + 1
        self.mutable = mutable
        self.in_chunk = False
        self._used_once = _used_once_in_place(top)
        self._grids: dict[Value, Grid] = {}
        self._views = Views(top, self._grids)
        self.registers = Registers(self.writer)
        names = names_in(*(value.spec for value in inputs))
        self.sizes = list(dict.fromkeys(register for name in names for register in name.registers))
        given = _argument(Spec(dtypes.int64, (len(self.sizes),)), self._first_constant - 1)
        for position, register in enumerate(self.sizes):
            self.registers.declare(register, given[[position]])
        for position, value in enumerate(inputs):
            self.bind(value, self._received(value, position))

    def _received(self, value: Value, position: int) -> Grid:
        spec, writer = value.spec, self.writer
        if opacity(value):
            return Passed(spec, position)
        if spec.depth:
            writer.call(list_receive(slot := ListSlot(), _argument(_ADDRESS, position)[()]))
            return Listed(spec, slot)
        grid = _argument(spec, position)
        if value in self.mutable:
            self._changing[grid.storage, grid.shape] = position
        return writer.copy(grid) if grid.size == 1 else grid

    def bind(self, value: Value, grid: Grid) -> None:
        self._grids[value] = grid
        if value.named:
            self.registers.learn_entries(value, grid)

    def deliver(self, grid: Grid, position: int) -> Spec:
        """Write a result to its argument, and give the spec of that."""
        spec = grid.spec
        names = [] if spec.depth else names_in(spec)
        if any(register not in self.sizes for name in names for register in name.registers):
            items = Listed(Spec(spec.dtype, (None,) * len(grid.shape), depth=1), ListSlot())
            self.writer.call(list_drop(items.slot))
            put(self.writer, items, Index(), grid)
            grid = items
        if isinstance(grid, Listed):
            self.writer.assign(_argument(_ADDRESS, position)[()], list_deliver(grid.slot))
            return grid.spec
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
            self.writer.fill(_argument(spec, position), grid)
        return spec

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
            self._store_views(node)
            inputs = [self.grid(value) for value in node.inputs]
            if isinstance(node, Instruction):
                outputs = self._instruction(node, inputs)
            elif isinstance(node, Group):
                outputs = self._results(node, inputs, write_group(self.writer, node, inputs))
            elif isinstance(node, Loop):
                outputs = list(map(self._shaped, node.outputs, write_loop(self, node, inputs)))
            else:
                outputs = write_branch(self, node, inputs[0])
            for value, grid in zip(node.outputs, outputs, strict=True):
                self.bind(value, grid)
            count_open_work(self.writer, node)
        self._store_views(None)
        return [self.grid(value) for value in block.results]

    def _store_views(self, before: Node | None) -> None:
        for value in self._views.close_before(before):
            self._grids[value] = self.writer.copy(self._grids[value])

    def _instruction(self, node: Instruction, inputs: list[Grid]) -> list[Grid]:
        if node.primitive is CALL_OUT:
            return self._callout(node, inputs)
        found = self._native(node, inputs)
        if isinstance(found, Attempt):
            callout = as_callout(node)
            if found.is_done == Literal(False, dtypes.bool):
                self.callouts.append(callout)
            given = {
                x: grid for x, grid in zip(node.inputs, inputs, strict=True) if x.constant is None
            }
            return self._finished(found, callout, list(given.values()))
        grids = [found] if len(node.outputs) == 1 else list(found or ())
        return grids if node.primitive.updates else self._results(node, inputs, grids)

    def _native(self, node: Instruction, inputs: list[Grid]) -> Any:
        assert node.primitive.native is not None
        self.registers.check(node.checks or ())
        for items in (value for value in node.inputs if value.spec.depth):
            self.registers.spec(items)  # Its elements may be measured.
        specs = list(map(self.registers.spec, node.outputs))
        if node.primitive.size_inputs and specs[0].is_static:
            self.writer.require_few(size_of(specs[0].static_shape))  # A view allocates nothing.
        if node.primitive.elementwise and any(names_in(x.spec) for x in inputs):
            inputs = [self.writer.stretched(x, specs[0].static_shape) for x in inputs]
        result = specs[0] if len(specs) == 1 else specs or None
        return node.primitive.native(self.writer, result, *inputs, **node.attributes)

    def _call(self, callout: Node, inputs: list[Grid]) -> list[Grid]:
        self.constants.append(np.array([Called(callout, inputs, len(self.writer.iterations))]))
        function = _argument(_ADDRESS, self._first_constant + len(self.constants) - 1)
        return write_call(self.writer, callout, inputs, function.address())

    def _finished(self, attempt: Attempt, callout: Node, inputs: list[Grid]) -> list[Grid]:
        with self.writer.when(~attempt.is_done):
            for target, found in zip(attempt.results, self._call(callout, inputs), strict=True):
                self.writer.fill(target, found)
        return list(attempt.results)

    def _callout(self, node: Instruction, inputs: list[Grid]) -> list[Grid]:
        callout = node.attributes["callout"]
        if (only := sole_attempt(callout)) is not None:
            given = dict(zip(callout.inputs, inputs, strict=True))
            attempt = self._native(only, [given.get(x) or self.grid(x) for x in only.inputs])
            kept = [
                x
                for x, y in zip(attempt.results, only.outputs, strict=True)
                if y in callout.outputs
            ]
            return self._finished(attempt._replace(results=kept), callout, inputs)
        self.callouts.append(callout)
        pairs = zip(node.outputs, self._call(callout, inputs), strict=True)
        return [self._settled(value, grid, [grid.reads]) for value, grid in pairs]

    def _results(self, node: Node, inputs: list[Grid], grids: list[Grid]) -> list[Grid]:
        read = [grid.reads for grid in inputs]
        pairs = zip(read, node.inputs, strict=True)
        changing = [r for r, x in pairs if x in self.mutable or x in self._views.open]
        has_list = any(value.spec.depth for value in node.inputs)
        for k, value in enumerate(node.outputs):
            is_now = has_list or value.spec.least_size == 1
            forbidden = read if value in self.mutable else changing if is_now else []
            grids[k] = self._settled(value, grids[k], forbidden)
            if not value.spec.depth and any(r & grids[k].reads for r in changing):
                self._views.open[value] = None
        return grids

    def _shaped(self, value: Value, grid: Grid) -> Grid:
        """The grid under the value's names, which get the sizes that it has turned out to have."""
        if isinstance(grid, Listed) or grid.spec.shape == value.spec.shape:
            return grid
        self.registers.learn_shape(value, grid.shape)
        return with_spec(grid, value.spec)

    def _settled(self, value: Value, grid: Grid, forbidden: list[frozenset[Storage]]) -> Grid:
        """The grid, stored if it must be: it may not go on reading what is `forbidden`."""
        if isinstance(grid, Listed):
            return grid
        grid = self._shaped(value, grid)
        must_store = any(not grid.reads.isdisjoint(reads) for reads in forbidden)
        if isinstance(grid, Lazy):
            is_shared = grid.cost > 0 and value not in self._used_once
            must_store |= is_shared or grid.size == 1 or grid.height > _TALLEST_LAZY_CHAIN
            must_store |= value in self.mutable
        if must_store:
            grid = self.writer.copy(grid)
        return grid if grid.spec is value.spec else with_spec(grid, value.spec)


def _argument(spec: Spec, position: int) -> Stored:
    return Stored(spec, Buffer(spec.dtype, size_of(spec.static_shape), argument=position))
