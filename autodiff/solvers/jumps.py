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
from autodiff.ops.arrays.subscripts import slice_update
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import STOP_GRADIENT, with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.real_pairs import as_pairs
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, zeros_like
from autodiff.ops.math.reductions import reduce_any, reduce_sum
from autodiff.solvers.measuring import demand, largest, precision_of, scattered
from autodiff.solvers.methods import System
from autodiff.solvers.states import joined
from autodiff.solvers.stepping import Step
from autodiff.transforms.closures import Closed

_HALVINGS = 40
_LEAST_SHARE = 0.7
"""A half of an interval that has so much of a rate's change may hold a jump."""
_LEAST_EFFECT = 10.0
"""A jump counts if, kept up for the whole span, it would move the state by so many tolerances."""
_WEIGHT_OF_A_SWITCH = 1e-100
"""So small that the search follows a switch only while it suspects no rate."""


class Jumpy(NamedTuple):
    rates: Closed
    positions: Sequence[int]
    """Of the captures that they are differentiated by."""
    switches: Sequence[Tensor]
    """The results of their own ops that can jump, such as comparisons."""
    copies: int
    """How many times as long as theirs the state is that is being solved for."""


def jumpy(rates: Closed, positions: Sequence[int]) -> Jumpy | None:
    parameters = rates.function.parameters
    xs = [parameters[0], *(parameters[2 + k] for k in positions)]
    switches = _switches(xs, rates.function.results)
    own = [x for x in switches if x.op.body is rates.function and _has_numbers(x)]
    return Jumpy(rates, positions, own, 1) if switches else None


def _switches(xs: Sequence[Tensor], ys: Sequence[Tensor]) -> list[Tensor]:
    """What may jump as the xs move, or nothing if no y can tell."""
    moving = analysis.downstream(xs, _passes_values, by_order_too=True)
    switches = [y for op in analysis.ops_as_built(moving) if _has_pieces(op) for y in op.outputs]
    reached = analysis.downstream(switches, _passes_values, by_order_too=True)
    return switches if any(node_of(y) in reached for y in ys) else []


def _has_numbers(x: Tensor) -> bool:
    return not x.spec.depth and x.dtype is not dtypes.string


def _passes_values(node: Node) -> bool:
    kind = analysis.op_of(node).definition
    return kind is not STOP_GRADIENT and not kind.reads_only_shape


def _has_pieces(op: Operation) -> bool:
    kind = op.definition
    if kind.owns_functions or not any(is_differentiable(x.dtype) for x in op.inputs):
        return False
    if isinstance(kind, Composite):
        written = kind.expansion([x.spec for x in op.inputs], op.attributes)
        return bool(_switches(written.parameters, written.results))
    is_smooth = passes_gradient(op) and has_float_output(op)
    piece = isinstance(kind, Primitive) and kind.piece_for([x.spec for x in op.inputs])
    return not is_smooth or bool(piece)


class _Look(NamedTuple):
    elapsed: Tensor
    rates: Tensor
    watched: Tensor
    """The rates and then the switches, each times its weight."""


@dataclass
class Search:
    jumpy: Jumpy
    captures: Sequence[Tensor]
    system: System
    direction: Tensor
    span: Tensor

    def within(self, step: Step) -> Tensor:
        """The time of a jump that moves, or infinity.

        Bisection follows the values whose change lies in one half, so for smooth ones it ends at
        once. The step across a large jump is so short that the jump is most of its rate's change.
        A small one hides in that change, but not in the change of the switch that makes it.
        """
        weights = self.span / self._own(self.system.scale(step.state, step.at(step.end)))

        def look(elapsed: Tensor) -> _Look:
            rates, *switches = self._values(step, elapsed, 0, self.captures)
            # A size that only the run knows may differ from one look to the next.
            fixed = (x if x.spec.is_static else reduce_sum(x) for x in switches)
            watched = joined([rates * weights, *(_WEIGHT_OF_A_SWITCH * x for x in fixed)])
            return _Look(elapsed, rates, watched)

        def counts(a: _Look, b: _Look) -> Tensor:
            return abs(b.rates - a.rates) * weights > _LEAST_EFFECT

        def goes_on(k: Tensor, a: _Look, b: _Look, suspects: Tensor) -> Tensor:
            return (k < _HALVINGS) & reduce_any(suspects) & reduce_any(counts(a, b) | equal(k, 0))

        def halve(k: Tensor, a: _Look, b: _Look, suspects: Tensor) -> Any:
            middle = look((a.elapsed + b.elapsed) / 2)
            left, right = (abs(x.watched - middle.watched) for x in (a, b))
            suspects &= maximum(left, right) > maximum(_LEAST_SHARE * (left + right), least)
            is_left = largest(where_v2(suspects, left, 0)) > largest(where_v2(suspects, right, 0))
            return k + 1, *cond(is_left, lambda: (a, middle), lambda: (middle, b)), suspects

        first, last = look(constant(0, dtypes.float64)), look(step.end - step.start)
        least = slice_update(zeros_like(first.watched), slice(size(weights)), _LEAST_EFFECT)
        k, a, b, _ = while_loop(goes_on, halve, (0, first, last, least >= 0))
        moves = cond(
            equal(k, _HALVINGS),
            lambda: reduce_any(counts(a, b) & self._moves(step, a, b)),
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
        nudge = reach * scattered(reach, 1.0)
        before, after = (self._values(step, x.elapsed, nudge, captures)[0] for x in (a, b))
        near = abs(b.rates - a.rates) / 4
        is_on_a_side = (abs(before - a.rates) < near) | (abs(before - b.rates) < near)
        return is_on_a_side & (abs(after - before) < near)

    def _own(self, vector: Tensor) -> Tensor:
        part = vector[: size(vector) // self.jumpy.copies]
        return with_shape(part, self.jumpy.rates.inputs[0].shape)

    def _values(
        self, step: Step, elapsed: Tensor, nudge: Tensor | float, captures: Sequence[Tensor]
    ) -> list[Tensor]:
        """The rates and then the switches."""
        rates, time = self.jumpy.rates, self.direction * (step.start + elapsed)
        own, _, *others = rates.inputs
        state = cast(self._own(step.after(elapsed) + nudge), own.dtype)
        wanted = [*rates.function.results, *self.jumpy.switches]
        found = rates.built(wanted, [state, time, *captures[: len(others)]])
        return [cast(as_pairs(x), dtypes.float64) for x in found]

    def demand_none(self, jump: Tensor, result: Tensor) -> Tensor:
        where = "a derivative of odeint would miss that a jump moves, near the time"
        cause = "(f jumps there, or for a higher derivative its slope does, as that of relu)."
        advice = "Smooth it, or solve up to it with odeint_until and start again"
        return demand(equal(jump, math.inf), result, where, self.direction * jump, cause, advice)
