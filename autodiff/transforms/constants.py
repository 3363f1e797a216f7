"""The values that are known while the graph is built, of any size and through any pure ops.

Each iteration of a loop has `Constants` of its own. So a loop's trip count and its histories are
known where its counters are, and with them the indices in the loop of its gradient.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.specs import Array, Spec, spec_of
from autodiff.graph import kernels
from autodiff.graph.building import CAPTURE
from autodiff.graph.composites import Composite
from autodiff.graph.functions import choice_of, exits, possible_functions
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.sources import PLACEHOLDER_WITH_DEFAULT
from autodiff.transforms.patterns import has_elements

_MOST_ITERATIONS = 20_000
_MOST_WORK = 15_000_000
"""In elements. After so much, the results of loops count as unknown."""
_WORK_OF_AN_OP = 100
_MOST_CARRIED_FLOATS = 256
"""A larger loop variable is a part of the computation, and does not steer it."""
_MOST_OPS_TO_CARRY = 50
"""Nor does one that takes more ops than this, unless it holds integers."""

Value = Any
"""An array, or for a list a Python list, or None if it is not known."""


class _Support(NamedTuple):
    mask: Array
    sources: list[Tensor]


@dataclass
class _Shared:
    """What all iterations have in common."""

    used: dict[Tensor, set[Tensor]] = field(default_factory=lambda: defaultdict(set))
    """For a tensor that has had a value, the tensors that it was computed from."""
    ops: int = 0
    running: int = 0
    """How many loops are being run for their results, which is the `work` that is bounded."""
    work: int = 0


@dataclass
class _Scope:
    """What is known in one run of a function, or with no `body` outside all such runs."""

    body: Function | None
    values: dict[Tensor, Value] = field(default_factory=dict)
    shapes: dict[Tensor, Spec] = field(default_factory=dict)
    supports: dict[Tensor, _Support] = field(default_factory=dict)
    runs: dict[Function, list[Constants] | None] = field(default_factory=dict)


class Constants:
    """Computes tensors from constants. The `varying` ones, and all that uses them, are unknown."""

    def __init__(
        self, varying: Collection[Tensor] = (), within: tuple[_Shared, list[_Scope]] | None = None
    ) -> None:
        self._shared, self._scopes = within or (_Shared(), [_Scope(None, dict.fromkeys(varying))])

    def inside(self, body: Function) -> Constants:
        """Those of one run of a function, whose parameters are unknown until they are assumed."""
        return Constants(within=(self._shared, [_Scope(body), *self._scopes]))

    def aside(self) -> Constants:
        """The same, to look ahead with. What it finds unknown may yet become known here."""
        scope = replace(self._scopes[0], values=dict(self._scopes[0].values), runs={})
        return Constants(within=(self._shared, [scope, *self._scopes[1:]]))

    def _home(self, tensor: Tensor) -> _Scope:
        own = tensor.op.body
        for scope in self._scopes:
            body = scope.body
            if own is body or body is None or tensor in scope.values or own.is_within(body):
                break
        return scope

    def get(self, tensor: Tensor) -> Value:
        """The value, for the caller to rely on. The tensors behind it can no longer be fed."""
        value = self.peek(tensor)
        pending = [] if value is None else [tensor]
        while pending:
            x = pending.pop()
            x.graph.prevent_feeding(x)
            pending += self._shared.used.pop(x, ())
        return value

    def peek(self, tensor: Tensor) -> Value:
        """The value that the tensor has unless something is fed."""
        if tensor in (values := self._home(tensor).values):
            return values[tensor]
        stack = [tensor]
        while stack:
            x = stack[-1]
            if x not in self._home(x).values:
                needed = _needed(x.op)
                waiting = next((y for y in needed if self._home(y).values.get(y) is None), None)
                if waiting is not None and waiting not in self._home(waiting).values:
                    stack.append(waiting)
                    continue
                self._compute(x, needed if waiting is None else None)
            stack.pop()
        return values[tensor]

    def assume(self, tensor: Tensor, value: Value, sources: Iterable[Tensor] = ()) -> None:
        """Give a tensor a value, which comes from `sources`."""
        self._note(self._scopes[0], tensor, value, sources)

    def _note(self, scope: _Scope, tensor: Tensor, value: Value, sources: Iterable[Tensor]) -> None:
        scope.values[tensor] = value
        self._shared.ops += 1
        if self._shared.running:
            self._shared.work += _WORK_OF_AN_OP + _size(value)
        if value is not None:
            self._shared.used[tensor].update(sources)

    def set_unknown(self, tensor: Tensor) -> None:
        self._home(tensor).values.setdefault(tensor, None)

    def shaped(self, tensor: Tensor) -> Spec:
        """Its spec, with what constants have shown of a shape that is not static."""
        spec = tensor.spec
        return spec if has_elements(spec) else self._home(tensor).shapes.get(tensor, spec)

    def set_shape(self, tensor: Tensor, spec: Spec) -> None:
        if not has_elements(tensor.spec):
            self._home(tensor).shapes[tensor] = spec._replace(dtype=tensor.dtype, entries=None)

    def support(self, tensor: Tensor, *, rely: bool = True) -> Array | None:
        """Where the tensor may be other than zero, or None if that is everywhere."""
        if (value := self.peek(tensor)) is not None:
            return None if value.all() else np.asarray((self.get(tensor) if rely else value) != 0)
        support = self._home(tensor).supports.get(tensor)
        pending = [tensor] if rely and support is not None else []
        while pending:
            x = pending.pop()
            self.get(x)
            x.graph.prevent_feeding(x)
            if (own := self._home(x).supports.get(x)) is not None:
                pending += own.sources
                own.sources.clear()
        return None if support is None else support.mask

    def set_support(self, tensor: Tensor, support: Array | None, sources: list[Tensor]) -> None:
        """Note the zeros of a tensor that is not constant, which follow from those of `sources`."""
        if support is not None and not support.all():
            self._home(tensor).supports[tensor] = _Support(support, sources)

    def iterations(self, body: Function) -> Iterator[Constants]:
        """Those of each iteration of a loop in turn, without end. Its predicate says which run."""
        before, given = self, {v: v.initial for v in body.variables}
        while True:
            iteration = self.inside(body)
            carried = {}
            for variable, x in given.items():
                earlier, value = self._shared.ops, before.peek(x)
                iteration.assume(variable.current, value, [x])
                is_cheap = self._shared.ops - earlier <= _MOST_OPS_TO_CARRY or x is variable.initial
                if value is not None and _may_steer(x) and (is_cheap or x.dtype.is_integer):
                    carried[variable] = variable.following
            yield iteration
            before, given = iteration, carried

    def set_run(self, body: Function, run: list[Constants]) -> None:
        """Note the iterations of a loop, which may have learned shapes, and then its end."""
        if run:
            self._home(body.trip_count).runs[body] = run

    def _compute(self, tensor: Tensor, needed: list[Tensor] | None) -> None:
        """`needed` is None if one of those is unknown."""
        op, home = tensor.op, self._home(tensor)
        if op.definition.owns_functions:
            self._note(home, tensor, *self._leaving(tensor))
            return
        results = None if needed is None else self._results(op, list(map(self.peek, needed)))
        for k, y in enumerate(op.outputs):
            if y not in home.values:
                self._note(home, y, results[k] if results else None, needed or ())

    def _results(self, op: Operation, arrays: list[Value]) -> list[Value] | None:
        definition = op.definition
        if definition is CONST:
            return [op.attributes["value"]]
        if _repeated_input(op) is not None:
            return arrays
        if not _is_computable(op):
            return None
        if definition.reads_only_shape:
            given = list(map(self.shaped, op.inputs))
            return [spec.value for spec in definition.outputs(given, op.attributes)]
        return _on_lists(op, arrays) if has_list(op) else evaluated(op, arrays)

    def _leaving(self, output: Tensor) -> tuple[Value, list[Tensor]]:
        """The value of an output of an op with functions, and the tensors that it rests on."""
        op, choice = output.op, choice_of(output.op)
        if choice is not None and self.peek(choice) is None:
            return None, []
        (function,) = possible_functions(op, None if choice is None else bool(self.peek(choice)))
        if (x := exits(function).get(output)) is None:
            return None, []
        if not function.is_loop:
            return self.peek(x), [x] if choice is None else [x, choice]
        self._shared.running += 1
        value = self._after_loop(function, x, output in function.kept)
        self._shared.running -= 1
        return value, [x, function.predicate]

    def _after_loop(self, body: Function, x: Tensor, is_history: bool) -> Value:
        runs = self._home(body.trip_count).runs
        if not _may_steer(x) or next(iter(runs.get(body) or self.iterations(body))).peek(x) is None:
            return None
        if body not in runs:
            runs[body] = self._run(body)
        if (run := runs[body]) is None:
            return None
        if not is_history:
            return run[-1].peek(x)
        values = (iteration.peek(x) if self._may_go_on() else None for iteration in run[:-1])
        history = list(itertools.takewhile(lambda value: value is not None, values))
        return history if len(history) == len(run) - 1 else None

    def _run(self, body: Function) -> list[Constants] | None:
        """The iterations of a loop, and last the one that only makes the test."""
        run = []
        for iteration in itertools.islice(self.iterations(body), _MOST_ITERATIONS):
            run.append(iteration)
            goes_on = iteration.peek(body.predicate) if self._may_go_on() else None
            if not goes_on:
                return None if goes_on is None else run
        return None

    def _may_go_on(self) -> bool:
        return self._shared.work < _MOST_WORK


def _may_steer(x: Tensor) -> bool:
    is_small = x.spec.is_static and x.spec.least_size <= _MOST_CARRIED_FLOATS
    return is_small or not x.dtype.is_inexact


def _size(value: Value) -> int:
    return 0 if value is None else len(value) if isinstance(value, list) else int(value.size)


def has_list(op: Operation) -> bool:
    return any(x.spec.depth for x in (*op.inputs, *op.outputs))


def _repeated_input(op: Operation) -> Tensor | None:
    """The input whose value the op's one result has, if there is one."""
    definition = op.definition
    if definition.differentiated_as is not None:
        return op.inputs[definition.differentiated_as]
    return op.inputs[0] if definition is CAPTURE else None


