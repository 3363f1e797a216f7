"""`scipy.optimize.minimize` on a graph's variables.

Each point that SciPy tries is fed in place of the variables, so they change only once, at the end.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from autodiff.base.locks import cached_property
from autodiff.base.specs import Array
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.base.real_pairs import as_pairs
from autodiff.ops.base.sources import placeholder
from autodiff.ops.state.variable_collections import trainable_variables
from autodiff.ops.state.variables import Variable
from autodiff.runtime.session import Session, get_default_session
from autodiff.training.optimizers import packing
from autodiff.training.optimizers.packing import Curvature, Run, never_flat, products_of
from autodiff.training.optimizers.slots import listed

__all__ = ["ScipyOptimizerInterface"]

_WITHOUT_GRADIENTS = {"nelder-mead", "powell", "cobyla", "cobyqa"}
_WITH_PRODUCTS = {"newton-cg", "trust-ncg", "trust-krylov", "trust-constr"}
_WITH_HESSIAN = {"dogleg", "trust-exact"}
# SciPy only warns when it leaves bounds or constraints out of the search.
_WITHOUT_BOUNDS = {"cg", "bfgs", "newton-cg", "trust-ncg", "trust-krylov", *_WITH_HESSIAN}
_WITHOUT_CONSTRAINTS = {"nelder-mead", "powell", "l-bfgs-b", "tnc", *_WITHOUT_BOUNDS}
_DIFFERENCES = ("2-point", "3-point", "cs")
_NEWTON_XTOL = 1e-5  # SciPy's default for the mean step that ends Newton-CG.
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
            self._bounds = packing.bounds_by_variable(var_to_bounds or {})
            self._vars = _checked_variables(var_list, self._bounds)
            self._equalities, self._inequalities = (
                [] if tensors is None else list(map(as_tensor, listed(tensors)))
                for tensors in (equalities, inequalities)
            )
            self._equalities = list(map(as_pairs, self._equalities))
            if found := [x for x in self._inequalities if x.dtype.is_complex]:
                raise TypeError(f"An inequality must be real, not {found[0]!r}.")
            self._answers = [placeholder(variable.dtype, variable.shape) for variable in self._vars]
            self._store = group(list(map(Variable.assign, self._vars, self._answers)))
        # Building the derivatives now lets the graph be finalized before `minimize`.
        self._tensors(method := self._method(), [])
        if self._needs_curvature(method):
            self._curvature  # noqa: B018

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
        if not isinstance(fetches, list | tuple):
            fetches = [] if fetches is None else [fetches]
        tensors = self._tensors(method, list(fetches))

        def run(wanted: Any, point: Array, feeds: Mapping[Tensor, Array] = {}) -> Any:
            trial = dict(zip(self._vars, packing.unpacked(point, start), strict=True))
            return session.run(wanted, {**(feed_dict or {}), **trial, **feeds}, **run_kwargs)

        problem = _Problem(partial(run, tensors), loss_callback, has_slopes=bool(tensors.slopes))
        kinds = ["eq"] * len(self._equalities) + ["ineq"] * len(self._inequalities)
        self.result = scipy.optimize.minimize(
            problem.objective,
            packing.packed(start),
            jac=problem.has_slopes or None,
            bounds=self._packed_bounds(start),
            constraints=[problem.constraint(k, kind) for k, kind in enumerate(kinds)],
            callback=step_callback and _taking_the_point(step_callback),
            **self._keywords(method, run),
        )
        found = packing.unpacked(self.result.x, start)
        session.run(self._store, dict(zip(self._answers, found, strict=True)), **run_kwargs)

    @property
    def _constraints(self) -> list[Tensor]:
        return self._equalities + self._inequalities

    def _method(self) -> Any:
        default = "SLSQP" if self._constraints else "L-BFGS-B"
        method = self.optimizer_kwargs.get("method") or default
        if self._constraints and str(method).lower() in _WITHOUT_CONSTRAINTS:
            raise ValueError(f"{method} would ignore the constraints. Use SLSQP or trust-constr.")
        if self._is_bounded and str(method).lower() in _WITHOUT_BOUNDS:
            raise ValueError(f"{method} would ignore var_to_bounds. Use L-BFGS-B or trust-constr.")
        return method

    @property
    def _is_bounded(self) -> bool:
        return any(np.isfinite(self._bounds.get(v, np.inf)).any() for v in self._vars)

    def _needs_curvature(self, method: Any) -> bool:
        hess, hessp = map(self.optimizer_kwargs.get, ("hess", "hessp"))
        is_missing = hessp is None if hess is None else hess in _DIFFERENCES
        return is_missing and str(method).lower() in _WITH_PRODUCTS | _WITH_HESSIAN

    def _keywords(self, method: Any, run: Run) -> dict[str, Any]:
        given = self.optimizer_kwargs | {"method": method} | self._second_order(method, run)
        if str(method).lower() != "newton-cg":
            return given
        hess, options = given.get("hess"), given.get("options") or {}
        product = given["hessp"] if hess is None else callable(hess) and products_of(hess)
        tolerance = options.get("xtol", given.get("tol") or _NEWTON_XTOL)
        return given | {"hess": None, "hessp": never_flat(product, tolerance)} if product else given

    def _second_order(self, method: Any, run: Run) -> dict[str, Any]:
        """The keywords that keep SciPy from taking differences with a step made for float64."""
        if self._needs_curvature(method):
            if method.lower() in _WITH_HESSIAN:
                return {"hess": partial(self._curvature.matrix, run)}
            return {"hess": None, "hessp": partial(self._curvature.product, run)}
        if str(method).lower() == "tnc":  # It takes no Hessian, but a step for its differences.
            options = self.optimizer_kwargs.get("options") or {}
            return {"options": {"accuracy": self._rounding**0.5, **options}}
        return {}

    @property
    def _rounding(self) -> float:
        return max(float(np.finfo(x.dtype.numpy).eps) for x in (self._loss, *self._vars))

    @cached_property
    def _curvature(self) -> Curvature:
        with self._loss.graph.as_default():
            return Curvature(self._slopes[0], self._vars, self._rounding)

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

        if not self._is_bounded:
            return None
        pairs = [
            [_for_each_real(side, x) for side in self._bounds.get(v, (-np.inf, np.inf))]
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


def _for_each_real(bound: Any, like: Array) -> Array:
    return np.repeat(np.broadcast_to(bound, like.shape), 2 if np.iscomplexobj(like) else 1)


def _taking_the_point(callback: Callable[[Array], Any]) -> Callable[..., None]:
    """Some methods pass more than the point, and would take a result as a request to stop."""

    def call(point: Array, *_: Any) -> None:
        callback(point)

    return call


def _checked_loss(loss: Tensor) -> Tensor:
    if not loss.dtype.is_floating:
        raise TypeError(f"The loss must be a float, and so real, not {loss!r}.")
    if loss.spec.size not in (None, 1):
        raise ValueError(f"The loss must be one number, not {loss!r}. Use tf.reduce_sum.")
    return loss


def _checked_variables(var_list: Any, bounded: Container[Variable]) -> list[Variable]:
    variables = list(dict.fromkeys(trainable_variables() if var_list is None else listed(var_list)))
    if not variables:
        raise ValueError("No variables to optimize.")
    for variable in variables:
        if not isinstance(variable, Variable) or not variable.dtype.is_inexact:
            raise TypeError(f"var_list must hold float variables, not {variable!r}.")
        if variable.constraint is not None and variable not in bounded:
            raise ValueError(
                f"SciPy cannot apply the constraint of {variable!r}. Give its bounds in "
                "var_to_bounds, with (None, None) to leave it free."
            )
    return variables
