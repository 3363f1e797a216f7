"""Finds a Jacobian's pattern, by carrying patterns from x through the ops that lead to y.

The result may hold too much but never too little, whatever is fed: an op with no sparsity rule
counts as dense, a choice as both of its branches, and a loop as any number of iterations unless its
trip count is a constant.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.specs import Array, Spec
from autodiff.gradients.registry import RULES, follows_functions, has_float_output, rule_name
from autodiff.gradients.sweep import Paths
from autodiff.graph.building import build_like, building_in
from autodiff.graph.composites import Composite
from autodiff.graph.functions import choice_of, exits, functions_of, loop_of, possible_functions
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Graph, Operation, Tensor, origin_of
from autodiff.ops.base.conversion import from_array
from autodiff.ops.base.sources import placeholder
from autodiff.transforms.constants import Constants, evaluated
from autodiff.transforms.forward import forward_paths, in_turn, is_alias, looked_up
from autodiff.transforms.pattern_rules import PatternRule, integer_inputs, note_zeros, rule_for
from autodiff.transforms.patterns import (
    Pattern,
    TooDense,
    fitted,
    from_pairs,
    has_elements,
    row_count,
    spread,
    union,
)

_MOST_FOLLOWED_OPS = 5000
"""After so many ops in loops, the remaining iterations are no longer followed one by one."""
_MOST_ROUNDS = 16
"""A loop variable whose pattern still grows after so many iterations counts as dense."""

_Found = Iterable[tuple[Tensor, Pattern | None]]
_State = list[Pattern | None]
"""The patterns of a loop's variables."""


def find_pattern(y: Tensor, x: Tensor) -> Pattern:
    search, width = _Search(forward_paths([x], [y]), Constants([x])), row_count(x.spec)
    search.found[x] = from_pairs(np.arange(width), np.arange(width), (width, width))
    search.run(search.paths.open_ops())
    if (found := search.get(y)) is None:
        return from_pairs(np.arange(0), np.arange(0), (row_count(y.spec), width))
    pattern = found.tocsr()
    pattern.sum_duplicates()
    return pattern


