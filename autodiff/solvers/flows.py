"""The two ops from which every derivative of an ODE's solution is built.

`Odeint` gives the states, and its rule is `OdeintAdjoint`. That is linear in its cotangents, and
its transpose is the tangent of the states: half of an `Odeint` for the state and its derivative
together. So the rule of the adjoint is that larger `Odeint`, and the adjoint of it. Each solve
controls the error of all that it carries, and none is differentiated step by step.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.controlflow.mapping import mapped
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.arrays.subscripts import slice_add
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import stop_gradient, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.problems import ODEINT, ODEINT_ADJOINT
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.math.reductions import reduce_sum
from autodiff.solvers.adjoint import adjoint
from autodiff.solvers.equations import FIRST_CAPTURE, Equation, Given
from autodiff.solvers.jumps import jumpy
from autodiff.solvers.measuring import dot, largest, unit
from autodiff.solvers.trajectories import Span

Shares = Sequence[Tensor | None]


@dataclass(frozen=True, eq=False)
class Flow:
    equation: Equation

    def specs(self, *inputs: Spec) -> Sequence[Spec]:
        state, times = self.equation.rates.inputs[0], inputs[1]
        return [state.like((times.size, state.size))]

    def solve(self, *inputs: Tensor) -> Sequence[Tensor]:
        return [Span(self.equation, Given.of(inputs).to_solve()).states()]

    def pull_back(self, op: Operation, grads: Sequence[Tensor], wanted: Sequence[bool]) -> Shares:
        return shares_of(self.equation, Given.of(op.inputs), op.outputs[0], grads[0], wanted)


def shares_of(
    equation: Equation, given: Given, states: Tensor, grad: Tensor, wanted: Sequence[bool]
) -> Shares:
    """A cotangent for each of the given tensors, from that of the states at the times."""
    positions = [k for k in range(len(given.captures)) if wanted[FIRST_CAPTURE + k]]
    if listed := [given.captures[k] for k in positions if given.captures[k].spec.depth]:
        raise TypeError(
            f"No gradient of an ODE reaches a TensorArray, such as that of the "
            f"{origin_of(listed[0].op)}\nStack it outside the function, and index that tensor."
        )
    equation.rates.pullback([0, *(2 + k for k in positions)])  # A missing rule is an error now.
    problem = Adjoint(replace(equation, jumpy=jumpy(equation.rates, positions)), positions)
    to_state, *others = ODEINT_ADJOINT.build(grad, *given.tensors(), problem=problem).outputs
    to_times = _to_times(equation, given, states, grad, to_state) if wanted[1] else None
    found = dict(zip(positions, others, strict=True))
    return [to_state, to_times, None, None, None, *map(found.get, range(len(given.captures)))]


def _to_times(
    equation: Equation, given: Given, states: Tensor, grad: Tensor, to_state: Tensor
) -> Tensor:
    """A later time moves its result along the rates. A later start is a first state moved back."""
    (rates,) = mapped(
        size(given.times), lambda k: equation.rates(states[k], given.times[k], *given.captures)
    )
    shares = slice_add(reduce_sum(grad * rates, 1), 0, -dot(to_state, rates[0]))
    return cast(shares, dtypes.float64)


@dataclass(frozen=True, eq=False)
class Adjoint:
    """Its inputs are the states' cotangents, and then those of the `Odeint`."""

    equation: Equation
    positions: Sequence[int]
    """Of the captures that get a cotangent, as the first state does."""

    def specs(self, *inputs: Spec) -> Sequence[Spec]:
        own = self.equation.rates.inputs
        return [own[0], *(own[2 + k] for k in self.positions)]

    def solve(self, *inputs: Tensor) -> Sequence[Tensor]:
        return adjoint(self.equation, Given.of(inputs[1:]).to_solve(), inputs[0], self.positions)

    def pull_back(self, op: Operation, grads: Sequence[Tensor], wanted: Sequence[bool]) -> Shares:
        cotangents, given, count = op.inputs[0], Given.of(op.inputs[1:]), size(op.inputs[1])
        scale, atol = (
            _scale(given, self.positions, grads),
            given.unit() * given.atol_of_derivatives(),
        )
        first, *directions = (unit(x, cast(scale, x.dtype)) for x in grads)
        both = given._replace(
            state=concat([given.state, first], 0),
            atol=concat([given.atol, zeros_like(given.atol) + atol], 0),
            captures=[*given.captures, *directions],
        )
        equation, scale = self.equation.with_tangents(self.positions), cast(scale, first.dtype)
        states = ODEINT(*both.tensors(), problem=Flow(equation))
        tangents = with_shape(states[:, count:] * scale, cotangents.spec.shape)
        if not any(wanted[1:]):
            return [tangents, *[None] * len(wanted[1:])]
        grad = concat([zeros_like(cotangents), cotangents * scale], 1)
        to_both, *others = shares_of(
            equation, both, states, grad, [*wanted[1:], *[False] * len(directions)]
        )
        assert to_both is not None
        return [tangents, to_both[:count], *others[: len(wanted) - 2]]


def _scale(given: Given, positions: Sequence[int], directions: Sequence[Tensor]) -> Tensor:
    """The size of a direction, beside the point that it moves. Over that, its tangent is of the
    size that the absolute tolerance suits. The tangent is linear in it, so any number would do."""
    points = [(given.state, given.unit()), *((given.captures[k], 1.0) for k in positions)]
    sizes = (
        largest(cast(v, dtypes.float64) / maximum(abs(cast(x, dtypes.float64)), least))
        for (x, least), v in zip(points, directions, strict=True)
    )
    scale = stop_gradient(functools.reduce(maximum, sizes))
    return where_v2(equal(scale, 0), 1, scale)
