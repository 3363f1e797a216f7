"""Infer every spec again from those of the inputs, and fold away what that makes known.

With the fed shapes, shape arithmetic and unbroadcasting vanish. A loop's state gets the most exact
spec that holds in every iteration. An op that cannot take its inputs becomes a `Fail`, since it may
sit in a branch that never runs; what it would have given is blank, and so is all that follows.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Shape, Spec, least_shape
from autodiff.compiler.intrinsics import FAIL, SETTLE, blank
from autodiff.compiler.naming import without_names
from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Loop,
    Node,
    Program,
    Slot,
    Value,
    Values,
    constant,
    instruction,
)
from autodiff.graph import kernels
from autodiff.graph.op_types import Effect
from autodiff.loops.names import names_in
from autodiff.ops.lists.lists import HISTORY_READ

_MOST_FOLDED_ELEMENTS = 1024
_MOST_FOLDED_INDICES = 1 << 20


def specialize(
    program: Program, feeds: Sequence[Shape], variables: Sequence[Shape | bool]
) -> Program:
    """The program for these shapes of the feeds and variables. False is an uninitialized one.

    A size may be a name.
    """
    inference = _Inference()
    known = inference.known
    for feed, shape in zip(program.feeds, feeds, strict=True):
        known[feed] = _parameter(feed.spec.like(shape))
    for slot, found in zip(program.variables, variables, strict=True):
        spec = slot.value.spec
        known[slot.value] = _parameter(
            spec._replace(blank=True) if isinstance(found, bool) else spec.like(found)
        )
        known[slot.is_initialized] = inference.constant(np.array(found is not False))
    nodes: list[Node] = []
    results = inference.block(program.block, nodes)
    first_flag = len(results) - len(program.maybe_initialized)
    flags = zip(program.maybe_initialized, results[first_flag:], strict=True)
    unsure = {name: flag for name, flag in flags if flag.spec.integers != (True,)}
    results = (*results[:first_flag], *unsure.values())
    return replace(
        program,
        feeds=tuple(known[feed] for feed in program.feeds),
        variables=tuple(
            Slot(name, known[value], known[flag]) for name, value, flag in program.variables
        ),
        block=Block(tuple(nodes), tuple(_zeros(v.spec) if _is_blank(v) else v for v in results)),
        maybe_initialized=tuple(unsure),
        is_specialized=True,
    )


def _parameter(spec: Spec) -> Value:
    if not names_in(spec):
        return Value(spec)
    return Value(without_names(spec), named=spec)


def _is_worth_folding(result: Spec, arrays: Sequence[Array]) -> bool:
    """Constant masks and indices go further, since static shapes follow from their values."""
    if result.depth:
        return False
    if result.size is not None and result.size <= _MOST_FOLDED_ELEMENTS:
        return True
    largest = max((array.size for array in arrays), default=0)
    return not result.dtype.is_inexact and result.least_size <= largest <= _MOST_FOLDED_INDICES


def _is_blank(value: Value) -> bool:
    return value.spec.blank and not value.spec.depth


def _has_blank(found: list[Spec]) -> bool:
    for spec in found:  # noqa: SIM110 (A generator would be made twice for every op.)
        if spec.blank and not spec.depth:
            return True
    return False


def _zeros(spec: Spec) -> Value:
    """A stand-in for a value that nothing will look at. It takes no memory."""
    zero = np.array(b"" if spec.dtype is dtypes.string else 0, spec.dtype.numpy)
    array = np.broadcast_to(zero, least_shape(spec.shape))
    return Value(Spec(spec.dtype, array.shape), array, is_stand_in=True)


def _handed_over(values: Values, wanted: Sequence[Spec]) -> Values:
    """The values as they cross into or out of a block, where each must be a real one."""
    return tuple(
        _zeros(spec) if _is_blank(v) else v for v, spec in zip(values, wanted, strict=True)
    )


class _Inference:
    def __init__(self) -> None:
        self.known: dict[Value, Value] = {}
        self._constants: dict[Any, Value] = {}
        # Starting each visit to a loop from the last one keeps nested fixpoints from multiplying.
        self._loop_states: dict[Loop, list[Spec]] = {}

    def constant(self, array: Array) -> Value:
        """One value for all small constants that are equal, so that their uses can be merged."""
        if array.size > specs.MOST_ENTRIES or array.dtype == object:
            return constant(array)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._constants:
            self._constants[key] = constant(array)
        return self._constants[key]

    def value(self, old: Value) -> Value:
        if old.is_stand_in:  # The program has been through here before.
            return Value(old.spec._replace(blank=True))
        if (new := self.known.get(old)) is None:
            new = self.known[old] = old if old.constant is None else self.constant(old.constant)
        return new

    def block(self, block: Block, nodes: list[Node]) -> Values:
        for node in block.nodes:
            inputs = tuple(map(self.value, node.inputs))
            if isinstance(node, Instruction):
                outputs = self._instruction(node, inputs, nodes)
            elif isinstance(node, Loop):
                outputs = self._loop(node, inputs, nodes)
            else:
                outputs = self._branch(node, inputs[0], nodes)
            self.known.update(zip(node.outputs, outputs, strict=True))
        return tuple(map(self.value, block.results))

    def _instruction(self, node: Instruction, inputs: Values, nodes: list[Node]) -> Values:
        primitive, given = node.primitive, [value.spec for value in inputs]
        if primitive is SETTLE:  # A variable with no value must not hide the others.
            inputs = _handed_over(inputs, given)
        elif _has_blank(given):
            return inputs[:1] if primitive.updates else self._blanks(node, nodes)
        try:
            found = primitive.outputs(given, node.attributes)
        except (TypeError, ValueError) as error:
            return self._failure(node, f"{error} (inputs: {'; '.join(map(str, given))})", nodes)
        if primitive.effect is Effect.CHECK and not found and not primitive.may_fail(given):
            return ()
        if _has_blank(found):
            if primitive is HISTORY_READ:
                return self._blanks(node, nodes)
            return self._failure(node, "no element of the TensorArray has been written", nodes)
        if (
            primitive.shortcut
            and (same := primitive.shortcut(*found, *given, **node.attributes)) is not None
        ):
            return (inputs[same],)
        if node.is_pure and (folded := self._folded(node, inputs, found)):
            return folded
        outputs = tuple(map(Value, found))
        nodes.append(Instruction(inputs, outputs, node.origin, (), primitive, node.attributes))
        return outputs

    def _folded(self, node: Instruction, inputs: Values, found: list[Spec]) -> Values:
        if all(spec.is_known for spec in found):
            return tuple(self._or_constant(Value(spec)) for spec in found)
        arrays = [value.constant for value in inputs if value.constant is not None]
        if len(arrays) < len(inputs):
            return ()
        if not all(_is_worth_folding(spec, arrays) for spec in found):
            return ()
        try:
            results = kernels.evaluate(
                node.primitive, arrays, [v.spec for v in inputs], found, node.attributes
            )
        except (ArithmeticError, LookupError, MemoryError, ValueError):
            return ()  # It raises again, with its line, if a run gets there.
        return tuple(self.constant(np.array(result, order="C")) for result in results)

    def _failure(self, node: Instruction, message: str, nodes: list[Node]) -> Values:
        nodes.append(instruction(FAIL, [], node.origin, message=message))
        return self._blanks(node, nodes)

    def _blanks(self, node: Node, nodes: list[Node]) -> Values:
        return tuple(blank(value.spec, node.origin, nodes) for value in node.outputs)

    def _branch(self, node: Node, predicate: Value, nodes: list[Node]) -> Values:
        if _is_blank(predicate):
            return self._blanks(node, nodes)
        if predicate.constant is not None:
            return self.block(node.blocks[0 if predicate.constant else 1], nodes)
        sides: list[list[Node]] = [[], []]
        results = [self.block(block, side) for block, side in zip(node.blocks, sides, strict=True)]
        joined = [specs.join(a.spec, b.spec) for a, b in zip(*results, strict=True)]
        given = [_handed_over(values, joined) for values in results]
        outputs, blocks = tuple(map(Value, joined)), tuple(map(Block, map(tuple, sides), given))
        nodes.append(Branch((predicate,), outputs, node.origin, blocks))
        return tuple(map(self._or_constant, outputs))

    def _or_constant(self, value: Value) -> Value:
        array = None if value.spec.blank else value.spec.value
        return value if array is None else self.constant(array)

    def _loop(self, node: Loop, initial: Values, nodes: list[Node]) -> Values:
        state = [value.spec for value in initial]
        state = list(map(specs.join, state, self._loop_states.get(node, state)))
        while True:
            carried = tuple(map(Value, state))
            self.known.update(zip(node.state, map(self._or_constant, carried), strict=True))
            test: list[Node] = []
            step: list[Node] = []
            predicate, following = self.block(node.test, test), self.block(node.body, step)
            widened = [
                specs.join(spec, value.spec) for spec, value in zip(state, following, strict=True)
            ]
            if widened == state:
                break
            state = widened
        self._loop_states[node] = state
        predicate = _handed_over(predicate, [Spec(dtypes.bool, ())])
        following = _handed_over(following, state)
        initial = _handed_over(initial, state)
        # An endless loop has no result, not even of state that stays constant.
        is_endless = predicate[0].spec.integers == (True,)
        outputs = tuple(Value(x._replace(entries=None) if is_endless else x) for x in state)
        blocks = Block(tuple(test), predicate), Block(tuple(step), following)
        iteration = carried[node.state.index(node.iteration)]
        nodes.append(Loop(initial, outputs, node.origin, blocks, carried, iteration, node.order))
        return tuple(map(self._or_constant, outputs))
