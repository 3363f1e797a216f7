"""`odeint` and `odeint_until`: their arguments, and the method with fixed steps."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import DType
from autodiff.base.origins import user_line
from autodiff.controlflow.functional import scan
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import stop_gradient, with_shape
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.problems import ODEINT, ODEINT_UNTIL
from autodiff.ops.base.real_pairs import as_pairs, from_pairs
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import constant
from autodiff.solvers.equations import Equation, Given
from autodiff.solvers.events import Until
from autodiff.solvers.factoring import Structure, structure_of
from autodiff.solvers.flows import Flow
from autodiff.solvers.methods import METHODS
from autodiff.solvers.states import State, called, check_callable, joined, setting, with_state
from autodiff.transforms.closures import Closed, Closure, closure, stand_in

__all__ = ["odeint", "odeint_until"]

Rates = Callable[[Any, Tensor], Any]

_MOST_STEPS = 100_000


@public
def odeint(
    f: Rates,
    y0: Any,
    times: Any,
    *,
    method: str = "dopri5",
    rtol: Any = 1e-6,
    atol: Any = 1e-9,
    max_steps: Any = None,
    max_step_size: float = math.inf,
    checkpoints: int | None = None,
    name: str | None = None,
) -> Any:
    """Return the solution of y' = f(y, t) at each of the times, from `y0` at the first.

    "dopri5" and "stiff" choose their steps to meet `rtol` and `atol`, and so do their derivatives,
    which reach `y0`, the times and what `f` captures. "rk4" takes one step from each time to the
    next. With `checkpoints=n`, a gradient holds at most n states. `max_step_size` keeps a step from
    passing over a short pulse.

    >>> rate = tf.constant(-1.0, tf.float64)
    >>> y = tf.odeint(lambda y, t: rate * y, 1.0, [0.0, 2.0])
    >>> print(round(y[1].eval(), 5), round(tf.gradients(y[1], rate)[0].eval(), 5))
    0.13534 0.27067
    """
    _check_options(f, method, [*METHODS, "rk4"], checkpoints)

    def build(state: State) -> Any:
        grid = _as_times(times, (None,), "times")
        if not grid.spec.is_static:
            grid = require(size(grid) > 0, grid, "odeint needs at least one time")
        equation, captures = _equation(f, state, method, checkpoints, max_step_size)
        given = _given(state, grid, rtol, atol, max_steps, captures)
        if method == "rk4":
            return state.nested(_runge_kutta(equation, given, is_limited=max_steps is not None))
        return state.nested(ODEINT(*given.tensors(), problem=Flow(equation)))

    with name_scope(name, "odeint"):
        return with_state(y0, "y0", build)


@public
def odeint_until(
    f: Rates,
    y0: Any,
    t0: Any,
    event: Callable[[Any, Tensor], Any],
    *,
    method: str = "dopri5",
    rtol: Any = 1e-6,
    atol: Any = 1e-9,
    max_steps: Any = None,
    max_step_size: float = math.inf,
    checkpoints: int | None = None,
    name: str | None = None,
) -> tuple[Tensor, Any]:
    """Return the first time after `t0` at which `event(y, t)` crosses zero, and the state then.

    The solution is that of `odeint`. Derivatives take in that the time moves, and reach what
    `event` captures too. A run raises if there is no such time.

    >>> height = tf.constant(4.0, tf.float64)
    >>> fall = lambda y, t: (y[1], -2.0)
    >>> time, _ = tf.odeint_until(fall, (height, 0.0), 0.0, lambda y, t: y[0])
    >>> print(round(time.eval(), 9), round(tf.gradients(time, height)[0].eval(), 9))
    2.0 0.25
    """
    _check_options(f, method, list(METHODS), checkpoints)
    check_callable(event=event)

    def build(state: State) -> Any:
        equation, captures = _equation(f, state, method, checkpoints, max_step_size)
        given = _given(state, _as_times(t0, (), "t0"), rtol, atol, max_steps, captures)
        (function, others), _ = _traced(event, state, lambda y: _as_event(y, state.dtype))
        op = ODEINT_UNTIL.build(*given.tensors(), *others, problem=Until(equation, function))
        return cast(op.outputs[0], state.dtype), state.nested(op.outputs[1])

    with name_scope(name, "odeint_until"):
        found: tuple[Tensor, Any] = with_state(y0, "y0", build)
        return found


def _check_options(f: Rates, method: Any, methods: Sequence[str], checkpoints: Any) -> None:
    check_callable(f=f)
    if not isinstance(method, str) or method not in methods:
        names = ", ".join(map(repr, methods))
        raise ValueError(f"method must be one of {names}, not {method!r}.\n  at {user_line()}")
    is_count = isinstance(checkpoints, Integral) and not isinstance(checkpoints, bool)
    if checkpoints is not None and not (is_count and checkpoints >= 1):
        raise ValueError(
            f"checkpoints must be a positive Python integer or None, not {checkpoints!r}."
            f"\n  at {user_line()}"
        )


def _as_times(value: Any, sizes: tuple[None, ...], name: str) -> Tensor:
    parts = nest.flatten(value)
    times = as_tensor(value, None if any(isinstance(x, Tensor) for x in parts) else dtypes.float64)
    if times.spec.rank not in (None, len(sizes)) or times.spec.size == 0:
        kind = "a vector with at least one time" if sizes else "a scalar"
        raise ValueError(f"{name} must be {kind}, not {times!r}.\n  at {user_line()}")
    return implicit_cast(with_shape(times, sizes), dtypes.float64)


def _as_event(value: Any, dtype: DType) -> Tensor:
    found = as_tensor(value, dtype)
    if found.spec.size not in (1, None) or not found.dtype.is_floating:
        raise TypeError(
            f"event must return one float, which is zero at the event, not {found!r}."
            f"\n  at {user_line()}"
        )
    return cast(reshape(found, []), dtype)


def _traced(
    function: Callable[..., Any], state: State, convert: Callable[[Any], Tensor]
) -> tuple[Closure, tuple[Tensor, Tensor]]:
    """The closed function of a state and a time, and its result and state in the user's graph."""
    now = constant(0, dtypes.float64)
    y, time = stand_in(state.vector), stand_in(now)
    value = called(function, convert, state.nested(y), cast(time, state.dtype))
    return _with_real_captures(closure([y, time], [value])), (value, y)


