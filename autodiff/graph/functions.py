"""Ops that own functions, and all that an analysis may ask of one.

Nothing but `controlflow` tells such ops apart by type. Others ask for `functions_of(op)`, and ask a
function whether it repeats (`is_loop`, `predicate`, `variables`), whether it runs at all (`guard`),
and what leaves it (`exits`).
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.internals import internals
from autodiff.base.specs import Spec
from autodiff.graph.building import add_op, add_output, building_in, capture, open_function
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import Runs
from autodiff.graph.tensor import HOOKS, Function, Graph, Guard, LoopVariable, Operation, Tensor

PARAMETER = Definition("Parameter", lambda *, spec: spec)
"""A value that a function is given: a loop variable, or an input of an expansion."""


class FunctionOp(Definition):
    """A type of op that runs functions. To build one, `open` each function, build its ops in it,
    `give` its results, and `complete` the op."""

    def __init__(self, name: str, runs: Runs, *, is_independent: bool = False) -> None:
        super().__init__(name, _output_specs, owns_functions=True)
        self.runs = runs
        self.is_independent = is_independent
        """Its iterations may run in any order: each only adds to the loop variables."""

    def open(self, graph: Graph, state: Sequence[Spec] = ()) -> Function:
        """An empty function inside the open one. If it repeats, `state` is its parameters."""
        function = Function(graph, open_function(graph), self.runs)
        if function.is_loop:
            with building_in(function):
                counter = PARAMETER(spec=Spec(dtypes.int64, ()), name="counter")
                function.counter = function.iteration = counter
                function.parameters = [PARAMETER(spec=spec, name="state") for spec in state]
        return function

    def complete(
        self,
        functions: Sequence[Function],
        arguments: Iterable[Tensor] = (),
        name: str | None = None,
        **attributes: Any,
    ) -> Operation:
        """Build the op. Its inputs are the arguments, and then what the functions capture."""
        first, graph, arguments = functions[0], functions[0].graph, list(arguments)
        if first.is_loop:
            with building_in(first):
                following = [first.counter + 1, *first.results]
            for parts in zip(first.parameters, arguments, first.results, strict=True):
                specs.same_dtype(*(x.spec for x in parts))
            arguments = [HOOKS.constant(0, dtypes.int64), *arguments]
        inputs = [*arguments, *dict.fromkeys(x for one in functions for x in one.captures)]
        with internals(graph).lock:
            op = add_op(graph, self, inputs, attributes | {"functions": tuple(functions)}, name)
            if first.is_loop:
                current = _leaving(first)
                first.variables = list(map(LoopVariable, op.inputs, current, following, op.outputs))
            for function in functions:
                function.owner = op
                if self.runs is Runs.EITHER:
                    function.guard = Guard(op.inputs[0], function is first)
        for check in [check for function in functions for check in function.final_checks]:
            check()
        return op


def give(function: Function, results: Iterable[Tensor], predicate: Tensor | None = None) -> None:
    """Set a function's results, and for one that repeats the test that lets it go on."""
    with building_in(function):
        if predicate is not None:
            function.predicate = capture(function, predicate)
        function.results = [capture(function, x) for x in results]


def _leaving(function: Function) -> list[Tensor]:
    return [function.counter, *function.parameters] if function.is_loop else function.results


def _output_specs(*inputs: Spec, functions: Sequence[Function], **attributes: Any) -> list[Spec]:
    sides = list(zip(*map(_leaving, functions), strict=True))
    for side in sides:
        specs.same_dtype(*(x.spec for x in side))
    return [
        functools.reduce(specs.join, [x.spec for x in side]).without_entries() for side in sides
    ]


def type_of(op: Operation) -> FunctionOp:
    assert isinstance(op.definition, FunctionOp)
    return op.definition


def open_like(original: Function, graph: Graph, state: Sequence[Spec]) -> Function:
    """An empty function that counts its iterations as the original does."""
    assert original.owner is not None
    copy = type_of(original.owner).open(graph, state)
    if copy.is_loop:
        twins = dict(zip(_leaving(original), _leaving(copy), strict=False))
        copy.iteration, copy.names = twins[original.iteration], original.names
        copy.countdown = None if original.countdown is None else twins[original.countdown]
        copy.checkpoints = original.checkpoints
    return copy


def complete_like(
    op: Operation, functions: Sequence[Function], arguments: Iterable[Tensor]
) -> Operation:
    """An op of the same type and attributes, around other functions."""
    attributes = {key: value for key, value in op.attributes.items() if key != "functions"}
    return type_of(op).complete(functions, arguments, **attributes)


def functions_of(op: Operation) -> Sequence[Function]:
    return op.attributes["functions"] if op.definition.owns_functions else ()


def every_op(function: Function) -> Iterator[Operation]:
    """Those of the function, and of the functions inside it."""
    for op in function.ops:
        yield op
        for inner in functions_of(op):
            yield from every_op(inner)


def loop_of(op: Operation) -> Function | None:
    """The op's function, if that repeats."""
    return next((function for function in functions_of(op) if function.is_loop), None)


def choice_of(op: Operation) -> Tensor | None:
    """The predicate that chooses among the op's functions, if there is one."""
    return next((one.guard.predicate for one in functions_of(op) if one.guard), None)


def possible_functions(op: Operation, choice: bool | None) -> list[Function]:
    """Those that may run, given the value of `choice_of(op)`, or None if that is not known."""
    return [one for one in functions_of(op) if not one.guard or choice in (None, one.guard.holds)]


def arguments_of(op: Operation) -> list[Tensor]:
    """What `complete` was given: a loop's first values, or the predicate of a choice."""
    if loop := loop_of(op):
        return [variable.initial for variable in loop.variables[1:]]
    return [] if (predicate := choice_of(op)) is None else [predicate]


def exits(function: Function) -> dict[Tensor, Tensor]:
    """From each output of the owner that the function gives, to the tensor that it comes from."""
    assert function.owner is not None
    return dict(zip(function.owner.outputs, _leaving(function), strict=False)) | function.kept


def keep(tensor: Tensor) -> Tensor:
    """A new output of the op around a tensor, which has its value whenever its function runs.

    Out of a loop it is a history: the stack of the values, one for each iteration.
    """
    function, spec = tensor.op.body, tensor.spec.without_entries()
    assert function.owner is not None
    with internals(tensor.graph).lock:
        if tensor not in function.keepers:
            spec = spec._replace(depth=spec.depth + 1, length=None) if function.is_loop else spec
            output = function.keepers[tensor] = add_output(function.owner, spec)
            function.kept[output] = tensor
            internals(tensor.graph).unlinked.append(function.owner)
        return function.keepers[tensor]


def kept_by(output: Tensor) -> Tensor | None:
    """The tensor that `keep` made this output for, if it did."""
    return next((one.kept[output] for one in functions_of(output.op) if output in one.kept), None)


def innermost(tensor: Tensor) -> Tensor:
    """The tensor whose values this one holds, through stacks of stacks and exports."""
    while (kept := kept_by(tensor)) is not None:
        tensor = kept
    return tensor


def loop_variable(op: Operation) -> LoopVariable | None:
    """The loop variable for which the op stands inside its function."""
    variables = op.body.variables if op.definition is PARAMETER else ()
    return next((variable for variable in variables if variable.current.op is op), None)
