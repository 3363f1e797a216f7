"""`scipy.optimize.minimize` on a graph's variables.

Each point that SciPy tries is fed in place of the variables, so they change only once, at the end.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autodiff.graph.scopes import graph_of
from autodiff.graph.specs import Array
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_tensor
from autodiff.ops.effects import group
from autodiff.ops.sources import placeholder
from autodiff.ops.variable_collections import trainable_variables
from autodiff.ops.variables import Variable
from autodiff.runtime.session import Session, get_default_session
from autodiff.training.optimizers import packing
from autodiff.training.optimizers.slots import listed

__all__ = ["ScipyOptimizerInterface"]

_WITHOUT_GRADIENTS = {"nelder-mead", "powell", "cobyla", "cobyqa"}
_SET_HERE = {"fun", "x0", "args", "jac", "bounds", "constraints", "callback"}


class _Evaluation(NamedTuple):
    """The tensors that one run fetches for a point, or their values."""

    loss: Any
    constraints: list[Any]
    slopes: list[Any]
    """The gradient of the loss and then each constraint's Jacobian, if the method takes them."""
    fetches: list[Any]


class ScipyOptimizerInterface:
    """Minimises `loss` over `var_list`, or the trainable variables, with a method of SciPy's.

    Each element of `equalities` is held at zero, and of `inequalities` at zero or above.
    `var_to_bounds` maps a variable to (lower, upper). Other keywords, such as `method` and
    `options`, go to `scipy.optimize.minimize`. The default method is L-BFGS-B, or with
    constraints, SLSQP. `result` is SciPy's account of the last `minimize`.

    >>> w = tf.Variable([0.0, 0.0])
    >>> loss = tf.reduce_sum(tf.square(w - [1.0, 5.0]))
    >>> optimizer = tf.contrib.opt.ScipyOptimizerInterface(loss, var_to_bounds={w: (None, 2)})
    >>> w.initializer.run()
    >>> optimizer.minimize()
    >>> w.eval().round(3).tolist()
    [1.0, 2.0]
    """

    def __init__(
        self,
        loss: Any,
        var_list: Any = None,
        equalities: Any = None,
        inequalities: Any = None,
        var_to_bounds: Mapping[Any, Any] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        graph = graph_of([loss])
        if graph is None:
            raise TypeError(f"The loss must be a tensor, not {loss!r}.")
        self.optimizer_kwargs = optimizer_kwargs
        self.result: Any = None
        with graph.as_default():
            self._loss = _checked_loss(as_tensor(loss))
            self._vars = _checked_variables(var_list)
            self._equalities, self._inequalities = (
                [] if tensors is None else list(map(as_tensor, listed(tensors)))
                for tensors in (equalities, inequalities)
            )
            self._bounds = packing.bounds_by_variable(var_to_bounds or {})
            self._answers = [placeholder(variable.dtype, variable.shape) for variable in self._vars]
            self._store = group(list(map(Variable.assign, self._vars, self._answers)))
        # Building the gradients now lets the graph be finalized before `minimize`.
        self._tensors(self._method(), [])

    def minimize(
        self,
        session: Session | None = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Any = None,
        step_callback: Callable[[Array], Any] | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Search from the variables' values in the session, and store the point that is found.

        `loss_callback` gets the values of `fetches` at each evaluation of the loss, and
        `step_callback` gets the variables, as one vector, after each iteration.
        """
        import scipy.optimize

        session = session or get_default_session()
        if session is None:
            raise ValueError("minimize needs a session. Pass one, or use `with tf.Session():`.")
        if taken := sorted(_SET_HERE & self.optimizer_kwargs.keys()):
            raise ValueError(f"The interface sets {taken} itself, so it takes no such keyword.")
        method, start = self._method(), session.run(self._vars)
        tensors = self._tensors(method, _as_list(fetches))

        def run(point: Array) -> Any:
            trial = dict(zip(self._vars, packing.unpacked(point, start), strict=True))
            return session.run(tensors, {**(feed_dict or {}), **trial}, **run_kwargs)

        problem = _Problem(run, loss_callback, has_slopes=bool(tensors.slopes))
        kinds = ["eq"] * len(self._equalities) + ["ineq"] * len(self._inequalities)
        with _scipys_blas_on_one_thread():
            self.result = scipy.optimize.minimize(
                problem.objective,
                packing.packed(start),
                jac=problem.has_slopes or None,
                bounds=self._packed_bounds(start),
                constraints=[problem.constraint(k, kind) for k, kind in enumerate(kinds)],
                callback=step_callback and _taking_the_point(step_callback),
                **{**self.optimizer_kwargs, "method": method},
            )
        found = packing.unpacked(self.result.x, start)
        session.run(self._store, dict(zip(self._answers, found, strict=True)), **run_kwargs)

    @property
    def _constraints(self) -> list[Tensor]:
        return self._equalities + self._inequalities

    def _method(self) -> Any:
        default = "SLSQP" if self._constraints else "L-BFGS-B"
        return self.optimizer_kwargs.get("method") or default

    def _tensors(self, method: Any, fetches: list[Any]) -> _Evaluation:
        slopes = [] if str(method).lower() in _WITHOUT_GRADIENTS else self._slopes
        return _Evaluation(self._loss, self._constraints, slopes, fetches)

    @cached_property
    def _slopes(self) -> list[Tensor]:
        with self._loss.graph.as_default():
            jacobians = [packing.packed_jacobian(y, self._vars) for y in self._constraints]
            # A constant loss with constraints asks for any feasible point.
            gradient = packing.packed_gradient(self._loss, self._vars, must_connect=not jacobians)
            return [gradient, *jacobians]

    def _packed_bounds(self, like: list[Array]) -> Any:
        import scipy.optimize

        if not self._bounds:
            return None
        pairs = [
            [np.broadcast_to(side, x.shape) for side in self._bounds.get(v, (-np.inf, np.inf))]
            for v, x in zip(self._vars, like, strict=True)
        ]
        return scipy.optimize.Bounds(*map(packing.packed, zip(*pairs, strict=True)))


class _Problem:
    """The functions that SciPy calls. All calls at one point share one run."""

    def __init__(
        self,
        run: Callable[[Array], _Evaluation],
        loss_callback: Callable[..., Any] | None,
        has_slopes: bool,
    ) -> None:
        self._run, self._loss_callback, self.has_slopes = run, loss_callback, has_slopes
        self._last: tuple[Array, _Evaluation] | None = None

    def _at(self, point: Array) -> _Evaluation:
        if self._last is None or not np.array_equal(point, self._last[0]):
            self._last = point.copy(), self._run(point)
        return self._last[1]

    def objective(self, point: Array) -> Any:
        values = self._at(point)
        if self._loss_callback is not None:
            self._loss_callback(*values.fetches)
        if values.loss.size != 1:
            raise ValueError(f"The loss must be one number, but has the shape {values.loss.shape}.")
        return (values.loss.item(), values.slopes[0]) if self.has_slopes else values.loss.item()

    def constraint(self, index: int, kind: str) -> dict[str, Any]:
        def value(point: Array) -> Array:
            return packing.packed([self._at(point).constraints[index]])

        def jacobian(point: Array) -> Any:
            return self._at(point).slopes[1 + index]

        return {"type": kind, "fun": value} | ({"jac": jacobian} if self.has_slopes else {})


def _taking_the_point(callback: Callable[[Array], Any]) -> Callable[..., None]:
    """Some methods pass more than the point, and would take a result as a request to stop."""

    def call(point: Array, *_: Any) -> None:
        callback(point)

    return call


def _as_list(fetches: Any) -> list[Any]:
    if fetches is None:
        return []
    return list(fetches) if isinstance(fetches, list | tuple) else [fetches]


def _checked_loss(loss: Tensor) -> Tensor:
    if not loss.dtype.is_floating:
        raise TypeError(f"The loss must be a float, not {loss!r}.")
    if loss.spec.size not in (None, 1):
        raise ValueError(f"The loss must be one number, not {loss!r}. Use tf.reduce_sum.")
    return loss


def _checked_variables(var_list: Any) -> list[Variable]:
    variables = list(dict.fromkeys(trainable_variables() if var_list is None else listed(var_list)))
    if not variables:
        raise ValueError("No variables to optimize.")
    for variable in variables:
        if not isinstance(variable, Variable) or not variable.dtype.is_floating:
            raise TypeError(f"var_list must hold float variables, not {variable!r}.")
        if variable.constraint is not None:
            message = f"SciPy cannot apply the constraint of {variable!r}. Use var_to_bounds."
            warnings.warn(message, stacklevel=3)
    return variables


def _scipys_blas_on_one_thread() -> Any:
    """SciPy's wheel has its own BLAS, whose idle threads would spin through each evaluation."""
    from threadpoolctl import ThreadpoolController

    pools = ThreadpoolController().select(user_api="blas")
    paths = [pool["filepath"] for pool in pools.info()]
    own = [path for path in paths if {"scipy.libs", "scipy"} & set(Path(path).parts[-3:-1])]
    return pools.select(filepath=own).limit(limits=1)
