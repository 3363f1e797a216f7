"""One trial step of an ODE, by an explicit method or by one for stiff systems. All is float64."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.controlflow.while_loop import while_loop
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.subscripts import slice_update
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import maximum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import reshape, shape, size, transpose
from autodiff.ops.base.sources import constant, zeros
from autodiff.ops.math.reductions import reduce_sum
from autodiff.solvers.factoring import Jacobian, Solve
from autodiff.solvers.measuring import largest

_TINY = 1e-300


class Stiffness(NamedTuple):
    """A matrix near enough to a system's Jacobian for Newton's method to converge with.

    The state starts with some `copies` of a vector of `size` numbers, and each gets this Jacobian.
    A derivative's system has those on its diagonal, and nothing on one side of them.
    """

    jacobian: Jacobian
    size: Tensor
    copies: int


class System(NamedTuple):
    rates: Callable[[Tensor, Tensor], Tensor]
    """From a time and a state."""
    stiffness: Callable[[Tensor, Tensor], Stiffness]
    rtol: Tensor
    atol: Tensor
    epsilon: float
    """The rounding of the rates."""
    longest_step: float
    longest_rest: Tensor | float = math.inf
    """The longest step after one that left the state where it was."""

    def scale(self, *states: Tensor) -> Tensor:
        """The error that each element may have."""
        return self.atol + self.rtol * maximum(abs(states[0]), abs(states[-1])) + _TINY


class Trial(NamedTuple):
    state: Tensor
    curve: Tensor
    """Row k is the factor of θ**(k + 1) in the change of state at a share θ of the step."""
    error: Tensor
    """Over the tolerance."""


class Method(NamedTuple):
    trial: Callable[[System, Tensor, Tensor, Tensor], Trial]
    """From the system, a time, a state and the length of the step."""
    degree: int
    error_order: int
    slack: Callable[[Tensor], Tensor | float] = lambda rtol: 1.0
    """From `rtol` to how much looser the tolerances may be where only the ends of steps count."""


def mixed(weights: Any, rows: Tensor) -> Tensor:
    """A weighted sum of the rows, for each row of the weights."""
    return reduce_sum(as_tensor(weights)[..., None] * rows, -2)


def _each_row(count: int, like: Tensor, row: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    """A matrix whose row k is `row(k, the rows so far)`. A loop holds the user's function once."""
    sizes = (count, *(like.spec.shape or ()))
    blank = with_shape(zeros([count, size(like)], dtypes.float64), sizes)
    rows: Tensor = while_loop(
        lambda k, _: k < count,
        lambda k, rows: (k + 1, slice_update(rows, k, row(k, rows))),
        (0, blank),
    )[1]
    return rows


# Dormand and Prince's pair of orders 5 and 4, whose last stage is at the result.
_STAGES = np.array(
    [
        [0, 0, 0, 0, 0, 0, 0],
        [1 / 5, 0, 0, 0, 0, 0, 0],
        [3 / 40, 9 / 40, 0, 0, 0, 0, 0],
        [44 / 45, -56 / 15, 32 / 9, 0, 0, 0, 0],
        [19372 / 6561, -25360 / 2187, 64448 / 6561, -212 / 729, 0, 0, 0],
        [9017 / 3168, -355 / 33, 46732 / 5247, 49 / 176, -5103 / 18656, 0, 0],
        [35 / 384, 0, 500 / 1113, 125 / 192, -2187 / 6784, 11 / 84, 0],
    ]
)
_SHARES = np.array([0, 1 / 5, 3 / 10, 4 / 5, 8 / 9, 1, 1])
_ERROR = np.array([71 / 57600, 0, -71 / 16695, 71 / 1920, -17253 / 339200, 22 / 525, -1 / 40])
_BULGE = np.array(
    [
        -12715105075 / 11282082432,
        0,
        87487479700 / 32700410799,
        -10690763975 / 1880347072,
        701980252875 / 199316789632,
        -1453857185 / 822651844,
        69997945 / 29380423,
    ]
)
"""The factor of θ²(1 - θ)² that raises Hermite's cubic through both ends to the fourth order."""
_FIRST, _LAST, _WHOLE = np.eye(7)[0], np.eye(7)[6], _STAGES[6]
_CURVE = np.stack(
    [
        _FIRST,
        3 * _WHOLE - 2 * _FIRST - _LAST + _BULGE,
        _FIRST + _LAST - 2 * _WHOLE - 2 * _BULGE,
        _BULGE,
    ]
)


def _dormand_prince(system: System, time: Tensor, state: Tensor, step: Tensor) -> Trial:
    def stage(k: Tensor, changes: Tensor) -> Tensor:
        point = state + mixed(constant(_STAGES)[k], changes)
        return step * system.rates(time + constant(_SHARES)[k] * step, point)

    changes = _each_row(len(_STAGES), state, stage)
    following = state + mixed(_WHOLE, changes)
    error = largest(mixed(_ERROR, changes) / system.scale(state, following))
    return Trial(following, mixed(_CURVE, changes), error)


