"""A layer's parameters, written once for its class and for its function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, TypeVar

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public

Constructor = TypeVar("Constructor", bound=Callable[..., None])


def _named(function: Callable[..., Any]) -> list[Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.kind is Parameter.POSITIONAL_OR_KEYWORD]


def passing_on_to(base: type[Any]) -> Callable[[Constructor], Constructor]:
    """In a constructor's signature, show the parameters of `base` that its `*args` stand for."""

    def spell_out(constructor: Constructor) -> Constructor:
        rest = list(inspect.signature(base).parameters.values())
        vars(constructor)["__signature__"] = inspect.Signature(_named(constructor) + rest)
        return constructor

    return spell_out


def as_function(
    layer: type[Any], name: str, doc: str, last: str = "training trainable name reuse"
) -> Callable[..., Tensor]:
    """A function that makes a layer and calls it once.

    It takes `inputs`, the parameters of the class, and where they apply `training` and `reuse`.
    Those that `last` names come at the end, in that order.
    """
    kind = Parameter.POSITIONAL_OR_KEYWORD
    parameters = {p.name: p for p in [Parameter("inputs", kind), *_named(layer)]}
    has_variables = "trainable" in parameters
    if has_variables:
        parameters["reuse"] = Parameter("reuse", kind, default=None)
    parameters |= {p.name: p for p in _named(layer.call) if p.name == "training"}
    ending = [parameters.pop(key) for key in last.split() if key in parameters]
    signature = inspect.Signature([*parameters.values(), *ending])

    def function(*args: Any, **kwargs: Any) -> Tensor:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        if "training" in signature.parameters:  # A function takes no phase from a layer around it.
            given.setdefault("training", signature.parameters["training"].default)
        call = {key: given.pop(key) for key in ("inputs", "training") if key in given}
        if has_variables:
            given.update(_scope=given.get("name"), _reuse=given.pop("reuse", None))
        outputs: Tensor = layer(**given)(**call)
        return outputs

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = layer.__module__, doc
    vars(function)["__signature__"] = signature
    return public(function)