def _with_real_captures(found: Closure) -> Closure:
    """The gradients of the captures are integrated along with the state's, so they are real too."""
    function, captures = found
    is_split = [x.dtype.is_complex and not x.spec.depth for x in captures]
    if not any(is_split):
        return found
    reals = [as_pairs(x) if splits else x for x, splits in zip(captures, is_split, strict=True)]

    def rebuilt(state: Tensor, time: Tensor, *given: Tensor) -> list[Tensor]:
        pairs = zip(given, is_split, strict=True)
        return function(state, time, *(from_pairs(x) if splits else x for x, splits in pairs))

    own = zip(function.inputs[2:], reals, is_split, strict=True)
    specs = [x.spec.without_entries() if splits else spec for spec, x, splits in own]
    return Closure(Closed.of(rebuilt, [*function.inputs[:2], *specs]), reals)


def _equation(
    f: Rates, state: State, method: str, checkpoints: int | None, longest: Any
) -> tuple[Equation, list[Tensor]]:
    if not (isinstance(longest, Real) and float(longest) > 0) or (
        method == "rk4" and math.isfinite(longest)
    ):
        raise ValueError(
            f"max_step_size must be a positive Python number, for a method that chooses its steps, "
            f"not {longest!r} for {method!r}.\n  at {user_line()}"
        )
    (rates, captures), traced = _traced(f, state, lambda y: state.flattened(y, "f"))
    structure: Structure | None = Structure()
    if method == "stiff":
        rates.pullback([0])  # A missing rule is an error now, and not in a run.
        structure = structure_of(*traced)
    if structure is None:
        raise ValueError(
            f'method="stiff" factors the Jacobian of f, which for these {state.vector.spec.size} '
            f"unknowns is dense and too large.\n  at {user_line()}"
        )
    return Equation(rates, method, checkpoints, rates, structure, float(longest)), captures


def _given(
    state: State, times: Tensor, rtol: Any, atol: Any, max_steps: Any, captures: list[Tensor]
) -> Given:
    most = setting(_MOST_STEPS if max_steps is None else max_steps, dtypes.int64, "max_steps")
    relative = setting(rtol, dtypes.float64, "rtol")
    return Given(state.vector, times, relative, _absolute(atol, state), most, captures)


def _absolute(atol: Any, state: State) -> Tensor:
    """One number for all of the state, or a nest of those that broadcast to its tensors."""
    is_split = len(state.leaves) > 1 and nest.is_nested(atol)
    parts = nest.flatten(atol) if is_split else [atol] * len(state.leaves)
    is_negative = any(isinstance(x, Real) and not float(x) >= 0 for x in nest.flatten(atol))
    if is_negative or len(parts) != len(state.leaves):
        raise ValueError(
            f"atol must be a number that is not negative, or such numbers in the form of y0, not "
            f"{atol!r}.\n  at {user_line()}"
        )
    if isinstance(atol, Real) and state.vector.spec.is_static:
        return constant(float(atol), dtypes.float64, state.vector.spec.shape, "atol")
    tensors = (implicit_cast(as_tensor(x, dtypes.float64), dtypes.float64) for x in parts)
    pairs = zip(tensors, state.leaves, strict=True)
    whole = joined([_for_each_real(x, leaf) for x, leaf in pairs])
    return stop_gradient(with_shape(whole, state.vector.spec.shape))


def _for_each_real(number: Tensor, leaf: Tensor) -> Tensor:
    spread = broadcast_to(number, shape(leaf))
    return stack([spread, spread], -1) if leaf.dtype.is_complex else spread


def _runge_kutta(equation: Equation, given: Given, *, is_limited: bool) -> Tensor:
    """The classical method of order 4. Its gradient is that of its own steps, which are fixed."""
    times = given.times
    if is_limited:
        is_few = size(times, out_type=dtypes.int64) - 1 <= given.max_steps
        times = require(
            is_few, times, 'method="rk4" takes a step for each time, which is more than max_steps'
        )

    def rates(state: Tensor, time: Tensor) -> Tensor:
        return equation.rates(state, time, *given.captures)[0]

    def advance(state: Tensor, ends: tuple[Tensor, Tensor]) -> Tensor:
        (start, end), middle = ends, (ends[0] + ends[1]) / 2
        step = cast(end - start, state.dtype)
        first = rates(state, start)
        second = rates(state + step / 2 * first, middle)
        third = rates(state + step / 2 * second, middle)
        fourth = rates(state + step * third, end)
        return state + step / 6 * (first + 2 * (second + third) + fourth)

    later = scan(advance, (times[:-1], times[1:]), given.state, checkpoints=equation.checkpoints)
    return concat([given.state[None], reshape(later, [size(times) - 1, size(given.state)])], 0)