# Radau IIA of order 5: the cubic whose slope is the system's at three points, the last at the end.
_NODES = np.array([(4 - math.sqrt(6)) / 10, (4 + math.sqrt(6)) / 10, 1])
_POWERS = np.arange(1, 4)
_TO_CURVE = np.linalg.inv(_NODES[:, None] ** _POWERS)
_CHECKED = np.array([0, 0.86])
"""The shares of a step at which the cubic's slope is compared with the system's. At 0 that is the
usual estimate of the error. But where a system is very stiff, the ends of a long step are right and
the cubic between them is not: it strays most at 0.86."""
_MOST_ITERATIONS = 12
_NEWTON_SHARE = 0.03
"""The share of the tolerance to which the stages are solved."""


def _slopes_at(shares: Array) -> Array:
    """From the changes of state at the nodes to the cubic's slope at these shares."""
    slopes: Array = _POWERS * shares[:, None] ** (_POWERS - 1) @ _TO_CURVE
    return slopes


def _decoupled() -> tuple[Array, Array]:
    """A basis in which `_slopes_at(_NODES)` is a number and a block of two, and that matrix."""
    values, vectors = np.linalg.eig(_slopes_at(_NODES))
    real, pair = vectors[:, np.argmin(abs(values.imag))], vectors[:, np.argmax(values.imag)]
    basis = np.stack([real.real, pair.real, pair.imag], 1)
    return basis, np.linalg.solve(basis, _slopes_at(_NODES) @ basis)


_BASIS, _BLOCKS = _decoupled()


def _shifted_solver(stiffness: Stiffness, shift: Array, step: Tensor) -> Solve:
    """Solves `shift @ x / step - J x = rows`, for as many rows as the shift has."""
    solve, width = stiffness.jacobian.solver(constant(shift) / step), len(shift)
    count, copies = stiffness.size, stiffness.copies

    def solution(rows: Tensor) -> Tensor:
        head, tail = rows[:, : copies * count], rows[:, copies * count :]
        systems = transpose(reshape(head, [width, copies, count]), [1, 2, 0])
        found = reshape(solve(reshape(systems, [copies, count * width])), [copies, count, width])
        head = reshape(transpose(found, [2, 0, 1]), [width, copies * count])
        whole = concat([head, step * mixed(np.linalg.inv(shift), tail)], 1)
        return with_shape(reshape(whole, shape(rows)), rows.spec.shape)

    return solution


def _radau(system: System, time: Tensor, state: Tensor, step: Tensor) -> Trial:
    stiffness = system.stiffness(time, state)
    single, double = (
        _shifted_solver(stiffness, x, step) for x in (_BLOCKS[:1, :1], _BLOCKS[1:, 1:])
    )
    goal = maximum(_NEWTON_SHARE, 4 * system.epsilon / system.rtol)

    def defects(shares: Array, changes: Tensor) -> Tensor:
        """The system's rates less the cubic's."""
        points = state + mixed(shares[:, None] ** _POWERS @ _TO_CURVE, changes)
        times = time + shares * step
        rates = _each_row(len(shares), state, lambda k, _: system.rates(times[k], points[k]))
        return rates - mixed(_slopes_at(shares), changes) / step

    def improve(k: Tensor, changes: Tensor, last: Tensor, _: Tensor) -> Any:
        rows = mixed(np.linalg.inv(_BASIS), defects(_NODES, changes))
        correction = mixed(_BASIS, concat([single(rows[:1]), double(rows[1:])], 0))
        changes += correction
        moved = largest(correction / system.scale(state, state + changes[2]))
        # What hangs on a copy of the state is right only one iteration after that copy.
        return k + 1, changes, moved, (moved < last) | (k <= stiffness.copies + 1)

    def goes_on(k: Tensor, _: Tensor, moved: Tensor, is_gaining: Tensor) -> Tensor:
        return (moved > goal) & is_gaining & (k < _MOST_ITERATIONS + stiffness.copies)

    blank = with_shape(zeros([3, size(state)], dtypes.float64), (3, *(state.spec.shape or ())))
    start = 0, blank, constant(math.inf, dtypes.float64), True
    _, changes, moved, _ = while_loop(goes_on, improve, start)
    following, strays = state + changes[2], defects(_CHECKED, changes)
    errors = concat([single(strays[:1]), single(strays[1:])], 0)
    error = largest(errors / system.scale(state, following))
    return Trial(following, mixed(_TO_CURVE, changes), where_v2(moved <= goal, error, math.nan))


def _slack_of_radau(rtol: Tensor) -> Tensor:
    """The error at an end goes as h⁶, and the estimate as h⁴. This is Hairer and Wanner's rule."""
    return maximum(0.1 * rtol ** (-1 / 3), 1)


METHODS = {"dopri5": Method(_dormand_prince, 4, 5), "stiff": Method(_radau, 3, 4, _slack_of_radau)}
