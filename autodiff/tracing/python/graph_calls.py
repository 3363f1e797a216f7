"""Calls from a traced function to our own graph ops, solvers and custom gradients."""

from __future__ import annotations

import functools
from typing import Any

from autodiff.gradients.custom import custom_gradient
from autodiff.graph.tensor import Tensor
from autodiff.tracing import nests
from autodiff.tracing.errors import NotStageable
from autodiff.tracing.python.objects import call
from autodiff.tracing.staging.sealed import from_tensors, sealed, to_tensors
from autodiff.tracing.trace import current
from autodiff.tracing.values import Traced

_CUSTOM = custom_gradient(len).__code__


def _is_function(value: Any) -> bool:
    return callable(value) and not isinstance(value, type | Traced)


def _on_tensors(function: Any) -> Any:
    return sealed(lambda *args, **kwargs: call(function, *args, **kwargs))


def graph_call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Python's floats are float64 here, unless they go with a tensor of another dtype."""
    if getattr(function, "__code__", None) is _CUSTOM:
        return _with_own_rule(function.__wrapped__, args, kwargs)
    is_solver = any(map(_is_function, [*args, *kwargs.values()]))
    has_arrays = any(isinstance(x, Traced) for x in nests.leaves((args, kwargs)))

    def given(x: Any) -> Any:
        is_wide = (is_solver or not has_arrays) and any(type(y) is float for y in nests.leaves(x))
        return _on_tensors(x) if _is_function(x) else to_tensors(x, with_numbers=is_wide)

    try:
        found = function(
            *map(given, args),
            **{
                name: _on_tensors(x) if _is_function(x) else to_tensors(x)
                for name, x in kwargs.items()
            },
        )
    except NotStageable as obstacle:
        current().refuse(
            f"The function that {function.__name__} is given cannot become a graph: {obstacle}."
        )
    for x in nests.leaves(found) if is_solver else ():
        if isinstance(x, Tensor):
            current().keep(x)
    return from_tensors(found)


def _with_own_rule(function: Any, args: tuple[Any, ...], kwargs: Any) -> Any:
    trace = current()
    owner = args[:1] if args and nests.is_object(args[0]) else ()

    @custom_gradient
    def on_tensors(*tensors: Any) -> Any:
        with trace.undifferentiated(nests.leaves(tensors)):
            result, rule = call(function, *owner, *from_tensors(tensors), **kwargs)
        return to_tensors(result, with_numbers=True), _as_rule(rule)

    return from_tensors(on_tensors(*to_tensors(args[len(owner) :], with_numbers=True)))


def _as_rule(rule: Any) -> Any:
    on_tensors = _on_tensors(rule)

    @functools.wraps(rule, updated=())
    def gradient(*cotangents: Any) -> Any:
        try:
            return on_tensors(*cotangents)
        except NotStageable as obstacle:
            current().refuse(
                f"This gradient function cannot become a graph: {obstacle}. Use ad.define_op for "
                "code that needs plain values."
            )

    return gradient
