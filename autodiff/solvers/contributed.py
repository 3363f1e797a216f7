"""`odeint` with the arguments that TensorFlow's `contrib.integrate` gives it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from autodiff.base import dtypes
from autodiff.base.origins import user_line
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, convert_to_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.solvers import odes


@public
def odeint(
    func: Callable[[Tensor, Tensor], Any],
    y0: Any,
    t: Any,
    rtol: Any = 1e-6,
    atol: Any = 1e-12,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    full_output: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return what `tf.odeint` does for one tensor. `func` gets the time in the dtype of `t`.

    >>> y = tf.contrib.integrate.odeint(lambda y, t: -y, 1.0, [0.0, 1.0])
    >>> print(round(float(y[1].eval()), 4))
    0.3679
    """
    others = sorted(set(options or ()) - {"max_num_steps"})
    if full_output:
        others.append("full_output")
    if others:
        raise NotImplementedError(
            f"odeint has no {' or '.join(others)}. Of the options it takes max_num_steps, and it "
            f"returns only the states.\n  at {user_line()}"
        )
    times = as_tensor(t, dtypes.float64)
    most = (options or {}).get("max_num_steps")
    states: Tensor = odes.odeint(
        lambda y, time: func(y, cast(time, times.dtype)),
        convert_to_tensor(y0),
        times,
        method=method or "dopri5",
        rtol=rtol,
        atol=atol,
        # In TensorFlow the limit holds from each time to the next.
        max_steps=None if most is None else most * (times.spec.size or 1),
        name=name,
    )
    return states
