"""TensorFlow's long lists of parameters, written once for all the functions that have them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from inspect import BoundArguments, Parameter
from typing import Any, TypeVar

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import published

Result = TypeVar("Result")
Constructor = TypeVar("Constructor", bound=Callable[..., None])


def _named(function: Callable[..., Any]) -> list[Parameter]:
    parameters = inspect.signature(function).parameters.values()
    return [p for p in parameters if p.kind is Parameter.POSITIONAL_OR_KEYWORD]


def _function(
    name: str, doc: str, parameters: list[Parameter], body: Callable[[BoundArguments], Result]
) -> Callable[..., Result]:
    """A public function with these parameters, which hands its arguments to `body`."""
    signature = inspect.Signature(parameters)

    @functools.wraps(body)
    def function(*args: Any, **kwargs: Any) -> Result:
        try:
            bound = signature.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        return body(bound)

    vars(function)["__signature__"] = signature
    return published(function, name, doc)


def framed(
    frame: Callable[..., Result], *settings: Any, **other_names: str
) -> Callable[[Callable[..., Any]], Callable[..., Result]]:
    """Make a formula a public function, with `frame` for what its whole family takes and does.

    Given `frame(formula, setting, /, first, *own, last=None)` and `formula(state, /, x, y=1)`, the
    function takes `(first, x, y=1, last=None)`, and calls the frame. `other_names` renames a first
    parameter.
    """
    first = [p.replace(name=other_names.get(p.name, p.name)) for p in _named(frame)]
    shared = inspect.signature(frame).parameters.values()
    last = [p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in shared if p.kind is p.KEYWORD_ONLY]

    def decorate(formula: Callable[..., Any]) -> Callable[..., Result]:
        @functools.wraps(frame)
        def body(bound: BoundArguments) -> Result:
            bound.apply_defaults()
            keywords = {p.name: bound.arguments.pop(p.name) for p in last}
            return frame(formula, *settings, *bound.arguments.values(), **keywords)

        parameters = [*first, *_named(formula), *last]
        return _function(formula.__name__, formula.__doc__ or "", parameters, body)

    return decorate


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
    phase = {p.name: p.default for p in ending if p.name == "training"}

    def body(bound: BoundArguments) -> Tensor:
        given = phase | bound.arguments  # A function takes no phase from a layer around it.
        call = {key: given.pop(key) for key in ("inputs", "training") if key in given}
        if has_variables:
            given.update(_scope=given.get("name"), _reuse=given.pop("reuse", None))
        outputs: Tensor = layer(**given)(**call)
        return outputs

    body.__module__ = layer.__module__
    return _function(name, doc, [*parameters.values(), *ending], body)
