"""One public name for two forms: of tensors, and of a plain NumPy function."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

Result = TypeVar("Result")


def overloaded(
    of_tensors: Callable[..., Result], of_function: Callable[..., Result]
) -> Callable[..., Result]:
    """A callable first argument chooses `of_function`. The name and signature are the other's."""

    @functools.wraps(of_tensors)
    def either(*args: Any, **kwargs: Any) -> Result:
        __tracebackhide__ = True
        is_function = callable(args[0]) if args else "f" in kwargs
        return (of_function if is_function else of_tensors)(*args, **kwargs)

    either.__doc__ = f"{of_tensors.__doc__}\n    {of_function.__doc__}"
    return either


def for_functions(
    of_function: Callable[..., Result],
) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """The same, as a decorator of the form for tensors."""
    return lambda of_tensors: overloaded(of_tensors, of_function)
