"""`linear_solve`, and the op that solves with a function's Jacobian or with its transpose.

If J x = b, then the cotangent of b is the λ for which Jᵀ λ is that of x, and J has the cotangent
-λ xᵀ. So the op's rule is the same op, transposed. That gives every order, and forward mode too,
although no iteration is linear in its right-hand side.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import is_differentiable
from autodiff.base.specs import Spec
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.problems import LINEAR_SOLVE, TO_THE_LIMIT
from autodiff.ops.base.shaping import size
from autodiff.ops.base.sources import constant, zeros_like
from autodiff.solvers import krylov
from autodiff.solvers.factoring import Structure, plain_solver
from autodiff.solvers.measuring import (
    all_finite,
    at_most,
    demand,
    enough,
    largest,
    length,
    precision_of,
    unit,
)
from autodiff.solvers.states import State, called, check_callable, setting, with_state
from autodiff.transforms.closures import Closed, Closure, closure, stand_in

__all__ = ["linear_solve"]


class Given(NamedTuple):
    """The inputs of the op."""

    rhs: Tensor
    tolerance: Tensor
    max_steps: Tensor
    inputs: Sequence[Tensor]
    """Those of the function. The Jacobian is by the first."""
    extras: Sequence[Tensor] = ()
    """What the user's solver captures."""


class OwnSolver(NamedTuple):
    function: Closed
    extras: slice


