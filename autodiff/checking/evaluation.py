"""Some tensors as a function of a shift of the xs, with everything else held as at the point."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import copy_context
from typing import Any

import numpy as np

from autodiff.base.dtypes import is_differentiable
from autodiff.base.internals import internals
from autodiff.base.real_views import in_double
from autodiff.base.specs import Array
from autodiff.checking.foreign import is_foreign
from autodiff.checking.point import Point, held_stops, ops_of, possible_solvers
from autodiff.checking.rewriting import (
    Visit,
    instrumented,
    narrowest_float,
    tap,
    widened,
)
from autodiff.checking.switches import Obstacle, Recorder
from autodiff.compiler.executable import Executable
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.lowering import lower
from autodiff.compiler.program import Instruction, Loop, Node, Value, Values
from autodiff.gradients.registry import has_float_output
from autodiff.graph import analysis
from autodiff.graph.definitions import node_of
from autodiff.graph.functions import choice_of, loop_of
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.base.problems import TO_THE_LIMIT, Solver
from autodiff.ops.outside.printing import PRINT, PRINT_V2
from autodiff.ops.state import state

Weights = Mapping[Tensor, Array]
"""The values of the checker's own placeholders, which are the `grad_ys` of its gradients."""


class Evaluator:
    """Runs on NumPy, in float64 if `wide`. `anchor` comes first, and `shifted` after it.

    Kinks are recorded in what `watched` depends on. `finish` may add to the program.
    """

    def __init__(
        self,
        point: Point,
        fetches: Sequence[Tensor],
        weights: Collection[Tensor] = (),
        *,
        wide: bool = True,
        watched: Sequence[Tensor] = (),
        finish: Visit | None = None,
    ) -> None:
        self._point, self._count, self._wide = point, len(fetches), wide
        self._weights = list(weights)
        self._shifts: dict[Tensor, Array] = {}
        self.recorder = Recorder(point.overlooks)
        # With y among the fetches, every program has the effects that a run of y has.
        targets, given = [*fetches, point.y], [*point.feeds, *weights]
        live = ops_of(analysis.prune(map(node_of, targets), map(node_of, given)))
        self._handles = [op.outputs[0] for op in live if op.definition is state.VARIABLE]
        self.held = held_stops(point.graph, live) | _held_accesses(live)
        self.moved = ops_of(analysis.downstream([*point.xs, *weights], lambda node: True))
        self._reaching = self._behind(watched, floats_only=False)
        self._sloping = self._behind(watched, floats_only=True)
        self.calls_python = any(is_foreign(op.definition) for op in live & self.moved)
        self._moved_names = {op.name for op in self.moved}
        self._iterated = {op.name for op in live if isinstance(op.definition, Solver)}
        predicates = {op: x.op for op in live if (x := _predicate(op)) is not None}
        self.recorder.deciding.update(op.name for op in predicates.values() if op in self.moved)
        loops = possible_solvers(point.graph, live & self.moved) if wide else ()
        self._solvers = {op.name: predicates[op] in self.moved for op in loops}
        undone = {internals(op).forward_op for op in live if loop_of(op)}
        self.can_run_on = bool(loops) and undone.isdisjoint(loops)
        """It has solvers, and no gradient goes back through the steps of one."""
        context = copy_context()
        context.run(TO_THE_LIMIT.set, wide)
        program = context.run(lower, point.graph, targets, [*given, *self._handles], self._splice)
        self.narrowest = narrowest_float(program)
        program = program.with_block(instrumented(program.block, self._instrument))
        program = self.program = widened(program) if wide else program
        if finish:
            program = program.with_block(instrumented(program.block, finish))
        self._executable = Executable(program, "numpy")

    def anchor(self, weights: Weights) -> list[Array]:
        """The values at the point itself. Later runs are held to this one."""
        point = self._point
        chosen = [
            weights[w] if self._wide else weights[w].astype(w.dtype.numpy) for w in self._weights
        ]
        arrays = [*point.feeds.values(), *chosen, *point.variables(self._handles)]
        self._arguments = list(map(in_double, arrays)) if self._wide else arrays
        self.recorder.rewind(recording=True)
        try:
            values = self._run({})
        except RunFailure as failure:
            raise failure.as_error(point.graph) from failure.__cause__
        self.recorder.close_tapes()
        return values

    def shifted(self, shifts: Sequence[Array], *, freely: bool = False) -> list[Array] | Obstacle:
        """The values with each x shifted. `recorder.flips` then has the kinks that were crossed.

        Only with `freely` may a branch or a trip count change.
        """
        self.recorder.rewind(recording=False, freely=freely)
        try:
            return self._run(dict(zip(self._point.xs, shifts, strict=True)))
        except RunFailure as failure:
            reason = f"The run fails within the step: {failure.as_error(None)}"
            return Obstacle(self.recorder.diversion or reason, Counter())

    def _run(self, shifts: dict[Tensor, Array]) -> list[Array]:
        point, self._shifts = self._point, shifts
        point.evaluations += 1
        point.foreign.rewind()
        version = self._executable.version(tuple(array.shape for array in self._arguments))
        keys = map(point.state.key, version.program.keys)
        return list(map(np.asarray, version.function()(*self._arguments, *keys)[: self._count]))

    def _behind(self, tensors: Sequence[Tensor], *, floats_only: bool) -> set[str]:
        """The names of the moving ops that the tensors depend on, but not through a held one."""

        def passes(node: Any) -> bool:
            op = analysis.op_of(node)
            is_moving = op in self.moved and op not in self.held
            return is_moving and (not floats_only or has_float_output(op))

        behind = analysis.upstream(tensors, passes) if tensors else ()
        return {op.name for op in ops_of(behind) & self.moved}

    def _splice(self, tensor: Tensor, value: Value, nodes: list[Node]) -> Value:
        op = tensor.op
        if op.graph is not self._point.graph or op.definition is state.VARIABLE:
            return value
        calls = [self.recorder.holder()] if op in self.held else []
        calls += [self._shifter(x) for x in self.sources(tensor)]
        for call in calls:
            nodes.append(node := tap(call, [value], origin_of(op), results=1))
            (value,) = node.outputs
        return value

    def sources(self, tensor: Tensor) -> list[Tensor]:
        """The xs whose shifts are added to this tensor. A variable's is added to each read."""
        is_read = tensor.op.definition is state.READ
        candidates = [tensor, *([state.handle_of(tensor.op.inputs[0])] if is_read else [])]
        return [x for x in candidates if x in self._point.xs]

    def _shifter(self, x: Tensor) -> Callable[[Array], Array]:
        def shift(array: Array) -> Array:
            for amounts in (self._point.offsets, self._shifts):
                array = array + amounts[x] if amounts else array
            return array

        return shift

    def _instrument(self, node: Node, _: Values) -> list[Node]:
        if isinstance(node, Instruction) and node.primitive in (PRINT, PRINT_V2):
            silent = Instruction(node.inputs[:1], node.outputs, node.origin, (), IDENTITY, {})
            return [silent] if node.outputs else []
        if isinstance(node, Instruction) and is_foreign(node.primitive):
            is_source = not node.is_pure and node.origin.name not in self._moved_names
            node = self._point.foreign.wrapped(node, is_source=is_source, wide=self._wide)
        if node.origin.name in self._iterated:
            return [node]  # The branches and kinks of an iteration are not those of its solution.
        after: list[Node] = []
        if isinstance(node, Loop) and node.origin.name in self._solvers:
            is_adaptive = self._solvers[node.origin.name]
            node, *after = self._point.solvers.prolonged(node, is_adaptive=is_adaptive)
        return [*self.recorder.watched(node, self._reaching, self._sloping), *after]


def _predicate(op: Operation) -> Tensor | None:
    return loop.predicate if (loop := loop_of(op)) else choice_of(op)


def _held_accesses(live: set[Operation]) -> set[Operation]:
    """No gradient passes a write, so where there is one, variables keep the values they had."""
    writes = {op for op in live if op.definition.effect is Effect.WRITE}
    reads = {op for op in live if op.definition is state.READ} if writes else set()
    return {op for op in reads | writes if is_differentiable(op.outputs[0].dtype)}
