"""How to make a dataset's stages, once an iterator's initializer has computed their arguments."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import nest
from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.datasets.elements import ElementType, as_tensor_structure
from autodiff.datasets.stages import Concatenate, Stage
from autodiff.graph import analysis
from autodiff.graph.building import at_top, call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.definitions import node_of
from autodiff.graph.functions import functions_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Graph, Operation, Tensor, number_of, origin_of
from autodiff.ops.base.sources import PLACEHOLDER
from autodiff.ops.state.state import VARIABLE
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State

_DEEPEST = 150
"""Each step draws from the one before in a few Python calls, of which 1,000 may be open."""


class Function:
    """A part of the graph that an iterator runs by itself, inside the run that draws from it."""

    def __init__(self, graph: Graph, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
        live = analysis.prune(map(node_of, outputs), map(node_of, inputs))
        ops = analysis.ops_as_built(live)
        for op in ops:
            if op.definition.effect is Effect.WRITE:
                raise ValueError(
                    "A dataset cannot write to a variable or a table, since a failed run could "
                    f"not undo that. This one has the {origin_of(op)}"
                )
        self.variables = [
            origin_of(op) for op in ops if op.definition is VARIABLE and "make" not in op.attributes
        ]
        self.placeholders = [origin_of(op) for op in ops if op.definition is PLACEHOLDER]
        # On NumPy alone, an element does not depend on how many came before it in other sessions.
        self._runner = None if self.placeholders else Runner(graph, outputs, inputs, "numpy")

    def run(self, session: State, own: State, arguments: Sequence[Array]) -> list[Array]:
        """It reads the session's variables, but counts its random draws in `own`."""
        assert self._runner is not None
        own.values, own.open_runs = session.values, session.open_runs
        return list(map(_as_array, self._runner.run(arguments, own)))


def _as_array(result: Any) -> Array:
    return np.asarray(result, object if isinstance(result, bytes) else None)


class Traced(NamedTuple):
    function: Function
    """It takes an element's tensors, and then the captures."""
    captures: list[Tensor]
    result: ElementType


def trace(function: Callable[..., Any], element: ElementType, what: str) -> Traced:
    """Call a user's function on placeholders for an element. A plain tuple is unpacked."""
    if not callable(function):
        raise TypeError(f"{what} needs a function, not {function!r}.")
    graph = get_default_graph()
    with at_top(graph), graph.name_scope(what):
        start = internals(graph).last_number
        inputs = [PLACEHOLDER(dtype=s.dtype, shape=s.shape, name="args") for s in element.specs]
        argument = element.packed(inputs)
        arguments = argument if type(argument) is tuple else (argument,)
        returned, controls = call_traced(graph, function, *arguments)
        if returned is None:
            raise ValueError(f"The function of {what} returned None. It must return tensors.")
        returned = tuple(returned) if isinstance(returned, list) else returned
        with graph.control_dependencies(controls):
            result = as_tensor_structure(returned)
    outputs = nest.flatten(result)
    captures = _captures(outputs, start)
    compiled = Function(graph, [*inputs, *captures], outputs)
    if compiled.placeholders:
        raise ValueError(
            f"Nothing could feed the {compiled.placeholders[0]}\n"
            f"Build it outside the function of {what}, and feed it to the initializer."
        )
    return Traced(compiled, captures, ElementType.of(result))


def _captures(outputs: Sequence[Tensor], start: int) -> list[Tensor]:
    """The tensors from before op number `start` that the outputs use. Variables stay live."""
    captures: dict[Tensor, None] = {}
    pending, seen = list(outputs), set[Operation]()
    while pending:
        tensor = pending.pop()
        is_feedable = tensor.spec.entries is None and not internals(tensor).value_was_used
        if number_of(tensor.op) <= start and is_feedable and tensor.op.definition is not VARIABLE:
            captures[tensor] = None
            continue
        ops = [tensor.op]
        for op in ops:
            if op not in seen:
                seen.add(op)
                pending += op.inputs
                ops += op.control_inputs
                for body in functions_of(op):
                    ops += body.ops
    return list(captures)


class Recipe(NamedTuple):
    """It holds no tensor, so a compiled program can keep it."""

    make: Callable[..., Stage]
    """Takes the stages of the sources, then the settings, and then `array_count` arrays."""
    sources: tuple[Recipe, ...]
    settings: tuple[Any, ...]
    array_count: int
    depth: int

    @staticmethod
    def of(
        make: Callable[..., Stage], sources: Sequence[Recipe], settings: Sequence[Any], count: int
    ) -> Recipe:
        if make is Concatenate:  # A loop that joins many datasets then makes one step.
            sources = [part for x in sources for part in (x.sources if x.make is make else [x])]
        depth = 1 + max((source.depth for source in sources), default=0)
        if depth > _DEEPEST:
            raise ValueError(
                f"A dataset has {depth} steps in a row, and the limit is {_DEEPEST}. Start from "
                "the same dataset each time, or join the functions of several maps into one."
            )
        return Recipe(make, tuple(sources), tuple(settings), count, depth)

    def stage(self, arrays: Iterator[Array], session: State, own: State) -> Stage:
        sources = [source.stage(arrays, session, own) for source in self.sources]
        settings = [
            functools.partial(x.run, session, own) if isinstance(x, Function) else x
            for x in self.settings
        ]
        return self.make(*sources, *settings, *[next(arrays) for _ in range(self.array_count)])

    def functions(self) -> list[Function]:
        own = [x for x in self.settings if isinstance(x, Function)]
        return [function for source in self.sources for function in source.functions()] + own
