"""Finds a Jacobian's pattern, by carrying patterns from x through the ops that lead to y.

The result may hold too much but never too little, whatever is fed: an op with no sparsity rule
counts as dense, and a choice as both of its branches. A loop is followed iteration by iteration
while constants decide its test, and after that counts as any number of iterations.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autodiff.base.collecting import collector_paused
from autodiff.base.specs import Array
from autodiff.gradients.registry import (
    RULES,
    follows_functions,
    has_float_output,
    has_users_rule,
    rule_name,
)
from autodiff.gradients.sweep import Paths
from autodiff.graph.building import build_like, building_in
from autodiff.graph.composites import Composite
from autodiff.graph.functions import (
    choice_of,
    exits,
    functions_of,
    loop_of,
    possible_functions,
    type_of,
)
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Graph, Operation, Tensor, origin_of
from autodiff.ops.base.conversion import from_array
from autodiff.ops.base.sources import placeholder
from autodiff.ops.lists.lists import HISTORY_READ, LIST_NEW
from autodiff.transforms import facts
from autodiff.transforms.constants import Constants, evaluated, has_list
from autodiff.transforms.facts import Elements, Fact, Items
from autodiff.transforms.forward import forward_paths, in_turn, is_alias, looked_up
from autodiff.transforms.list_patterns import LIST_RULES, Integers
from autodiff.transforms.pattern_rules import PatternRule, integer_inputs, note_zeros, rule_for
from autodiff.transforms.patterns import (
    Pattern,
    TooDense,
    diagonal,
    empty,
    has_elements,
    row_count,
    spread,
    union,
)
from autodiff.transforms.stages import (
    Stage,
    Step,
    Summary,
    on_own_columns,
    original_of,
    steps_of,
    width_of,
)
from autodiff.transforms.users_patterns import Link, has_other_rule, links_of

_MOST_WORK = 100_000
"""In ops. After so much, the remaining iterations of loops are no longer followed one by one."""
_ALLOWANCE_FOR_A_MAP = 10
"""A `Map` may take so many times that, since all its blocks would merge into one."""
_ENTRIES_WORTH_AN_OP = 20_000
_TENSORS_WORTH_AN_OP = 10
"""Handing a pattern on is much cheaper than running a rule."""
_MOST_ROUNDS = 16
"""A loop variable whose pattern still grows after so many iterations counts as dense."""
_WIDEST_SUMMARY = 2048
"""More elements than this may well enter a stage with far fewer columns between them."""


@collector_paused()
def find_pattern(y: Tensor, x: Tensor) -> Pattern:
    return _pattern_by(y, x, Constants([x]))


def _pattern_by(y: Tensor, x: Tensor, constants: Constants) -> Pattern:
    shared, width = _Shared(forward_paths([x], [y]), constants), row_count(x.spec)
    search = _Search(shared, constants)
    search.found[x] = diagonal(width, 0, width)
    try:
        search.run(search.paths.open_ops())
    except TooDense as error:
        raise ValueError(f"The Jacobian is not sparse: its pattern takes {error}") from None
    if (found := search.get(y)) is None:
        return empty(row_count(y.spec), width)
    pattern = found.tocsr()
    pattern.sum_duplicates()
    return pattern


@dataclass
class _Shared:
    """What the searches of all iterations have in common."""

    paths: Paths
    invariants: Constants
    """It knows no loop's variables."""
    work: float = 0
    twins: set[Operation] = field(default_factory=set)
    expansions: dict[Operation, tuple[list[Tensor], list[Operation]]] = field(default_factory=dict)
    links: dict[Operation, list[Link] | None] = field(default_factory=dict)
    steps: dict[Function, list[Step]] = field(default_factory=dict)


