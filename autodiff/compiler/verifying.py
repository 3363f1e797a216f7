"""Checks what every pass promises of a program, so that a broken one is found where it broke."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from autodiff.base import dtypes
from autodiff.base.specs import Spec, compatible
from autodiff.compiler.intrinsics import COPY
from autodiff.compiler.printing import Listing
from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    Values,
    reads_elements,
)

_CONDITION = Spec(dtypes.bool, ())


def verify(program: Program) -> None:
    """Raise AssertionError if it is broken. The message names values as `describe` does."""
    _Forms(program).check()
    if program.mutable:
        _Memory(program).check()


class _Walk:
    def __init__(self, program: Program) -> None:
        self.program = program

    def refuse(self, node: Node | None, cause: str, *values: Value) -> NoReturn:
        names = map(Listing(self.program).name, values)
        place = "the program's results" if node is None else node.origin
        raise AssertionError(f"{cause.format(*names) if values else cause}, in {place}")


class _Forms(_Walk):
    """Each value is set once and used in its scope, and has the type that its place calls for."""

    def check(self) -> None:
        program = self.program
        self.ever_set: set[Value] = set()
        self.visible: set[Value] = set()
        flags = () if program.is_specialized else (v.is_initialized for v in program.variables)
        self.define(None, (*program.parameters, *flags))
        self.block(None, program.block)

    def define(self, node: Node | None, values: Values) -> None:
        for value in values:
            if value in self.ever_set or value.constant is not None:
                self.refuse(node, "{} is set twice", value)
            self.ever_set.add(value)
        self.visible.update(values)

    def use(self, node: Node | None, values: Values) -> None:
        for value in values:
            if value in self.visible or value.constant is not None:
                continue
            # Until specializing gives it a stand-in, nothing sets a blank.
            if self.program.is_specialized or not value.spec.blank:
                self.refuse(node, "{} is used where it is not set", value)

    def match(self, node: Node, role: str, values: Values, wanted: Sequence[Spec]) -> None:
        if len(values) != len(wanted):
            self.refuse(node, f"{role} must be {len(wanted)} values, not {len(values)}")
        for value, spec in zip(values, wanted, strict=True):
            if value.spec != spec and not _fits(value.spec, spec):
                self.refuse(node, f"{role} must be {spec}, but {{}} is {value.spec}", value)

    def block(self, owner: Node | None, block: Block) -> None:
        for node in block.nodes:
            self.use(node, node.inputs)
            if isinstance(node, Instruction):
                self.instruction(node)
            elif isinstance(node, Loop):
                self.loop(node)
            elif isinstance(node, Branch):
                self.branch(node)
            else:
                self.region(node)
        self.use(owner, block.results)

    def leave(self, *blocks: Block) -> None:
        self.visible.difference_update(v for b in blocks for n in b.nodes for v in n.outputs)

    def instruction(self, node: Instruction) -> None:
        try:
            found = node.primitive.outputs([value.spec for value in node.inputs], node.attributes)
        except (TypeError, ValueError) as error:
            # Specializing turns an op whose shapes do not fit into a `Fail`.
            if self.program.is_specialized or isinstance(error, TypeError):
                self.refuse(node, f"{node.primitive.name} refuses its inputs: {error}")
        else:
            self.match(node, f"the outputs of {node.primitive.name}", node.outputs, found)
        self.define(node, node.outputs)

    def loop(self, node: Loop) -> None:
        state = [value.spec for value in node.state]
        self.match(node, "the first state", node.inputs, state)
        self.match(node, "the next state", node.body.results, state)
        self.match(node, "the last state", node.outputs, state)
        self.match(node, "the condition", node.test.results, [_CONDITION])
        if node.iteration not in node.state:
            self.refuse(node, "the iteration, {}, is not in the state", node.iteration)
        self.define(node, node.state)
        self.block(node, node.test)
        self.block(node, node.body)
        self.leave(*node.blocks)
        self.visible.difference_update(node.state)
        self.define(node, node.outputs)

    def branch(self, node: Branch) -> None:
        self.match(node, "the condition", node.inputs, [_CONDITION])
        if len(node.blocks) != 2:
            self.refuse(node, f"a branch must have 2 sides, not {len(node.blocks)}")
        for side in node.blocks:
            self.match(node, "a side's results", side.results, [v.spec for v in node.outputs])
            self.block(node, side)
            self.leave(side)
        self.define(node, node.outputs)

    def region(self, node: Node) -> None:
        if [block.results for block in node.blocks] != [node.outputs]:
            self.refuse(
                node, "a region or a callout must have one block, whose results are its outputs"
            )
        outer, self.visible = self.visible, set(node.inputs)
        self.block(node, node.blocks[0])
        self.visible = outer
        self.visible.update(node.outputs)


def _fits(a: Spec, b: Spec) -> bool:
    is_same_kind = a.dtype is b.dtype and a.depth == b.depth
    return is_same_kind and (a.blank or b.blank or compatible(a.shape, b.shape))


class _Memory(_Walk):
    """What `passes.ownership` promises. That pass goes backward, and this check goes forward.

    `owned` is the mutable values that a block may consume: those set in its own iteration.
    """

    def check(self) -> None:
        self.mutable = self.program.mutable
        self.consumed: set[Value] = set()
        self.views: dict[Value, set[Value]] = {}
        tables = {variable.value for variable in self.program.journaled}
        for value in self.mutable.intersection(self.program.parameters) - tables:
            self.refuse(None, "{} is mutable, but the caller's", value)
        self.nodes(self.program.block, tables)
        self.read(None, self.program.block.results)

    def read(self, node: Node | None, values: Values) -> None:
        is_copy = isinstance(node, Instruction) and node.primitive is COPY
        for value in values:
            if value in self.views and not is_copy:
                self.refuse(node, "{} shares the memory of a mutable value", value)
            if value in self.consumed or not self.consumed.isdisjoint(self.views.get(value, ())):
                self.refuse(node, "{} is used after its memory was consumed", value)

    def hand_on(self, node: Node, values: Values, targets: Values, owned: set[Value]) -> None:
        for value, target in zip(values, targets, strict=True):
            self.read(node, (value,))
            if target in self.mutable:
                self.consume(node, value, owned)
            elif value in self.mutable:
                self.refuse(node, "{} shares the memory of {}", target, value)

    def consume(self, node: Node, value: Value, owned: set[Value]) -> None:
        if value not in self.mutable:
            self.refuse(node, "{} is consumed, but is not mutable", value)
        if value not in owned:
            self.refuse(node, "{} is consumed in a loop that needs it again", value)
        self.consumed.add(value)

    def nodes(self, block: Block, owned: set[Value]) -> None:
        for node in block.nodes:
            if isinstance(node, Instruction):
                self.instruction(node, owned)
            elif isinstance(node, Loop):
                self.loop(node, owned)
            elif isinstance(node, Branch):
                self.branch(node, owned)
            else:
                self.nodes(node.blocks[0], owned)
                self.read(node, tuple(v for v in node.outputs if v not in self.views))
            owned.update(self.mutable.intersection(node.outputs))

    def instruction(self, node: Instruction, owned: set[Value]) -> None:
        self.read(node, node.inputs if reads_elements(node) else ())
        if node.primitive.updates:
            self.consume(node, node.inputs[0], owned)
            self.read(node, node.inputs[1:])
            kept = node.inputs[1:] if node.outputs[0].spec.depth else ()
            for value in self.mutable.intersection(kept):
                self.refuse(node, "a list shares the memory of {}", value)
        elif not node.primitive.fresh:
            for value in self.mutable.intersection(node.outputs):
                self.refuse(node, "{} is mutable, but may be a view", value)
            # An element of a list never changes.
            if viewed := {v for v in node.inputs if v in self.mutable and not v.spec.depth}:
                self.views.update(dict.fromkeys(node.outputs, viewed))

    def loop(self, node: Loop, owned: set[Value]) -> None:
        self.hand_on(node, node.inputs, node.state, owned)
        own = set(self.mutable.intersection(node.state))
        self.nodes(node.test, own)
        self.read(node, (*node.test.results, *node.state))  # The loop may end here.
        self.nodes(node.body, own)
        self.hand_on(node, node.body.results, node.state, own)
        for output, value in zip(node.outputs, node.state, strict=True):
            if output in self.mutable and value not in self.mutable:
                self.refuse(node, "{} is mutable, but {} is not", output, value)

    def branch(self, node: Branch, owned: set[Value]) -> None:
        self.read(node, node.inputs)
        before, after = self.consumed, set[Value]()
        for side in node.blocks:
            self.consumed = set(before)
            self.nodes(side, owned)
            self.hand_on(node, side.results, node.outputs, owned)
            after |= self.consumed
        self.consumed = after