class _Search:
    def __init__(self, paths: Paths, constants: Constants) -> None:
        self.paths = paths
        self.found: dict[Tensor, Pattern | None] = {}
        self._constants = constants
        self._ops_in_loops = 0
        self._twins: set[Operation] = set()
        self._expansions: dict[Operation, tuple[list[Tensor], list[Operation]]] = {}

    def get(self, tensor: Tensor) -> Pattern | None:
        return looked_up(tensor, self.found, self.paths)

    def run(self, ops: Iterable[Operation]) -> None:
        for op in in_turn(ops, self.paths):
            if any(y in self.paths.xs for y in op.outputs):
                continue
            self._constants.forget_outputs(op)
            try:
                self.found.update(self._outputs(op))
            except TooDense as error:
                raise ValueError(
                    f"The Jacobian is not sparse: its pattern takes {error} at the {origin_of(op)}"
                ) from None

    def _outputs(self, op: Operation) -> _Found:
        if follows_functions(op):
            return (self._loop(loop) if (loop := loop_of(op)) else self._branches(op)).items()
        if all(self.get(x) is None for x in op.inputs):
            return [(y, None) for y in op.outputs]
        x, y = op.inputs[0], op.outputs[0]
        if is_alias(op):
            return [self._passed_on(x, y)]
        if (gradient := RULES.get(rule_name(op))) is not None and gradient.transparent:
            return [(y, fitted(self.get(x), x.spec, y.spec))]  # It has the slope but not the zeros.
        if internals(op).gradient_name or internals(op).gradient_function or functions_of(op):
            return self._shares(op, None)
        if (twin := self._with_shapes(op)) is not None:
            self.found.update(self._outputs(twin))
            return list(map(self._passed_on, twin.outputs, op.outputs))
        rule = rule_for(op)
        if rule is None and isinstance(op.definition, Composite):
            return self._through_expansion(op)
        return self._shares(op, rule)

    def _shaped(self, tensor: Tensor) -> Spec:
        return self._constants.shapes.get(tensor, tensor.spec)

    def _passed_on(self, x: Tensor, y: Tensor) -> tuple[Tensor, Pattern | None]:
        """Give `y`, which has the value of `x`, all that is known of that."""
        if not has_elements(self._shaped(x)):
            return y, fitted(self.get(x), x.spec, y.spec)
        if not has_elements(y.spec):
            self._constants.shapes[y] = self._shaped(x)
        self._constants.set_support(y, self._constants.support(x, rely=False), [x])
        return y, self.get(x)

    def _with_shapes(self, op: Operation) -> Operation | None:
        """The op again in a graph of its own, if constants tell shapes that its graph lacks."""
        tensors = (*op.inputs, *op.outputs)
        if all(x.spec.is_static for x in tensors) or any(x.spec.depth for x in tensors):
            return None
        if op in self._twins or op.definition.effect is not Effect.NONE:
            return None
        values = [self._constants.peek(x) for x in op.inputs]
        pairs = list(zip(op.inputs, values, strict=True))
        if any(value is None and not self._shaped(x).is_static for x, value in pairs):
            return None
        with Graph().as_default():
            inputs = [
                placeholder(x.dtype, self._shaped(x).shape)
                if value is None
                else from_array(np.array(self._constants.get(x)))
                for x, value in pairs
            ]
            try:
                twin = build_like(op, inputs)
            except ValueError:
                return None  # It raises again, with its line, if a run gets there.
        twin.line = op.line
        self._twins.add(twin)
        for x, stand_in in zip(op.inputs, inputs, strict=True):
            self.found.update([self._passed_on(x, stand_in)])
        if rule_for(twin) and (integers := integer_inputs(twin, self._constants)):
            _measure(twin, integers)
        return twin

    def _shares(self, op: Operation, rule: PatternRule | None) -> _Found:
        rule = rule if all(has_elements(x.spec) for x in (*op.inputs, *op.outputs)) else None
        shares = []
        for position, x in enumerate(op.inputs):
            if (pattern := self.get(x)) is not None:
                exact = rule(op, position, pattern, self._constants) if rule else None
                shares.append(exact or [spread(pattern, row_count(y.spec)) for y in op.outputs])
        note_zeros(op, rule, self._constants)
        return [(y, union(share[k] for share in shares)) for k, y in enumerate(op.outputs)]

    def _through_expansion(self, op: Operation) -> _Found:
        if op not in self._expansions:
            assert isinstance(op.definition, Composite)
            first = len(op.body.ops)
            with building_in(op.body, forward_op=op, overrides={}):
                outputs = op.definition.expand_here(op.inputs, op.attributes)
            self._expansions[op] = outputs, op.body.ops[first:]
        outputs, ops = self._expansions[op]
        self.run(filter(has_float_output, ops))
        return list(map(self._passed_on, outputs, op.outputs))

    def _branches(self, op: Operation) -> dict[Tensor, Pattern | None]:
        choice = choice_of(op)
        taken = None if choice is None else self._constants.get(choice)
        branches = possible_functions(op, None if taken is None else bool(taken))
        for branch in branches:
            self.run(self.paths.ops[branch])
        sides = list(map(exits, branches))
        return {
            y: union(fitted(self.get(side[y]), side[y].spec, y.spec) for side in sides if y in side)
            for y in op.outputs
            if y in self.paths
        }

    def _loop(self, body: Function) -> dict[Tensor, Pattern | None]:
        moving = [variable for variable in body.variables if variable.current in self.paths]
        state = [fitted(self.get(v.initial), v.initial.spec, v.current.spec) for v in moving]
        stacks = dict.fromkeys(stack for stack in body.kept if stack in self.paths)

        def iterate(state: _State) -> _State:
            self.found.update(zip((v.current for v in moving), state, strict=True))
            self.run(self.paths.ops[body])
            self._ops_in_loops += len(self.paths.ops[body])
            for stack, earlier in stacks.items():
                x = body.kept[stack]
                stacks[stack] = union([earlier, fitted(self.get(x), x.spec, stack.spec)])
            return [fitted(self.get(v.following), v.following.spec, v.current.spec) for v in moving]

        values = [self._constants.peek(variable.initial) for variable in body.variables]
        while (goes_on := self._enter(body, values)) and self._ops_in_loops < _MOST_FOLLOWED_OPS:
            if all(map(_is_full, state)):
                break
            state = iterate(state)
            values = [self._constants.peek(variable.following) for variable in body.variables]
        if goes_on is not False:
            self._enter(body, [None] * len(values))
            state = _settled(iterate, state)
        self._constants.forget(body)
        finals = zip(moving, state, strict=True)
        return {v.final: fitted(p, v.current.spec, v.final.spec) for v, p in finals} | stacks

    def _enter(self, body: Function, values: list[Array | None]) -> bool | None:
        """Start an iteration with what is known of the variables. Return the test, if known."""
        self._constants.forget(body)
        for variable, value in zip(body.variables, values, strict=True):
            self._constants.assume(variable.current, value, [variable.initial, variable.following])
        goes_on = self._constants.get(body.predicate)
        return None if goes_on is None else bool(goes_on)


def _measure(op: Operation, integers: dict[int, Array]) -> None:
    """Learn the shapes of results that depend on the values of the integer inputs alone."""
    if not all(y.spec.is_static for y in op.outputs):
        arrays = [integers.get(k, np.zeros(x.spec.static_shape)) for k, x in enumerate(op.inputs)]
        for y, array in zip(op.outputs, evaluated(op, arrays), strict=True):
            y.set_shape(None if array is None else array.shape)


def _settled(iterate: Callable[[_State], _State], state: _State) -> _State:
    """The patterns that hold after any number of iterations."""
    for rounds in itertools.count():
        wider = list(map(union, zip(state, iterate(state), strict=True)))
        grew = [_count(new) > _count(old) for new, old in zip(wider, state, strict=True)]
        if not any(grew):
            break
        state = [
            spread(pattern, pattern.shape[0])
            if grows and rounds >= _MOST_ROUNDS and pattern is not None
            else pattern
            for pattern, grows in zip(wider, grew, strict=True)
        ]
    return state


def _is_full(pattern: Pattern | None) -> bool:
    return pattern is not None and _count(pattern) == math.prod(pattern.shape)


def _count(pattern: Pattern | None) -> int:
    return 0 if pattern is None else int(pattern.nnz)