def _is_computable(op: Operation) -> bool:
    definition = op.definition
    return (
        isinstance(definition, Primitive | Composite)
        and definition.effect is Effect.NONE
        and definition is not PLACEHOLDER_WITH_DEFAULT
    )


def _needed(op: Operation) -> list[Tensor]:
    if (same := _repeated_input(op)) is not None:
        return [same]
    return list(op.inputs) if _is_computable(op) and not op.definition.reads_only_shape else []


def _on_lists(op: Operation, values: list[Value]) -> list[Value] | None:
    if not isinstance(op.definition, Primitive):
        return None
    given, specs = [x.spec for x in op.inputs], [y.spec for y in op.outputs]
    try:
        results = kernels.evaluate(op.definition, values, given, specs, op.attributes)
    except (ArithmeticError, LookupError, ValueError):
        return None
    return [y if spec.depth else np.asarray(y) for y, spec in zip(results, specs, strict=True)]


def evaluated(op: Operation, arrays: Sequence[Array]) -> list[Array | None]:
    """What the op gives for other inputs, which may be of another float dtype."""
    definition, attributes = op.definition, op.attributes
    try:
        given = list(map(spec_of, arrays))
        if isinstance(definition, Composite):
            expansion, inner = definition.expansion(given, attributes), Constants()
            for parameter, array in zip(expansion.parameters, arrays, strict=True):
                inner.assume(parameter, array)
            return list(map(inner.peek, expansion.results))
        assert isinstance(definition, Primitive)
        specs = definition.outputs(given, attributes)
        return list(map(np.asarray, kernels.evaluate(definition, arrays, given, specs, attributes)))
    except (ArithmeticError, LookupError, ValueError):
        return [None] * len(op.outputs)  # It raises again, with its line, if a run gets there.
