"""`scipy.integrate`. Our solver takes the place of SciPy's, at a tolerance at least as tight."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import integrate

from autodiff.solvers.odes import odeint
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    array,
    fresh,
    inexact,
    plain,
    tensor,
    unsupported,
)
from autodiff.tracing.staging.sealed import sealed
from autodiff.tracing.trace import current

_LOOSEST = 1.49012e-8
"""The default of SciPy's `odeint`."""
_EXPLICIT = ("RK45", "RK23", "DOP853")


def _solution(
    rates: Any,
    y0: Any,
    times: Any,
    *,
    is_stiff: bool,
    rtol: Any = None,
    atol: Any = None,
    max_step: Any = None,
) -> Any:
    start = np.atleast_1d(array(y0))
    dtype = np.promote_types(inexact(start.dtype), np.float64)
    unsupported(y0=start.ndim != 1)
    function = sealed(lambda y, t: np.broadcast_to(array(rates(y, t)).astype(dtype), y.shape))
    tolerances: dict[str, Any] = {
        name: float(np.min(np.minimum(plain(x or _LOOSEST), _LOOSEST)))
        for name, x in [("rtol", rtol), ("atol", atol)]
    }
    method, longest = "stiff" if is_stiff else "dopri5", plain(max_step) or np.inf
    found = odeint(
        function,
        tensor(start, dtype),
        tensor(times, float),
        method=method,
        max_step_size=longest,
        **tolerances,
    )
    return fresh(current().keep(found))


@implements(integrate.odeint, always=True)
def _odeint(
    func: Any,
    y0: Any,
    t: Any,
    args: Any = (),
    *,
    Dfun: Any = None,
    rtol: Any = None,
    atol: Any = None,
    hmax: Any = None,
    mxstep: Any = None,
    tfirst: bool = False,
) -> Any:
    """LSODA changes to a stiff method by itself. Ours does once the explicit one has failed."""
    rates = (
        (lambda y, time: func(time, y, *args)) if tfirst else lambda y, time: func(y, time, *args)
    )
    return _solution(
        rates, y0, t, is_stiff=current().caution.is_careful, rtol=rtol, atol=atol, max_step=hmax
    )


class _Ends:
    """`y` or `t` of a solution without `t_eval`, whose other times are SciPy's own steps."""

    def __init__(self, ends: Any) -> None:
        self._ends = ends

    def __getitem__(self, key: Any) -> Any:
        keys = key if type(key) is tuple else (key,)
        if len(keys) < self._ends.ndim and isinstance(keys[0], int):
            return _Ends(self._ends[key])
        if not (len(keys) == self._ends.ndim and type(keys[-1]) is int and keys[-1] in (0, -1)):
            self.__getattr__("")
        return self._ends[key]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        current().refuse(
            "Without t_eval, only the first and the last time of solve_ivp's result are traced."
        )

    def __iter__(self) -> Any:
        return map(_Ends, self._ends) if self._ends.ndim > 1 else self.__getattr__("")


@implements(integrate.solve_ivp, always=True)
def _solve_ivp(
    fun: Any,
    t_span: Any,
    y0: Any,
    method: str = "RK45",
    t_eval: Any = None,
    *,
    args: Any = None,
    jac: Any = None,
    first_step: Any = None,
    dense_output: bool = False,
    **options: Any,
) -> Any:
    unsupported(
        dense_output=dense_output, method=method not in (*_EXPLICIT, "Radau", "BDF", "LSODA")
    )
    start, end = t_span
    wanted = array([end] if t_eval is None else t_eval).astype(float)
    current().demand(tensor((wanted - start) * (end - wanted) >= 0), "t_eval is not within t_span")
    times = np.concatenate([array([start]).astype(float), wanted])
    rows = _solution(
        lambda y, t: fun(t, y, *(args or ())),
        y0,
        times,
        is_stiff=method not in _EXPLICIT,
        **options,
    )
    t, y = (_Ends(times), _Ends(rows.T)) if t_eval is None else (wanted, rows[1:].T)
    return current().made(
        SimpleNamespace(
            t=t,
            y=y,
            success=True,
            status=0,
            message="The solver reached the end.",
            sol=None,
            t_events=None,
            y_events=None,
        )
    )


implements(integrate.trapezoid)(
    lambda y, x=None, dx=1.0, axis=-1: np.trapezoid(array(y), x, dx, axis)
)


@implements(integrate.cumulative_trapezoid)
def _cumulative_trapezoid(
    y: Any, x: Any = None, dx: Any = 1.0, axis: Any = -1, initial: Any = None
) -> Any:
    unsupported(initial=initial not in (None, 0))
    lines = np.moveaxis(array(y), axis, -1)
    widths = (
        dx
        if x is None
        else np.diff(array(x) if array(x).ndim == 1 else np.moveaxis(array(x), axis, -1))
    )
    sums = np.cumsum(widths * (lines[..., 1:] + lines[..., :-1]) / 2.0, -1)
    sums = sums if initial is None else np.pad(sums, [(0, 0)] * (sums.ndim - 1) + [(1, 0)])
    return np.moveaxis(sums, -1, axis)


@implements(integrate.simpson)
def _simpson(y: Any, x: Any = None, *, dx: Any = 1.0, axis: Any = -1) -> Any:
    """It is linear in y, so SciPy can tell the weights."""
    lines = np.moveaxis(array(y), axis, -1)
    unsupported(x=x is not None and array(x).ndim != 1, y=lines.shape[-1] > 4096)
    weights = integrate.simpson(np.eye(plain(lines.shape[-1])), x=plain(x))
    return (lines * weights).sum(-1) * (dx if x is None else 1)
