"""The loose forms in which layers take their arguments, and each layer as a function."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from autodiff.controlflow.cond import cond
from autodiff.graph import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops import activations
from autodiff.ops.calling import public
from autodiff.ops.conversion import is_tensor
from autodiff.ops.elementwise import cast
from autodiff.ops.identities import identity
from autodiff.ops.softmax import softmax
from autodiff.ops.transcendental import sigmoid, tanh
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
    "ones": initializers.Ones,
    "orthogonal": initializers.Orthogonal,
    "random_normal": initializers.RandomNormal(stddev=0.05),
    "random_uniform": initializers.RandomUniform(-0.05, 0.05),
    "truncated_normal": initializers.TruncatedNormal(stddev=0.05),
    "zeros": initializers.Zeros,
}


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
    is_name = isinstance(initializer, str)
    return _named(initializer, _INITIALIZERS, "An initializer") if is_name else initializer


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


def _parameters(layer: type[Any]) -> list[inspect.Parameter]:
    """Those of a class. Its `*args` stand for those of the first base class that has none."""
    constructors = [vars(kind)["__init__"] for kind in layer.__mro__ if "__init__" in vars(kind)]
    complete = next(c for c in constructors if "args" not in inspect.signature(c).parameters)
    return [
        parameter
        for constructor in dict.fromkeys([constructors[0], complete])
        for parameter in list(inspect.signature(constructor).parameters.values())[1:]
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD
    ]


def as_function(layer: type[Any], name: str, doc: str) -> Callable[..., Tensor]:
    """A function that makes a layer and calls it once.

    It takes `inputs` and then the arguments of the class, with the call's `training` before
    `trainable` or `name`, and `reuse` after `name`.
    """
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter("inputs", kind), *_parameters(layer)]

    def position(*names: str) -> int:
        return min(k for k, parameter in enumerate(parameters) if parameter.name in names)

    has_variables = any(parameter.name == "trainable" for parameter in parameters)
    if has_variables:
        parameters.insert(position("name") + 1, inspect.Parameter("reuse", kind, default=None))
    if "training" in inspect.signature(layer.call).parameters:
        training = inspect.Parameter("training", kind, default=False)
        parameters.insert(position("trainable", "name"), training)
    signature = inspect.Signature(parameters)

    def function(*args: Any, **kwargs: Any) -> Tensor:
        try:
            given = signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            raise TypeError(f"{name}() {error}") from None
        call = {key: given.pop(key) for key in ("inputs", "training") if key in given}
        if has_variables:
            given.update(_scope=given.get("name"), _reuse=given.pop("reuse", None))
        outputs: Tensor = layer(**given)(**call)
        return outputs

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = layer.__module__, doc
    vars(function)["__signature__"] = signature
    return public(function)