class _Search:
    """The search of the top level, of one iteration of a loop, or of one stage."""

    def __init__(self, shared: _Shared, constants: Constants, outer: _Search | None = None) -> None:
        self.paths, self._shared = shared.paths, shared
        self._constants, self._outer = constants, outer
        self.found: dict[Tensor, Pattern | Items | None] = {}

    def get(self, tensor: Tensor) -> Any:
        found = looked_up(tensor, self.found, self.paths)
        return self._outer.get(tensor) if found is None and self._outer else found

    def fact(self, tensor: Tensor) -> Fact:
        x, constants = original_of(tensor, self.paths), self._constants
        if not x.spec.depth:
            spec = constants.shaped(x)
            return Elements(self.get(x), spec, constants.support(x) if spec.is_static else None)
        if isinstance(found := self.get(x), Items):
            return found
        if (value := constants.get(x)) is not None:
            return facts.of_constant(value)
        return Items({}) if x.op.definition is LIST_NEW else facts.vague(None, x.spec)

    def learn(self, tensor: Tensor, fact: Fact | None) -> None:
        if isinstance(fact, Elements):
            pattern, spec, support = facts.fitted(fact, tensor.spec)
            self._set(tensor, pattern)
            self._constants.set_shape(tensor, spec)
            self._constants.set_support(tensor, support, [])
        else:
            self.found[tensor] = fact
            if fact is not None:
                self._constants.set_shape(tensor, facts.spec_of_list(fact, tensor.spec))

    def _set(self, tensor: Tensor, pattern: Pattern | None) -> None:
        self.found[tensor] = pattern
        if pattern is not None:
            self._constants.set_unknown(tensor)  # To find that out could take running a loop.

    def _pass_on(self, x: Tensor, y: Tensor) -> None:
        """Give `y`, which has the value of `x`, all that is known of that."""
        spec = self._constants.shaped(x)
        if spec.depth:
            self.learn(y, self.fact(x))
            return
        self.learn(y, Elements(self.get(x), spec))
        if spec.is_static:
            self._constants.set_support(y, self._constants.support(x, rely=False), [x])

    def run(self, ops: Iterable[Operation]) -> None:
        for op in in_turn(ops, self.paths):
            self._step(op)

    def _step(self, op: Operation) -> None:
        if not any(y in self.paths.xs for y in op.outputs):
            try:
                self._through(op)
            except TooDense as error:
                raise error.at(str(origin_of(op))) from None

    def _through(self, op: Operation) -> None:
        self._shared.work += 1 / _TENSORS_WORTH_AN_OP
        if follows_functions(op):
            self._loop(loop) if (loop := loop_of(op)) else self._branches(op)
        elif is_alias(op) or op.definition.differentiated_as is not None:
            self._pass_on(op.inputs[op.definition.differentiated_as or 0], op.outputs[0])
        elif has_list(op):
            self._through_lists(op)
        elif any(self.get(x) is not None or x in self.paths for x in op.inputs):
            self._shared.work += 1
            self._through_tensors(op)

    def _through_tensors(self, op: Operation) -> None:
        x, y, rule = op.inputs[0], op.outputs[0], rule_for(op)
        if (gradient := RULES.get(rule_name(op))) is not None and gradient.transparent:
            # It has the slope but not the zeros.
            self.learn(y, Elements(self.get(x), self._constants.shaped(x)))
        elif has_other_rule(op) or (rule is None and has_users_rule(op)):
            self._through_users_rule(op)
        elif functions_of(op):
            self._through_rule(op, None)
        elif (twin := self._with_shapes(op)) is not None:
            self._through(twin)
            for pair in zip(twin.outputs, op.outputs, strict=True):
                self._pass_on(*pair)
        elif rule is None and isinstance(op.definition, Composite):
            self._through_expansion(op)
        else:
            self._through_rule(op, rule)

    def _with_shapes(self, op: Operation) -> Operation | None:
        """The op again in a graph of its own, if constants tell shapes that its graph lacks."""
        if all(x.spec.is_static for x in (*op.inputs, *op.outputs)) or has_list(op):
            return None
        if op in self._shared.twins or op.definition.effect is not Effect.NONE:
            return None
        values = [self._constants.peek(x) for x in op.inputs]
        pairs = list(zip(op.inputs, values, strict=True))
        if any(value is None and not self._constants.shaped(x).is_static for x, value in pairs):
            return None
        with Graph().as_default():
            inputs = [
                placeholder(x.dtype, self._constants.shaped(x).shape)
                if value is None
                else from_array(np.array(self._constants.get(x)))
                for x, value in pairs
            ]
            try:
                twin = build_like(op, inputs)
            except ValueError:
                return None  # It raises again, with its line, if a run gets there.
        twin.line = op.line
        self._shared.twins.add(twin)
        for x, stand_in in zip(op.inputs, inputs, strict=True):
            self._pass_on(x, stand_in)
        if rule_for(twin) and (integers := integer_inputs(twin, self._constants)):
            _measure(twin, integers)
        return twin

    def _through_rule(self, op: Operation, rule: PatternRule | None) -> None:
        rule = rule if all(has_elements(x.spec) for x in (*op.inputs, *op.outputs)) else None
        shares = []
        for position, x in enumerate(op.inputs):
            if (pattern := self.get(x)) is not None:
                exact = rule(op, position, pattern, self._constants) if rule else None
                shares.append(exact or [spread(pattern, row_count(y.spec)) for y in op.outputs])
                self._shared.work += pattern.nnz / _ENTRIES_WORTH_AN_OP
        note_zeros(op, rule, self._constants)
        for k, y in enumerate(op.outputs):
            self._set(y, union(share[k] for share in shares))

    def _through_users_rule(self, op: Operation) -> None:
        if op not in self._shared.links:
            self._shared.links[op] = links_of(op, self._shared.invariants, _pattern_by)
        if (links := self._shared.links[op]) is None:
            self._through_rule(op, None)
            return
        for x, y, matrix in links:
            if (pattern := self.get(x)) is not None:
                self._set(y, union([self.found.get(y), matrix @ pattern]))

    def _through_lists(self, op: Operation) -> None:
        given = [
            self.fact(x) if x.dtype.is_inexact else Integers(x.spec, self._constants.get(x))
            for x in op.inputs
        ]
        rule = None if has_other_rule(op) else LIST_RULES.get(op.definition)
        if rule and (found := rule(op.outputs[0].spec, *given)) is not None:
            self.learn(op.outputs[0], found)
            return
        whole = facts.flattened(x for x in given if not isinstance(x, Integers))
        for y in op.outputs:
            self.learn(y, facts.vague(whole, y.spec))

    def _through_expansion(self, op: Operation) -> None:
        if op not in self._shared.expansions:
            assert isinstance(op.definition, Composite)
            first = len(op.body.ops)
            with building_in(op.body, forward_op=op, overrides={}):
                outputs = op.definition.expand_here(op.inputs, op.attributes)
            self._shared.expansions[op] = outputs, op.body.ops[first:]
        outputs, ops = self._shared.expansions[op]
        if any(map(functions_of, ops)):
            self._through_rule(op, None)  # The paths do not lead through those.
            return
        self.run(filter(has_float_output, ops))
        for pair in zip(outputs, op.outputs, strict=True):
            self._pass_on(*pair)

    def _branches(self, op: Operation) -> None:
        choice = choice_of(op)
        taken = None if choice is None else self._constants.get(choice)
        branches = possible_functions(op, None if taken is None else bool(taken))
        for branch in branches:
            if self._outer is None:
                self.run(self.paths.ops[branch])
            else:
                self.run_in_stages(branch)
        sides = list(map(exits, branches))
        for y in filter(self.paths.__contains__, op.outputs):
            self.learn(y, facts.joined(self.fact(side[y]) for side in sides if y in side))

    def run_in_stages(self, function: Function) -> None:
        if function not in self._shared.steps:
            here, everywhere = self._constants.aside(), self._shared.invariants
            self._shared.steps[function] = steps_of(
                function,
                self.paths,
                lambda x: here.peek(x) is not None and everywhere.peek(x) is None,
            )
        for step in self._shared.steps[function]:
            self._stage(step) if isinstance(step, Stage) else self._step(step)

    def _stage(self, stage: Stage) -> None:
        entering = list(map(self.fact, stage.inlets))
        switches = list(map(self._constants.get, stage.switches))
        settings = (x if x is None else (x.shape, x.tobytes()) for x in switches)
        if (key := (*map(facts.outline, entering), *settings)) not in stage.summaries:
            stage.summaries[key] = self._summary(stage, entering, switches)
        if (summary := stage.summaries[key]) is None:
            self.run(stage.ops)
            return
        for y, fact in zip(stage.outlets, summary.applied(entering), strict=True):
            self.learn(y, fact)
            self._shared.work += (
                1 / _TENSORS_WORTH_AN_OP + facts.entry_count(fact) / _ENTRIES_WORTH_AN_OP
            )
        self._shared.work += 1

    def _summary(
        self, stage: Stage, entering: Sequence[Fact], switches: Sequence[Array | None]
    ) -> Summary | None:
        if width_of(entering) > _WIDEST_SUMMARY:
            return None
        constants = self._shared.invariants.inside(stage.ops[0].body)
        search = _Search(self._shared, constants)
        for x, value in zip(stage.switches, switches, strict=True):
            constants.assume(x, value)
        for x, fact in zip(stage.inlets, on_own_columns(entering), strict=True):
            constants.assume(x, None)
            search.learn(x, fact)
        try:
            search.run(stage.ops)
            return Summary(list(map(search.fact, stage.outlets)))
        except TooDense:
            return None

    def _loop(self, body: Function) -> None:
        loop, run = _Loop(body, self, self._shared), []
        is_map = type_of(body.trip_count.op).is_independent
        budget = _MOST_WORK * (_ALLOWANCE_FOR_A_MAP if is_map else 1)
        keeps_sizes = any(x.dtype.is_integer for x in body.kept.values())
        for count, constants in enumerate(self._constants.iterations(body)):
            goes_on = constants.get(body.predicate)
            if keeps_sizes:
                run.append(constants)
            if goes_on is not None and not goes_on:
                self._constants.set_run(body, run)
                break
            if goes_on is None or self._shared.work > budget:
                loop.settle(self._constants)
                break
            before = loop.state
            loop.follow(constants)
            # At powers of two only, so that looking costs little.
            if count & (count - 1) == 0 and loop.is_steady(before, self._constants):
                loop.settle(self._constants)
                break
        for y, fact in loop.results().items():
            self.learn(y, fact)


