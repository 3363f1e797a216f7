"""The loose forms in which layers take their arguments, and how `training` is passed down."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from autodiff.base import dtypes
from autodiff.controlflow.cond import cond
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import is_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import identity
from autodiff.ops.math.transcendental import sigmoid, tanh
from autodiff.ops.nn import activations
from autodiff.ops.nn.softmax import softmax
from autodiff.training.variables import initializers

Result = TypeVar("Result")

_ACTIVATIONS = {"linear": identity, "sigmoid": sigmoid, "softmax": softmax, "tanh": tanh} | {
    name: getattr(activations, name) for name in activations.__all__
}
_INITIALIZERS = {
    "glorot_normal": initializers.GlorotNormal,
    "glorot_uniform": initializers.GlorotUniform,
    "he_normal": initializers.HeNormal,
    "he_uniform": initializers.HeUniform,
    "identity": initializers.Identity,
    "lecun_normal": initializers.LecunNormal,
    "lecun_uniform": initializers.LecunUniform,
    "normal": initializers.RandomNormal(stddev=0.05),
    "ones": initializers.Ones,
    "orthogonal": initializers.Orthogonal,
    "random_normal": initializers.RandomNormal(stddev=0.05),
    "random_uniform": initializers.RandomUniform(-0.05, 0.05),
    "truncated_normal": initializers.TruncatedNormal(stddev=0.05),
    "uniform": initializers.RandomUniform(-0.05, 0.05),
    "zeros": initializers.Zeros,
}

_TRAINING: ContextVar[Any] = ContextVar("training", default=None)


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=.)(?=[A-Z][a-z0-9])|(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return "private" + words if words.startswith("_") else words


def _named(name: Any, choices: dict[str, Any], what: str) -> Any:
    if not isinstance(name, str) or name not in choices:
        raise ValueError(f"{what} must be a function or in {list(choices)}, not {name!r}.")
    return choices[name]


def as_activation(activation: Any) -> Callable[[Tensor], Tensor]:
    """A function, from itself or its name. None leaves a tensor as it is."""
    if activation is None:
        return lambda x: x
    found: Callable[[Tensor], Tensor] = (
        activation if callable(activation) else _named(activation, _ACTIVATIONS, "activation")
    )
    return found


def as_initializer(initializer: Any) -> Any:
    if isinstance(initializer, str):
        return _named(snake_case(initializer), _INITIALIZERS, "An initializer")
    return initializer


def as_count(number: Any, what: str) -> int:
    """A positive integer. Scripts from Python 2 often give `n / 2`, a whole float."""
    is_whole = hasattr(number, "__index__") or (isinstance(number, float) and number.is_integer())
    if not is_whole or number < 1:
        raise ValueError(f"{what} must be a positive integer, not {number!r}.")
    return int(number)


def as_counts(value: Any, length: int, what: str) -> tuple[int, ...]:
    """One count for each spatial axis, from those or from one for all."""
    numbers = list(value) if isinstance(value, Iterable) else [value] * length
    if len(numbers) != length:
        raise ValueError(f"{what} must be one integer or {length}, not {value!r}.")
    return tuple(as_count(number, what) for number in numbers)


def as_choice(word: Any, what: str, *choices: str) -> str:
    if not isinstance(word, str) or word.lower() not in choices:
        raise ValueError(f"{what} must be one of {list(choices)}, not {word!r}.")
    return word.lower()


def as_data_format(data_format: str | None) -> str:
    given = data_format or "channels_last"
    return as_choice(given, "data_format", "channels_last", "channels_first")


def by_phase(training: Any, train: Callable[[], Result], infer: Callable[[], Result]) -> Result:
    """What one of the functions builds. If `training` is a tensor, the run chooses."""
    if is_tensor(training):
        chosen: Result = cond(cast(training, dtypes.bool), train, infer)
        return chosen
    if training not in (None, False, True):
        raise TypeError(f"training must be a bool or a tensor, not {training!r}.")
    return train() if training else infer()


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
