"""`check_gradients` and `assert_gradients`, for a tensor or for a NumPy function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base.overloading import overloaded
from autodiff.checking import checker
from autodiff.checking.report import Report

__all__ = ["assert_gradients", "check_gradients"]


def _check_function(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    gradient: Callable[..., Any] | None = None,
    *,
    argnums: int | Sequence[int] | None = None,
) -> Report:
    """`check_gradients(f, args, order=1, gradient=None, *, argnums=None)` checks a NumPy function.

    `gradient` is any callable that claims to be the gradient of `f`, which is then only called.

    >>> x = np.array([1.0, 2.0])
    >>> report = tf.test.check_gradients(lambda x: np.sum(x**3), (x,), gradient=lambda x: 3 * x)
    >>> report.verdict, list(map(str, report.elements))
    ('wrong', ['d f / d x[1]'])
    """
    from autodiff.checking.functions import check_function  # Tracing is slow to import.

    return check_function(f, args, order, gradient, argnums)


def _assert_function(*args: Any, **kwargs: Any) -> None:
    """It takes a NumPy function and its arguments too, as `check_gradients` does.

    >>> tf.test.assert_gradients(lambda x: np.log(x), (0.002,), order=2)
    """
    __tracebackhide__ = True
    if not (report := _check_function(*args, **kwargs)):
        raise AssertionError(str(report))


check_gradients = overloaded(checker.check_gradients, _check_function)
assert_gradients = overloaded(checker.assert_gradients, _assert_function)