class _Loop:
    """What is known of a loop's variables and histories, after the iterations so far."""

    def __init__(self, body: Function, outer: _Search, shared: _Shared) -> None:
        self._body, self._outer, self._shared = body, outer, shared
        self._variables = [v for v in body.variables if v.current in shared.paths]
        self.state = [outer.fact(v.initial) for v in self._variables]
        self._histories = {y: dict[int, Fact]() for y in body.kept if y in shared.paths}
        self._later: dict[Tensor, Fact] = {}
        """For each history, what holds of all the iterations that are not followed."""

    def _iterate(self, constants: Constants) -> tuple[list[Fact], dict[Tensor, Fact]]:
        """The next state, and the next item of each history."""
        search = _Search(self._shared, constants, self._outer)
        for variable, fact in zip(self._variables, self.state, strict=True):
            search.learn(variable.current, fact)
        search.run_in_stages(self._body)
        self._shared.work += 1
        items = {y: search.fact(self._body.kept[y]) for y in self._histories}
        return [search.fact(v.following) for v in self._variables], items

    def follow(self, constants: Constants) -> None:
        self.state, items = self._iterate(constants)
        for y, history in self._histories.items():
            history[len(history)] = items[y]

    def is_steady(self, before: list[Fact], around: Constants) -> bool:
        """Whether the last iteration changed nothing, and no other could."""
        alone = (step for step in self._shared.steps[self._body] if isinstance(step, Operation))
        if not all(is_alias(op) or op.definition is HISTORY_READ for op in alone):
            return False
        if not all(map(facts.covers, [*before, *self.state], [*self.state, *before])):
            return False
        state, items = self._iterate(around.inside(self._body))
        last = (history[len(history) - 1] for history in self._histories.values())
        return all(map(facts.covers, [*self.state, *last], [*state, *items.values()]))

    def settle(self, around: Constants) -> None:
        """Widen the state until it holds after any number of further iterations."""
        for rounds in itertools.count():
            state, self._later = self._iterate(around.inside(self._body))
            if all(holds := list(map(facts.covers, self.state, state))):
                return
            wider = (facts.joined(pair) or pair[0] for pair in zip(self.state, state, strict=True))
            self.state = [
                fact if is_held or rounds < _MOST_ROUNDS else facts.blurred(fact)
                for fact, is_held in zip(wider, holds, strict=True)
            ]

    def results(self) -> dict[Tensor, Fact]:
        found = {v.final: fact for v, fact in zip(self._variables, self.state, strict=True)}
        for y, history in self._histories.items():
            found[y] = Items(history, self._later.get(y), None if self._later else len(history))
        return found


def _measure(op: Operation, integers: dict[int, Array]) -> None:
    """Learn the shapes of results that depend on the values of the integer inputs alone."""
    if not all(y.spec.is_static for y in op.outputs):
        arrays = [integers.get(k, np.zeros(x.spec.static_shape)) for k, x in enumerate(op.inputs)]
        for y, array in zip(op.outputs, evaluated(op, arrays), strict=True):
            y.set_shape(None if array is None else array.shape)
