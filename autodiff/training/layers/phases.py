"""How `training` goes from a layer's call down to the layers that it calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

_TRAINING: ContextVar[Any] = ContextVar("training", default=None)


@contextmanager
def phase(training: Any) -> Iterator[None]:
    """Give `training` to the layers that are called without it. None keeps the phase that holds."""
    token = _TRAINING.set(_TRAINING.get() if training is None else training)
    try:
        yield
    finally:
        _TRAINING.reset(token)


def takes_training(call: Callable[..., Any]) -> bool:
    parameters = inspect.signature(call).parameters
    return "training" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def given_training(call: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The `training` among the arguments, by position or by name, or None."""
    by_position = dict(zip(inspect.signature(call).parameters, args, strict=False))
    return by_position.get("training", kwargs.get("training"))


def call_in_phase(call: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a layer's `call`, with the `training` that holds if it takes one and has none."""
    training = _TRAINING.get()
    if training is None or not takes_training(call):
        return call(*args, **kwargs)
    bound = inspect.signature(call).bind_partial(*args, **kwargs)
    if bound.arguments.get("training", kwargs.get("training")) is not None:
        return call(*args, **kwargs)
    if "training" not in bound.arguments:
        return call(*args, **kwargs | {"training": training})
    bound.arguments["training"] = training
    return call(*bound.args, **bound.kwargs)
