"""`scipy.optimize`'s roots. SciPy's own iteration finds the root, so it is the one that the
function would get. Our `find_root` then checks it, and gives it its derivatives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import optimize

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.identities import stop_gradient, with_shape
from autodiff.ops.outside.callbacks import py_func
from autodiff.runtime.runner import Runner
from autodiff.runtime.state import State
from autodiff.solvers.roots import find_root
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.methods import as_python
from autodiff.tracing.numpy.operands import FLOAT64, array, plain, result, tensor, unsupported
from autodiff.tracing.staging.sealed import sealed
from autodiff.tracing.trace import current
from autodiff.transforms.closures import closure, stand_in

_LEAST_TOLERANCE = 1e-6
"""SciPy's own test of a root is not ours, so the check of its result leaves some room."""


def _on_tensors(function: Any, args: Any, sizes: Any) -> Callable[[Tensor], Tensor]:
    given = args if type(args) is tuple else (args,)
    return sealed(lambda z: array(function(z, *given)).astype(FLOAT64).reshape(sizes))


def _root(
    residual: Callable[[Tensor], Tensor],
    starts: list[Tensor],
    search: Callable[..., Any],
    options: dict[str, Any],
) -> Any:
    """`search` takes a plain function and the starts, of which the first is like the root."""
    z = stand_in(starts[0])
    closed, captures = closure([z], [residual(z)])
    inner = closed.function
    runner = Runner(inner.graph, inner.results, inner.parameters, "auto")

    def found(*values: Any) -> Any:
        own, others = values[: len(starts)], values[len(starts) :]
        return np.asarray(
            search(lambda x: runner.run([x, *others], State())[0], *(x[()] for x in own)), FLOAT64
        )

    root = py_func(
        found, list(map(stop_gradient, [*starts, *captures])), dtypes.float64, stateful=False
    )
    tolerance = 10 * max(
        _LEAST_TOLERANCE, *(options.get(name) or 0 for name in ("xtol", "rtol", "tol"))
    )
    solved = find_root(
        residual,
        starts[0],
        solver=lambda *_: with_shape(root, starts[0].spec.shape),
        tolerance=tolerance,
    )
    return result(current().keep(solved))


def _bracketed(solver: Any, f: Any, a: Any, b: Any, args: Any = (), **options: Any) -> Any:
    unsupported(full_output=options.get("full_output"))
    search = functools.partial(solver, **plain(options))
    return as_python(
        _root(
            _on_tensors(f, args, ()),
            [tensor(a, FLOAT64), tensor(b, FLOAT64)],
            search,
            plain(options),
        )
    )


for _solver in (
    optimize.brentq,
    optimize.brenth,
    optimize.bisect,
    optimize.ridder,
    optimize.toms748,
):
    implements(_solver, always=True)(functools.partial(_bracketed, _solver))


@implements(optimize.newton, always=True)
def _newton(func: Any, x0: Any, fprime: Any = None, args: Any = (), **options: Any) -> Any:
    unsupported(
        full_output=options.get("full_output"), fprime=fprime is not None, x0=array(x0).ndim
    )
    search = functools.partial(optimize.newton, **plain(options))
    return _root(_on_tensors(func, args, ()), [tensor(x0, FLOAT64)], search, plain(options))


@implements(optimize.fsolve, always=True)
def _fsolve(func: Any, x0: Any, args: Any = (), **options: Any) -> Any:
    unsupported(full_output=options.get("full_output"), fprime=options.get("fprime"))
    guess, search = array(x0).ravel(), functools.partial(optimize.fsolve, **plain(options))
    return _root(
        _on_tensors(func, args, guess.shape), [tensor(guess, FLOAT64)], search, plain(options)
    )


@implements(optimize.root, always=True)
def _root_of_system(fun: Any, x0: Any, args: Any = (), method: str = "hybr", **options: Any) -> Any:
    unsupported(jac=options.get("jac"), callback=options.get("callback"), x0=array(x0).ndim > 1)
    guess, given = array(x0).ravel(), plain(options)

    def search(function: Any, start: Any) -> Any:
        if not (found := optimize.root(function, start, method=method, **given)).success:
            raise ValueError(found.message)
        return found.x

    root = _root(_on_tensors(fun, args, guess.shape), [tensor(guess, FLOAT64)], search, given)
    return current().made(SimpleNamespace(x=root, success=True, message="The solution converged."))
