"""Ops whose value comes from an iteration, and whose derivative does not.

Each has one attribute, `problem`, that knows both. No analysis looks into the iteration: it is
built only when a program is made.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Protocol

from autodiff.base.specs import Spec
from autodiff.graph.definitions import Definition
from autodiff.graph.tensor import Operation, Tensor

TO_THE_LIMIT: ContextVar[bool] = ContextVar("to the limit", default=False)
"""Whether iterations are being built for the gradient checker, which will run them in float64. It
compares a solution's derivative with differences of solutions, so those must be nearly exact."""


class Problem(Protocol):
    """It holds no tensor of the op's graph. All that it needs comes as the op's inputs."""

    def specs(self, *inputs: Spec) -> Sequence[Spec]: ...

    def solve(self, *inputs: Tensor) -> Sequence[Tensor]:
        """Build the iteration, which is never differentiated."""

    def pull_back(
        self, op: Operation, grads: Sequence[Tensor], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        """The gradient rule, which may give None for an input that is not wanted."""


class Solver(Definition):
    def __init__(self, name: str) -> None:
        super().__init__(name, lambda *inputs, problem: problem.specs(*inputs))


FIND_ROOT = Solver("FindRoot")
FIXED_POINT = Solver("FixedPoint")
LINEAR_SOLVE = Solver("LinearSolve")
ODEINT = Solver("Odeint")
ODEINT_ADJOINT = Solver("OdeintAdjoint")
ODEINT_UNTIL = Solver("OdeintUntil")
SOLVERS = (FIND_ROOT, FIXED_POINT, LINEAR_SOLVE, ODEINT, ODEINT_ADJOINT, ODEINT_UNTIL)

WITH_RULE = Solver("WithRule")
"""In a solver's function, stands for an op that has a rule of the user's."""