@dataclass(frozen=True, eq=False)
class Linear:
    function: Closed
    structure: Structure | None = None
    """With one the solve is direct, and else by a Krylov method."""
    is_linear: bool = False
    """Whether the function is itself the product with its Jacobian."""
    is_symmetric: bool = False
    is_transposed: bool = False
    is_strict: bool = False
    """Whether the tolerance is the user's, which must be met whatever rounding does."""
    is_derivative: bool = True
    own: tuple[OwnSolver | None, OwnSolver | None] = (None, None)
    """The user's solver for the matrix, and for its transpose."""

    def __call__(self, given: Given) -> Tensor:
        return LINEAR_SOLVE(*given[:3], *given.inputs, *given.extras, problem=self)

    def _given(self, tensors: Sequence[Tensor]) -> Given:
        end = 3 + len(self.function.inputs)
        return Given(tensors[0], tensors[1], tensors[2], tensors[3:end], tensors[end:])

    def specs(self, *inputs: Spec) -> Sequence[Spec]:
        return [self.function.inputs[0]]

    def product(self, inputs: Sequence[Tensor]) -> krylov.Product:
        if self.is_transposed and _has_transpose(self.function, self.is_symmetric):
            return lambda v: self.function.pullback([0])(*inputs, v)[0]
        if self.is_linear:
            return lambda v: self.function(v, *inputs[1:])[0]
        tangent = self.function.pushforward([0])
        return lambda v: tangent(*inputs, v)[1]

    def solve(self, *tensors: Tensor) -> Sequence[Tensor]:
        given = self._given(tensors)
        scale = largest(given.rhs)
        rhs = unit(given.rhs, scale)
        if self.structure is not None:
            matrix = self.structure.at(self.function, given.inputs, transposed=self.is_transposed)
            x = plain_solver(matrix)(rhs)
            cause = "the Jacobian is singular at the solution, which so has no derivative:"
            residual = largest(self.function(*given.inputs)[0])
            return [scale * demand(all_finite(x), x, cause, "the residual is", residual)]
        found, has_converged = self.iterated(given, rhs, scale)
        what = "the linear system of a derivative" if self.is_derivative else "linear_solve"
        message = (f"{what} did not converge: the residual is", length(found.residual) * scale)
        details = ("for a right-hand side of", length(rhs) * scale, "after", found.steps, "steps.")
        hint = "The matrix may be singular, or need more than max_steps"
        x, is_linear = found.solution, constant(True)
        if not self.is_derivative:
            is_linear = _is_linear(self.product(given.inputs), x, rhs - found.residual)
            x = demand(is_linear, x, "the matvec of linear_solve is not linear (use find_root)")
        return [scale * demand(has_converged | ~is_linear, x, *message, *details, hint)]

    def iterated(self, given: Given, rhs: Tensor, scale: Tensor) -> tuple[krylov.Progress, Tensor]:
        """The solution for `rhs`, which is the given one over `scale`, and whether it is one."""
        product, own = self.product(given.inputs), self.own[self.is_transposed]
        guess = own and unit(own.function(given.rhs, *given.extras[own.extras])[0], scale)
        found, goal = krylov.starting(product, rhs, guess), given.tolerance * length(rhs)
        precision = precision_of(rhs.dtype)
        if own and not self.is_derivative:
            goal = goal if self.is_strict else precision.loose * length(rhs)
            if not TO_THE_LIMIT.get():
                return found, length(found.residual) <= goal
        given = given._replace(max_steps=enough(given.max_steps))
        allowed, goal = goal, at_most(given.tolerance, precision.tight) * length(rhs)
        if self.is_symmetric:
            # It can break down on a matrix that is not definite, so GMRES has the steps it leaves.
            most = minimum(given.max_steps, default_settings(rhs)[1] // 2)
            found = krylov.refined(krylov.conjugate_gradients, product, rhs, found, goal, most)
        found = krylov.refined(krylov.gmres, product, rhs, found, goal, given.max_steps)
        if not self.is_strict:
            allowed = where_v2(found.has_stalled, precision.noise * length(rhs), allowed)
        return found, length(found.residual) <= allowed

    def pull_back(
        self, op: Operation, grads: Sequence[Tensor], wanted: Sequence[bool]
    ) -> Sequence[Tensor | None]:
        given, (x,) = self._given(op.inputs), op.outputs
        transposed = replace(self, is_transposed=not self.is_transposed, is_derivative=True)
        if transposed.is_transposed:
            _has_transpose(self.function, self.is_symmetric)  # A missing rule is an error now.
        to_rhs = transposed(given._replace(rhs=grads[0]))
        left, right = (x, to_rhs) if self.is_transposed else (to_rhs, x)
        positions = [k for k in range(self.is_linear, len(given.inputs)) if wanted[3 + k]]
        shares = self._of_form(given.inputs, -left, right, positions) if positions else []
        found = {0: to_rhs} | dict(zip((3 + k for k in positions), shares, strict=True))
        return [found.get(k) for k in range(len(op.inputs))]

    def _of_form(
        self, inputs: Sequence[Tensor], left: Tensor, right: Tensor, positions: Sequence[int]
    ) -> list[Tensor]:
        """The gradient of `leftᵀ J right` by some of the function's inputs."""
        if self.is_linear:
            return self.function.pullback(positions)(right, *inputs[1:], left)
        return self.function.pullback([0]).pullback(positions)(*inputs, left, right)


def _is_linear(product: krylov.Product, x: Tensor, image: Tensor) -> Tensor:
    """Rounding is the same for -x / 2 as for x, so this holds however ill-conditioned it is."""
    stray = length(2 * product(-x / 2) + image)
    return ~(stray > precision_of(x.dtype).loose * maximum(length(image), 1))


def _has_transpose(function: Closed, is_symmetric: bool) -> bool:
    """The true transpose is used even for a matrix that is said to be symmetric, if it is known."""
    try:
        function.pullback([0])
    except LookupError:
        if is_symmetric:
            return False
        raise
    return True


def default_settings(like: Tensor) -> tuple[Tensor, Tensor]:
    """The tolerance and the most steps of a Krylov method, for vectors like this one."""
    tolerance = constant(precision_of(like.dtype).tight, like.dtype)
    return tolerance, 20 * size(like, out_type=dtypes.int64) + 2000


@public
def linear_solve(
    matvec: Callable[[Any], Any],
    rhs: Any,
    *,
    symmetric: bool = False,
    solver: Callable[[Callable[[Any], Any], Any], Any] | None = None,
    tolerance: Any = None,
    max_steps: Any = None,
    name: str | None = None,
) -> Any:
    """Return the x for which the linear function `matvec` gives `rhs`.

    It is found by GMRES, by conjugate gradients if `symmetric`, or by `solver(matvec, rhs)`. A run
    raises unless the residual is within `tolerance`, relative to `rhs`. Derivatives are those of
    the solution, and reach what `matvec` captures. For complex numbers, symmetric means Hermitian.

    >>> scale = tf.constant([2.0, 4.0])
    >>> x = tf.linear_solve(lambda v: scale * v, [2.0, 2.0])
    >>> np.round(tf.gradients(x, scale)[0].eval(), 5).tolist()
    [-0.5, -0.125]
    """
    check_callable(matvec=matvec, **({} if solver is None else {"solver": solver}))

    def build(state: State) -> Any:
        v = stand_in(state.vector)
        image = called(matvec, lambda y: state.flattened(y, "matvec"), state.nested(v))
        function, captures = closure([v], [image])
        inputs = [zeros_like(state.vector), *captures]
        problem = Linear(function, None, True, bool(symmetric), False, tolerance is not None, False)
        found = [] if solver is None else _own_solvers(solver, matvec, state, problem, inputs)
        extras = [
            stop_gradient(x) if is_differentiable(x.dtype) else x
            for one in found
            for x in one.captures
        ]
        if found:
            cut = len(found[0].captures)
            first = OwnSolver(found[0].function, slice(cut))
            second = OwnSolver(found[1].function, slice(cut, None)) if len(found) > 1 else first
            problem = replace(problem, own=(first, second))
        usual = default_settings(state.vector)
        goal = usual[0] if tolerance is None else setting(tolerance, state.dtype, "tolerance")
        most = usual[1] if max_steps is None else setting(max_steps, dtypes.int64, "max_steps")
        return state.nested(problem(Given(state.vector, goal, most, inputs, extras)))

    with name_scope(name, "linear_solve"):
        return with_state(rhs, "rhs", build)


def _own_solvers(
    solver: Callable[..., Any],
    matvec: Callable[[Any], Any],
    state: State,
    problem: Linear,
    inputs: Sequence[Tensor],
) -> list[Closure]:
    """The user's solver for the matrix, and for its transpose if that differs and is known."""

    def traced(product: Callable[[Any], Any]) -> Closure:
        b = stand_in(state.vector)
        x = called(solver, lambda y: state.flattened(y, "solver"), product, state.nested(b))
        return closure([b], [x])

    def transposed(v: Any) -> Any:
        product = replace(problem, is_transposed=True).product(inputs)
        return state.nested(product(state.flattened(v, "solver")))

    is_needed = not problem.is_symmetric and _has_transpose(problem.function, True)
    return [traced(matvec), *([traced(transposed)] if is_needed else [])]
