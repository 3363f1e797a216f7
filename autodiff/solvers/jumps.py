"""The test that a derivative of an ODE misses no jump of its rates.

No gradient passes a condition. So if the rates jump at a place that moves with the state or with a
capture, the derivative lacks a term, and must not pass as an answer. Only rates that have an op
that can jump pay for the search.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import is_differentiable
from autodiff.controlflow.cond import cond
from autodiff.controlflow.while_loop import while_loop
from autodiff.gradients.registry import has_float_output, passes_gradient
from autodiff.graph import analysis
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import STOP_GRADIENT, with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant
from autodiff.ops.math.reductions import reduce_any
from autodiff.solvers.measuring import demand, largest, precision_of, scattered
from autodiff.solvers.methods import System
from autodiff.solvers.stepping import Step
from autodiff.transforms.closures import Closed

_HALVINGS = 40
_LEAST_SHARE = 0.7
"""A half of an interval that has so much of a rate's change may hold a jump."""
_LEAST_EFFECT = 10.0
"""A jump counts if, kept up for the whole span, it would move the state by so many tolerances."""


class Jumpy(NamedTuple):
    rates: Closed
    positions: Sequence[int]
    """Of the captures that they are differentiated by."""
    copies: int
    """How many times as long as theirs the state is that is being solved for."""


def jumpy(rates: Closed, positions: Sequence[int]) -> Jumpy | None:
    parameters = rates.function.parameters
    xs = [parameters[0], *(parameters[2 + k] for k in positions)]
    return Jumpy(rates, positions, 1) if _may_jump(xs, rates.function.results) else None


def _may_jump(xs: Sequence[Tensor], ys: Sequence[Tensor]) -> bool:
    moving = analysis.downstream(xs, _passes_values, by_order_too=True)
    switches = [y for op in analysis.ops_as_built(moving) if _has_pieces(op) for y in op.outputs]
    reached = analysis.downstream(switches, _passes_values, by_order_too=True)
    return any(node_of(y) in reached for y in ys)


def _passes_values(node: Node) -> bool:
    kind = analysis.op_of(node).definition
    return kind is not STOP_GRADIENT and not kind.reads_only_shape


def _has_pieces(op: Operation) -> bool:
    kind = op.definition
    if kind.owns_functions or not any(is_differentiable(x.dtype) for x in op.inputs):
        return False
    if isinstance(kind, Composite):
        written = kind.expansion([x.spec for x in op.inputs], op.attributes)
        return _may_jump(written.parameters, written.results)
    is_smooth = passes_gradient(op) and has_float_output(op)
    return not is_smooth or (isinstance(kind, Primitive) and kind.piece is not None)


class _Look(NamedTuple):
    elapsed: Tensor
    rates: Tensor


@dataclass
class Search:
    jumpy: Jumpy
    captures: Sequence[Tensor]
    system: System
    direction: Tensor
    span: Tensor

    def within(self, step: Step) -> Tensor:
        """The time of a jump that moves, or infinity.

        The step across a jump is so short that the jump is most of its rate's change. So bisection
        follows the rates whose change lies in one half, and for smooth ones it ends at once.
        """
        weights = self.span / self._own(self.system.scale(step.state, step.at(step.end)))

        def look(elapsed: Tensor) -> _Look:
            return _Look(
                elapsed, self._rates(step.after(elapsed), step.start + elapsed, self.captures)
            )

        def halve(k: Tensor, a: _Look, b: _Look, suspects: Tensor) -> Any:
            middle = look((a.elapsed + b.elapsed) / 2)
            left, right = (abs(x.rates - middle.rates) * weights for x in (a, b))
            suspects &= maximum(left, right) > maximum(_LEAST_SHARE * (left + right), _LEAST_EFFECT)
            is_left = largest(where_v2(suspects, left, 0)) > largest(where_v2(suspects, right, 0))
            return k + 1, *cond(is_left, lambda: (a, middle), lambda: (middle, b)), suspects

        start = 0, look(constant(0, dtypes.float64)), look(step.end - step.start), weights > 0
        _, a, b, suspects = while_loop(
            lambda k, *rest: (k < _HALVINGS) & reduce_any(rest[-1]), halve, start
        )
        moves = cond(
            reduce_any(suspects),
            lambda: reduce_any(suspects & self._moves(step, a, b)),
            lambda: False,
        )
        return where_v2(moves, step.start + b.elapsed, math.inf)

    def _moves(self, step: Step, a: _Look, b: _Look) -> Tensor:
        """Whether a nudge puts both looks on one side. It leaves a jump at a fixed time as it is,
        and takes the stairs of rounding far from both sides."""
        share = precision_of(self.jumpy.rates.inputs[0].dtype).epsilon ** 0.5
        reach = share * (abs(step.state) + abs(step.at(step.end) - step.state)) + self.system.atol
        captures = list(self.captures)
        for k in self.jumpy.positions:
            x = captures[k]
            captures[k] = x + share * scattered(x, 2.0 + k) * where_v2(equal(x, 0), 1, x)
        before, after = (
            self._rates(step.after(x) + reach * scattered(reach, 1.0), step.start + x, captures)
            for x in (a.elapsed, b.elapsed)
        )
        near = abs(b.rates - a.rates) / 4
        is_on_a_side = (abs(before - a.rates) < near) | (abs(before - b.rates) < near)
        return is_on_a_side & (abs(after - before) < near)

    def _own(self, vector: Tensor) -> Tensor:
        part = vector[: size(vector) // self.jumpy.copies]
        return with_shape(part, self.jumpy.rates.inputs[0].shape)

    def _rates(self, state: Tensor, time: Tensor, captures: Sequence[Tensor]) -> Tensor:
        own, _, *others = self.jumpy.rates.inputs
        inputs = cast(self._own(state), own.dtype), self.direction * time, *captures[: len(others)]
        return cast(self.jumpy.rates(*inputs)[0], dtypes.float64)

    def demand_none(self, jump: Tensor, result: Tensor) -> Tensor:
        where = "a derivative of odeint would miss that a jump moves, near the time"
        cause = "(f jumps there, or for a higher derivative its slope does, as that of relu)."
        advice = "Smooth it, or solve up to it with odeint_until and start again"
        return demand(equal(jump, math.inf), result, where, self.direction * jump, cause, advice)
