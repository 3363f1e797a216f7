"""`find_root` and `fixed_point`.

If F(z, θ) = 0, the implicit function theorem gives dz = -J⁻¹ ∂F/∂θ dθ, where J = ∂F/∂z. So the
rule is one linear solve at the root and one gradient of F, however the root was found.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.origins import user_line
from autodiff.base.specs import Spec
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import maximum, sign
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.problems import FIND_ROOT, FIXED_POINT, TO_THE_LIMIT
from autodiff.ops.base.shaping import reshape
from autodiff.ops.base.sources import constant
from autodiff.solvers.anderson import anderson
from autodiff.solvers.bracketing import Point, bracketed
from autodiff.solvers.factoring import Structure, plain_solver, structure_of
from autodiff.solvers.linear import Given, Linear, default_settings
from autodiff.solvers.measuring import (
    all_finite,
    at_most,
    demand,
    enough,
    largest,
    precision_of,
    unit,
)
from autodiff.solvers.newton import Map, Newton, Outcome, is_regular
from autodiff.solvers.states import State, called, check_callable, setting, with_state
from autodiff.transforms.closures import Closed, closure, stand_in

__all__ = ["find_root", "fixed_point"]

Method = Literal["newton", "bracket", "anderson", "given"]

_MOST_STEPS = {"newton": 200, "bracket": 2500, "anderson": 10_000, "given": 1}
_MOST_UNKNOWNS_TO_FACTOR = 64
"""Of a fixed point. GMRES is quick where the plain iteration converges."""


@dataclass(frozen=True, eq=False)
class Root:
    """The op's inputs are the guess or the bracket, the tolerance, the most steps, and captures."""

    name: str
    method: Method
    residual: Closed
    structure: Structure | None
    step: Closed | None = None

    def specs(self, *inputs: Spec) -> Sequence[Spec]:
        return [self.residual.inputs[0]]

    def solve(self, *inputs: Tensor) -> Sequence[Tensor]:
        start, tolerance, most, *captures = inputs

        def residual(z: Tensor) -> Tensor:
            return self.residual(z, *captures)[0]

        is_direct = self.structure is not None
        # For the checker, the answer of a user's solver is taken on to the root.
        is_polished = self.method == "given" and is_direct and TO_THE_LIMIT.get()
        method = "newton" if is_polished else self.method
        goal, most = at_most(tolerance, _usual_tolerance(method, start.dtype)), enough(most)
        if method == "newton":
            solver_at = functools.partial(self._solver_at, captures=captures)
            is_separate = self.structure is not None and self.structure.is_diagonal
            newton = Newton(residual, solver_at, start, goal, is_direct, is_separate)
            outcome, is_sound = newton.outcome(most)
        else:
            outcome = self._found(residual, start, goal, most, captures)
            outcome, is_sound = self._judged(residual, outcome, tolerance, captures)
        return [self._demanded(outcome, is_sound, residual(outcome.solution))]

    def _found(
        self, residual: Map, start: Tensor, goal: Tensor, most: Tensor, captures: Sequence[Tensor]
    ) -> Outcome:
        if self.method == "bracket":
            return _within(residual, start, goal, most)
        if self.method == "anderson" and (step := self.step):
            return anderson(lambda z: step(z, *captures)[0], start, goal, most)
        return Outcome(start, constant(True), most)

    def _judged(
        self, residual: Map, outcome: Outcome, tolerance: Tensor, captures: Sequence[Tensor]
    ) -> tuple[Outcome, Tensor]:
        """By the Newton step from the root, which measures its error. Also if it `is_regular`."""
        root, is_given = outcome.solution, self.method == "given"
        value, scale = residual(root), maximum(largest(root), 1)
        if self.structure is None:
            is_close = largest(value) <= tolerance * scale if is_given else outcome.has_converged
            return outcome._replace(has_converged=is_close), constant(True)
        solve = self._solver_at(root, captures)
        slack = tolerance if is_given else maximum(tolerance, precision_of(root.dtype).loose)
        error = solve(value)
        is_close = ~(largest(error) > slack * scale)
        is_sound = is_regular(residual, solve, root, value, error)
        if self.method == "anderson":  # Its residual is tiny, so only the Jacobian can be to blame.
            return outcome, is_close & is_sound
        return outcome._replace(has_converged=outcome.has_converged & is_close), is_sound

    def _demanded(self, outcome: Outcome, is_sound: Tensor, value: Tensor) -> Tensor:
        root, is_found = outcome.solution, outcome.has_converged & all_finite(value)
        report = ("the residual is", largest(value), "at", root)
        hint = "(there may be no solution near, or the Jacobian may be singular there)"
        how = ("by its solver:",) if self.method == "given" else ("in", outcome.steps, "steps:")
        root = demand(is_found, root, f"{self.name} did not converge", *how, *report, hint)
        cause = "is singular at the solution, or is not the function's slope there:"
        hint = "(this may be no solution, or one of a family, from which the function must pick)"
        return demand(
            is_sound | ~is_found, root, f"the Jacobian of {self.name} {cause}", *report, hint
        )

    def _solver_at(self, z: Tensor, captures: Sequence[Tensor]) -> Map:
        """Solves with the Jacobian at z. Where it cannot, the result is not finite."""
        if self.structure is not None:
            return plain_solver(self.structure.at(self.residual, [z, *captures], transposed=False))

        def solve(b: Tensor) -> Tensor:
            given, scale = Given(b, *default_settings(z), [z, *captures]), largest(b)
            found, has_converged = Linear(self.residual).iterated(given, unit(b, scale), scale)
            return where_v2(has_converged, found.solution * scale, math.nan)

        return solve

    def pull_back(
        self, op: Operation, grads: Sequence[Tensor], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        inputs = [op.outputs[0], *op.inputs[3:]]
        positions = [k for k in range(1, len(inputs)) if wanted[2 + k]]
        to_captures, _ = self.residual.pullback(positions), self.residual.pullback([0])
        solve = Linear(self.residual, self.structure, is_transposed=True)
        weights = solve(Given(grads[0], *default_settings(inputs[0]), inputs))
        found = dict(zip(positions, to_captures(*inputs, -weights), strict=True))
        return [found.get(k - 2) for k in range(len(op.inputs))]


def _within(residual: Map, ends: Tensor, tolerance: Tensor, most: Tensor) -> Outcome:
    def function(z: Tensor) -> Tensor:
        return residual(z[None])[0]

    a, b = (Point(ends[k], function(ends[k])) for k in (0, 1))
    has_root = sign(a.value) * sign(b.value) <= 0
    message = (
        "the residual must change its sign over the bracket, but is",
        stack([a.value, b.value]),
    )
    a = a._replace(place=demand(has_root, a.place, *message, "at", ends))
    root, has_converged, steps = bracketed(function, a, b, tolerance, most)
    is_no_pole = abs(function(root)) <= maximum(abs(a.value), abs(b.value))
    return Outcome(root[None], has_converged & is_no_pole, steps)


@public
def find_root(
    residual: Callable[[Any], Any],
    guess: Any,
    *,
    solver: Callable[[Callable[[Any], Any], Any], Any] | None = None,
    bracket: Any = None,
    tolerance: Any = None,
    max_steps: Any = None,
    name: str | None = None,
) -> Any:
    """Return a z like `guess` at which `residual(z)` is zero.

    It is found by Newton's method, within the pair `bracket` for a scalar, or by
    `solver(residual, guess)`. A run raises if it is no root, or if the Jacobian there is singular.
    Derivatives are those of the root, and reach what `residual` captures.

    >>> x = tf.constant(1.0, tf.float64)
    >>> root = tf.find_root(lambda z: z * z - x, 1.0)
    >>> print(tf.gradients(root, x)[0].eval())
    0.5
    """
    check_callable(residual=residual, **({} if solver is None else {"solver": solver}))
    if solver is not None and bracket is not None:
        raise ValueError(f"find_root takes a solver or a bracket, not both.\n  at {user_line()}")
    method: Method = "given" if solver else "newton" if bracket is None else "bracket"

    def build(state: State) -> Any:
        z = stand_in(state.vector)
        value = called(residual, lambda y: state.as_many(y, "residual"), state.nested(z))
        function, captures = closure([z], [value])
        if method == "newton":
            function.pullback([0])  # A missing rule is an error now, and not in a run.
        structure = structure_of(value, z) if _has_jacobian(function) else None
        start = _ends(bracket, state) if method == "bracket" else _start(state, solver, residual)
        settings = _settings(method, state, tolerance, max_steps)
        problem = Root("find_root", method, function, structure)
        return state.nested(FIND_ROOT(start, *settings, *captures, problem=problem))

    with name_scope(name, "find_root"):
        is_missing = guess is None and bracket is not None
        return with_state(_first_end(bracket) if is_missing else guess, "guess", build)


@public
def fixed_point(
    step: Callable[[Any], Any],
    guess: Any,
    *,
    solver: Callable[[Callable[[Any], Any], Any], Any] | None = None,
    tolerance: Any = None,
    max_steps: Any = None,
    name: str | None = None,
) -> Any:
    """Return a z like `guess` for which `step(z)` is z.

    It is found by Anderson's acceleration of repeating `step`, or by `solver(step, guess)`. A run
    raises if it is no fixed point. Derivatives are those of the point, and reach what `step`
    captures.

    >>> rate = tf.constant(0.5, tf.float64)
    >>> total = tf.fixed_point(lambda z: 1 + rate * z, 0.0)
    >>> print(round(total.eval(), 9), round(tf.gradients(total, rate)[0].eval(), 9))
    2.0 4.0
    """
    check_callable(step=step, **({} if solver is None else {"solver": solver}))
    method: Method = "given" if solver else "anderson"

    def build(state: State) -> Any:
        z = stand_in(state.vector)
        image = called(step, lambda y: state.flattened(y, "step"), state.nested(z))
        function, captures = closure([z], [image])
        residual = Closed.of(lambda z, *rest: function(z, *rest)[0] - z, function.inputs)
        is_small = z.spec.size is not None and z.spec.size <= _MOST_UNKNOWNS_TO_FACTOR
        structure = Structure() if is_small and _has_jacobian(residual) else None
        settings = _settings(method, state, tolerance, max_steps)
        problem = Root("fixed_point", method, residual, structure, function)
        start = _start(state, solver, step)
        return state.nested(FIXED_POINT(start, *settings, *captures, problem=problem))

    with name_scope(name, "fixed_point"):
        return with_state(guess, "guess", build)


def _has_jacobian(function: Closed) -> bool:
    """Without one, a solver that needs none still gives the value."""
    try:
        function.pullback([0])
    except LookupError:
        return False
    return True


def _start(state: State, solver: Callable[..., Any] | None, function: Callable[..., Any]) -> Tensor:
    if solver is None:
        return stop_gradient(state.vector)
    guess = state.nested(state.vector)
    return stop_gradient(called(solver, lambda z: state.flattened(z, "solver"), function, guess))


def _pair(bracket: Any) -> list[Any]:
    is_tensor = isinstance(bracket, Tensor) and bracket.spec.shape == (2,)
    if not (
        is_tensor
        or (hasattr(bracket, "__len__") and not isinstance(bracket, Tensor) and len(bracket) == 2)
    ):
        raise ValueError(f"bracket must be a pair of scalars, not {bracket!r}.\n  at {user_line()}")
    return [bracket[0], bracket[1]]


def _first_end(bracket: Any) -> Any:
    return max(_pair(bracket), key=lambda end: hasattr(end, "dtype"))


def _ends(bracket: Any, state: State) -> Tensor:
    ends = [implicit_cast(as_tensor(end, state.dtype), state.dtype) for end in _pair(bracket)]
    if state.vector.spec.size != 1 or any(end.spec.size not in (1, None) for end in ends):
        raise ValueError(
            "A bracket is for one unknown, which is real. For many equations that are independent, "
            f"map find_root over them with tf.vmap.\n  at {user_line()}"
        )
    return stop_gradient(stack([reshape(end, []) for end in ends]))


def _settings(method: Method, state: State, tolerance: Any, max_steps: Any) -> list[Tensor]:
    if method == "given" and max_steps is not None:
        raise ValueError(f"max_steps cannot limit your own solver.\n  at {user_line()}")
    tolerance = _usual_tolerance(method, state.dtype) if tolerance is None else tolerance
    return [
        setting(tolerance, state.dtype, "tolerance"),
        setting(_MOST_STEPS[method] if max_steps is None else max_steps, dtypes.int64, "max_steps"),
    ]


def _usual_tolerance(method: Method, dtype: DType) -> float:
    precision = precision_of(dtype)
    return {
        "newton": precision.newton,
        "bracket": precision.epsilon,
        "anderson": precision.tight,
        "given": precision.loose,
    }[method]
