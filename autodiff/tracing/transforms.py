"""`grad`, `jit` and their kin. Some also take tensors, and choose by their first argument."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, ParamSpec, TypeVar

from autodiff.base.origins import user_line
from autodiff.base.overloading import overloaded
from autodiff.graph.scopes import graph_of
from autodiff.tracing import derivatives, nests
from autodiff.tracing.derivatives import Argnums, Gradient, Jacobian, SparseJacobian
from autodiff.tracing.functions import Transform, TransformedFunction
from autodiff.tracing.mapping import Mapping
from autodiff.tracing.trace import CURRENT
from autodiff.transforms import jacobians, products, sparse, vectorizing
from autodiff.transforms.vectorizing import Axes

__all__ = [
    "grad",
    "hessian",
    "hvp",
    "jacobian",
    "jit",
    "jvp",
    "sparse_hessian",
    "sparse_jacobian",
    "value_and_grad",
    "vjp",
    "vmap",
]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
_MOST_FUNCTIONS_TO_KEEP = 32


def jit(
    f: Callable[Parameters, Result], *, backend: str | None = None
) -> TransformedFunction[Parameters, Result]:
    """Return a function that does what `f` does, compiled. On tensors it adds ops to their graph.

    >>> def double(x):
    ...     x *= 2
    >>> x = np.ones(2)
    >>> tf.jit(double)(x)
    >>> x.tolist()
    [2.0, 2.0]
    """
    return TransformedFunction(f, Transform(), backend)


def grad(
    f: Callable[Parameters, Any],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    backend: str | None = None,
) -> TransformedFunction[Parameters, Any]:
    """Return the gradient of `f`, a plain NumPy function that gives one real number.

    It has the structure of the argument at `argnums`, or is a tuple for a tuple of those. With
    `has_aux`, `f` returns a pair, and its second item follows the gradient.

    >>> tf.grad(lambda x: np.sum(x**2))(np.array([1.0, 3.0])).tolist()
    [2.0, 6.0]
    """
    return TransformedFunction(f, Gradient(argnums, has_aux), backend)


def value_and_grad(
    f: Callable[Parameters, Result],
    argnums: Argnums = 0,
    has_aux: bool = False,
    *,
    backend: str | None = None,
) -> TransformedFunction[Parameters, tuple[Result, Any]]:
    """Return a function that gives what `f` returns and its gradient, for `minimize(jac=True)`.

    >>> [float(y) for y in tf.value_and_grad(lambda x: x**3)(2.0)]
    [8.0, 12.0]
    """
    return TransformedFunction(f, Gradient(argnums, has_aux, with_value=True), backend)


def hessian(
    f: Callable[Parameters, Any], argnums: Argnums = 0, *, backend: str | None = None
) -> TransformedFunction[Parameters, Any]:
    """Return a function that gives the second derivatives of `f`, of shape x.shape + x.shape.

    >>> tf.hessian(lambda x: x[0] * x[1] ** 2)(np.array([1.0, 2.0])).tolist()
    [[0.0, 4.0], [4.0, 2.0]]
    """
    return TransformedFunction(
        grad(f, argnums), Jacobian(argnums, "reverse", is_hessian=True), backend
    )


def vjp(
    f: Callable[..., Result], *args: Any, backend: str | None = None
) -> tuple[Result, Callable[[Any], tuple[Any, ...]]]:
    """Return `f(*args)`, and a function from a cotangent of that to a tuple of the arguments'.

    >>> value, pullback = tf.vjp(lambda x: x**2, np.array([1.0, 2.0]))
    >>> pullback(np.array([1.0, 10.0]))[0].tolist()
    [2.0, 40.0]
    """
    return _kept(f, derivatives.Pullback, backend)(*args)  # type: ignore[no-any-return]


def _kept(f: Any, kind: Any, backend: str | None) -> Any:
    """`jvp` and `vjp` are given the function anew in each call, and should not trace it anew."""
    if CURRENT.get() is not None or not isinstance(f, Hashable):
        return TransformedFunction(f, kind(), backend)
    return _cached(f, kind, backend)


@functools.lru_cache(maxsize=_MOST_FUNCTIONS_TO_KEEP)
def _cached(f: Any, kind: type[Transform], backend: str | None) -> Any:
    return TransformedFunction(f, kind(), backend)


def _for_functions_too(
    of_tensors: Callable[..., Any],
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return functools.partial(overloaded, of_tensors)


@_for_functions_too(jacobians.jacobian)
def jacobian(
    f: Any, argnums: Argnums = 0, mode: str = "auto", *, backend: str | None = None
) -> Any:
    """`jacobian(f, argnums=0, mode="auto")` returns that of a NumPy function, as a function.

    >>> tf.jacobian(lambda x: x[0] * x)(np.array([1.0, 2.0])).tolist()
    [[2.0, 0.0], [2.0, 1.0]]
    """
    jacobians.check_mode(mode)
    return TransformedFunction(f, Jacobian(argnums, mode), backend)


@_for_functions_too(sparse.sparse_jacobian)
def sparse_jacobian(
    f: Any, argnums: int = 0, mode: str = "auto", *, backend: str | None = None
) -> Any:
    """`sparse_jacobian(f, argnums=0)` returns a function that gives a `scipy.sparse.csr_array`.

    >>> tf.sparse_jacobian(lambda x: x[1:] * x[:-1])(np.array([1.0, 2.0, 3.0])).nnz
    4
    """
    jacobians.check_mode(mode)
    return TransformedFunction(f, SparseJacobian(argnums, mode), backend)


@_for_functions_too(sparse.sparse_hessian)
def sparse_hessian(
    f: Any, argnums: int = 0, mode: str = "auto", *, backend: str | None = None
) -> Any:
    """`sparse_hessian(f, argnums=0)` returns a function that gives a `scipy.sparse.csr_array`.

    >>> tf.sparse_hessian(lambda x: np.sum(x**3))(np.array([1.0, 2.0])).data.tolist()
    [6.0, 12.0]
    """
    jacobians.check_mode(mode)
    return TransformedFunction(
        grad(f, argnums), SparseJacobian(argnums, mode, is_hessian=True), backend
    )


@_for_functions_too(products.hvp)
def hvp(f: Any, *, backend: str | None = None) -> Any:
    """`hvp(f)` returns a function of `(x, v, *args)`, which fits SciPy's `minimize(hessp=)`.

    >>> tf.hvp(lambda x: x[0] * x[1] ** 2)(np.array([1.0, 2.0]), np.array([1.0, 0.0])).tolist()
    [0.0, 4.0]
    """
    return TransformedFunction(f, derivatives.HessianProduct(), backend)


@_for_functions_too(products.jvp)
def jvp(f: Any, args: Sequence[Any], tangents: Sequence[Any], *, backend: str | None = None) -> Any:
    """`jvp(f, args, tangents)` returns the value of a NumPy function, and its derivative.

    >>> [float(y) for y in tf.jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))]
    [6.0, 3.0]
    """
    if not all(type(x) in (tuple, list) for x in (args, tangents)):
        raise TypeError(
            f"jvp takes a tuple of arguments, and a tuple of their tangents.\n  at {user_line()}"
        )
    return _kept(f, derivatives.Pushforward, backend)(tuple(args), tuple(tangents))


class _Mapped(TransformedFunction[..., Any]):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if CURRENT.get() is None and graph_of(nests.leaves((args, kwargs))):
            return self._in_users_graph(args, kwargs)
        return super().__call__(*args, **kwargs)

    def _in_users_graph(self, args: Any, kwargs: Any) -> Any:
        """A function that is given tensors, or that captures one, is a function of tensors."""
        return vectorizing.vmap(self._function, *vars(self._transform).values())(*args, **kwargs)


def vmap(
    f: Callable[..., Any], in_axes: Axes = 0, out_axes: Axes = 0, *, backend: str | None = None
) -> TransformedFunction[..., Any]:
    """Return a function that maps `f` over an axis of its arguments, and stacks the results.

    `in_axes` is that axis, or None for an argument that every call gets whole, or a tuple of those
    with an entry for each argument. `out_axes` is where the new axis goes in the results. Given
    tensors, `f` gets tensors. So it does if it captures one. Otherwise it is a NumPy function,
    and the results are arrays.

    >>> scaled = tf.vmap(lambda row, factor: factor * tf.reduce_sum(row), in_axes=(1, None))
    >>> scaled(tf.constant([[1, 2], [3, 4]]), 10).eval().tolist()
    [40, 60]
    >>> tf.vmap(tf.grad(np.sin))(np.zeros(2)).tolist()
    [1.0, 1.0]
    """
    vectorizing.vmap(f, in_axes, out_axes)
    return _Mapped(f, Mapping(in_axes, out_axes), backend)
