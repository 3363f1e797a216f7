"""From a tensor to its formula.

The graph is walked with expressions for values: loops are unrolled, and branches joined.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import sympy

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.errors import OpError
from autodiff.base.origins import Origin
from autodiff.gradients.replay import REPLAYED
from autodiff.graph import analysis
from autodiff.graph.building import CAPTURE
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import (
    PARAMETER,
    choice_of,
    exits,
    functions_of,
    loop_of,
    possible_functions,
)
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Operation, Tensor, origin_of
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import CONST
from autodiff.ops.base.formulas import each
from autodiff.ops.base.problems import WITH_RULE, Solver
from autodiff.ops.base.sources import PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT
from autodiff.ops.random.random import RANDOM_KEY
from autodiff.ops.state import state
from autodiff.symbolic import forms
from autodiff.symbolic.limits import MOST_ITERATIONS, Budget, CautiousSympy
from autodiff.symbolic.numbers import as_expressions, held

_STEPS_FOR_AN_OP = 4


def formula(tensor: Tensor, given: Mapping[Tensor, Any]) -> Any:
    if tensor.dtype is dtypes.string or tensor.spec.depth:
        raise TypeError(f"Only numbers and bools have formulas, not {tensor!r}.")
    bodies = list(tensor.op.body.outward())[::-1]
    loops = [body for body in bodies if body.is_loop]
    names = {x: x.op.name for body in loops for x in (body.counter, *body.parameters)} | dict(given)
    sources = (PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT, state.VARIABLE)
    for op in Plan([tensor], names).everything:
        if op.definition in sources and op.outputs[0].dtype is not dtypes.string:
            names[op.outputs[0]] = op.name
    plan = Plan([tensor], names)
    _check(plan)
    used = {tensor, *(x for op in plan.ops for x in op.inputs)}
    used |= {y for op in plan.ops for y in op.outputs if op.definition.owns_functions}
    values = {x: _value(x, value) for x, value in names.items() if x in used and not x.spec.depth}
    unrolling = Unrolling(plan, values, Budget())
    for body in bodies:
        unrolling.run(plan.ops_of(body))
    return _packed(as_expressions(unrolling.values[tensor]), tensor)


def _value(tensor: Tensor, value: Any) -> Any:
    with _blaming(origin_of(tensor.op)):
        forms.check_size(tensor.spec)
        if isinstance(value, str) and tensor.dtype is not dtypes.string:
            return _symbols(tensor, value)
        items = value.tolist() if isinstance(value, sympy.MatrixBase | sympy.NDimArray) else value
        array = np.array(items, object)
        if tensor.dtype is dtypes.string or not any(isinstance(x, sympy.Basic) for x in array.flat):
            array = to_array(value, tensor.dtype)
        if not specs.compatible(array.shape, tensor.spec.shape):
            raise ValueError(f"it was given a value of shape {array.shape}, but is {tensor.spec}")
        return held(array, tensor.dtype)


def _symbols(tensor: Tensor, name: str) -> Any:
    """An element is named as it is indexed. No op can have such a name, so none clashes."""
    has_default = tensor.op.definition is PLACEHOLDER_WITH_DEFAULT
    spec = tensor.op.inputs[0].spec if has_default and not tensor.spec.is_static else tensor.spec
    if not spec.is_static:
        raise ValueError(
            f"the shape of '{name}', {tensor.shape}, is not known. Give it one, [] for a scalar"
        )
    dtype = tensor.dtype
    kind = "complex" if dtype.is_complex else "real" if dtype.is_floating else "integer"
    assumptions = {} if dtype.is_bool else {kind: True}
    forms.check_size(spec)
    symbols = np.empty(spec.static_shape, object)
    for place in np.ndindex(symbols.shape):
        index = f"[{','.join(map(str, place))}]" if place else ""
        symbols[place] = sympy.Symbol(name + index, **assumptions)
    return symbols


def _packed(array: Any, tensor: Tensor) -> Any:
    if array.ndim == 0:
        return array.item()
    if array.ndim == 2 and not tensor.dtype.is_bool:
        return sympy.Matrix(*array.shape, list(array.flat))
    return sympy.Array(list(array.flat), array.shape)


class FormulaError(ValueError):
    """A tensor has no formula, or too large a one."""


@contextmanager
def _blaming(origin: Origin) -> Iterator[None]:
    try:
        yield
    except FormulaError:
        raise
    except (OverflowError, RecursionError) as error:
        raise FormulaError(f"The formula is too large: {error}.\n  in {origin}") from None
    except (
        ArithmeticError,
        LookupError,
        NotImplementedError,
        OpError,
        TypeError,
        ValueError,
    ) as error:
        cause = str(error).rstrip(".")
        raise FormulaError(f"{origin.type} has no formula here: {cause}.\n  in {origin}") from error


class Plan:
    """The ops that some tensors need, in order. A known shape needs none, and nor does a check."""

    def __init__(self, tensors: Sequence[Tensor], given: Collection[Tensor]) -> None:
        graph, targets = tensors[0].graph, list(map(node_of, tensors))
        cut: list[Node] = list(map(node_of, given))
        self.everything = analysis.ops_as_built(analysis.prune(targets, cut))
        # What was worked out from a constant no longer holds if something else stands for it.
        only_shapes = any(x.spec.entries and x.op.definition is not PARAMETER for x in given)
        self.known = {
            y: y.spec.value
            for op in self.everything
            if op.definition.reads_only_shape or not only_shapes
            for y in op.outputs
            if y.spec.is_known and not y.dtype.is_inexact and op.definition is not PARAMETER
        }
        cut += [*map(node_of, self.known), *(op for op in self.everything if not op.outputs)]
        self.live = analysis.prune(targets, cut)
        self.ops = analysis.ops_as_built(self.live)
        self.schedule = analysis.Schedule(graph, self.live)

    def ops_of(self, body: Function) -> list[Operation]:
        return [op for op in self.schedule.ops(body) if op in self.live]


@functools.lru_cache(maxsize=256)
def _plan_of(expansion: Function) -> Plan:
    return Plan(expansion.results, expansion.parameters)


class Unrolling:
    def __init__(
        self, plan: Plan, given: dict[Tensor, Any], budget: Budget, origin: Origin | None = None
    ) -> None:
        self.values: dict[Tensor, Any] = plan.known | given
        self._plan, self._given, self._budget = plan, given, budget
        self._origin = origin
        """Inside an expansion, the composite, which errors name."""
        self._sympy = CautiousSympy(budget)

    def run(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            if op.definition is not PARAMETER:
                with _blaming(self._origin or origin_of(op)):
                    self._budget.spend(_STEPS_FOR_AN_OP)
                    self.values.update(p for p in self._results(op) if p[0] not in self._given)

    def _results(self, op: Operation) -> Iterable[tuple[Tensor, Any]]:
        definition = op.definition
        if definition.owns_functions:
            return (self._loop(loop) if (loop := loop_of(op)) else self._branches(op)).items()
        if any(x not in self.values for x in op.inputs[:1]):
            raise ValueError(f"nothing is given for {op.inputs[0]!r}")
        if definition in (CAPTURE, REPLAYED, state.READ) or definition.passes_through:
            return [(op.outputs[0], self.values[op.inputs[0]])]
        results = [op.attributes["value"]] if definition is CONST else self._applied(op)
        return [(y, self._admitted(x, y.dtype)) for y, x in zip(op.outputs, results, strict=True)]

    def _admitted(self, result: Any, dtype: DType) -> Any:
        value = held(result, dtype)
        if not isinstance(value, np.ndarray) or value.dtype != object or dtype is dtypes.string:
            return value
        self._budget.spend(value.size)
        return each(self._budget.admit, value)

    def _applied(self, op: Operation) -> list[Any]:
        definition, values = op.definition, [self.values[x] for x in op.inputs]
        if (results := forms.apply_form(op, values, self._sympy)) is not None:
            return results
        if definition is WITH_RULE:
            return values[: len(op.outputs)]
        if isinstance(definition, Solver):
            raise ValueError("its value is the limit of an iteration")
        if not isinstance(definition, Composite):
            raise ValueError(f"{op.type} needs inputs that are known numbers")
        expansion = definition.expansion(forms.specs_of(op, values), op.attributes)
        plan, given = _plan_of(expansion), dict(zip(expansion.parameters, values, strict=True))
        inner = Unrolling(plan, given, self._budget, self._origin or origin_of(op))
        inner.run(plan.ops_of(expansion))
        return [inner.values[y] for y in expansion.results]

    def _loop(self, body: Function) -> dict[Tensor, Any]:
        live, values = self._plan.live, self.values
        variables = [variable for variable in body.variables if variable.current.op in live]
        stacks: dict[Tensor, list[Any]] = {x: [] for y, x in body.kept.items() if y in live}
        test = self._plan.schedule.ops_up_to(body.predicate) if body.predicate.op in live else []
        step = [op for op in self._plan.ops_of(body) if op not in test]
        current = [values[variable.initial] for variable in variables]
        for _ in range(MOST_ITERATIONS + 1):
            values.update(zip((variable.current for variable in variables), current, strict=True))
            self.run(test)
            if (goes_on := values[body.predicate]).dtype == object:
                raise ValueError(f"the trip count of the loop is not known: it tests {goes_on}")
            if not goes_on:
                finals = dict(zip((variable.final for variable in variables), current, strict=True))
                return finals | {body.keepers[x]: stack for x, stack in stacks.items()}
            self.run(step)
            current = [values[variable.following] for variable in variables]
            for tensor, stack in stacks.items():
                stack.append(values[tensor])
        raise OverflowError(f"the loop has more than {MOST_ITERATIONS:,} iterations")

    def _branches(self, op: Operation) -> dict[Tensor, Any]:
        outputs = [y for y in op.outputs if y in self._plan.live]

        def side(body: Function) -> list[Any]:
            self.run(self._plan.ops_of(body))
            return [None if x is None else self.values[x] for x in map(exits(body).get, outputs)]

        choice = choice_of(op)
        test = np.array(True) if choice is None else self.values[choice]
        if test.dtype != object:
            return dict(zip(outputs, side(*possible_functions(op, bool(test))), strict=True))
        sides = zip(outputs, *map(side, functions_of(op)), strict=True)
        return {y: self._joined(test.item(), a, b, y.dtype) for y, a, b in sides}

    def _joined(self, condition: Any, a: Any, b: Any, dtype: DType) -> Any:
        """None is what a branch gives for the other one's exports, which are used only there."""
        if a is None or b is None or a is b:
            return b if a is None else a
        if dtype is dtypes.string:
            raise ValueError("which text it gives depends on a symbol")
        if isinstance(a, list):
            if len(a) != len(b):
                raise ValueError("the branches give TensorArrays of different sizes")
            pairs = zip(map(_or_zeros, a, b), map(_or_zeros, b, a), strict=True)
            return [self._joined(condition, x, y, dtype) for x, y in pairs]
        a, b = (as_expressions(held(x, dtype)) for x in (a, b))
        if a.shape != b.shape:
            raise ValueError(f"the branches give the different shapes {a.shape} and {b.shape}")
        pieces = each(lambda x, y: self._sympy.Piecewise((x, condition), (y, True)), a, b)
        return self._admitted(pieces, dtype)


def _or_zeros(item: Any, other: Any) -> Any:
    """An element of a list that was never written counts as zeros."""
    is_missing = item is None and other is not None and not isinstance(other, list)
    return np.zeros(np.shape(other), object) if is_missing else item


def _is_hidden_state(tensor: Tensor) -> bool:
    """A random key, a table or an iterator. The op to blame is the one that uses it."""
    definition = tensor.op.definition
    return definition is RANDOM_KEY or (definition is state.READ and tensor.dtype is dtypes.string)


def _check(plan: Plan) -> None:
    """Refuse what can be seen to have no formula, before any work is done."""
    for op in plan.everything:
        if op.definition.effect is Effect.WRITE:
            with _blaming(origin_of(op)):
                raise ValueError("it changes the session's state")
    for op in plan.ops:
        definition = op.definition
        is_state = any(map(_is_hidden_state, op.inputs))
        with _blaming(origin_of(op)):
            if is_state or (definition.effect is Effect.OUTSIDE and not definition.passes_through):
                raise ValueError("its value is known only in a run")
            for y in op.outputs:
                forms.check_size(y.spec)
