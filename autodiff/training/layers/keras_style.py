"""Keras's `Layer`, `Dense` and `Model`: layers that own their variables, outside variable scopes.

They differ from `tf.layers` in sharing by object alone, in keeping their losses and updates out of
the graph's collections, and in passing `training` down.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.left_out import KERAS
from autodiff.base.shapes import TensorShape
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor, number_of
from autodiff.ops.base.complex_numbers import conj, real
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.sources import placeholder
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.state.variables import Variable, is_trainable
from autodiff.training.layers import arguments, base, core
from autodiff.training.layers.arguments import as_initializer, snake_case
from autodiff.training.variables.initializers import initial_value_of
from autodiff.training.variables.penalties import penalties_of
from autodiff.training.variables.scopes import store_of

_SHAPE_HINTS = ("input_shape", "batch_input_shape", "batch_size", "input_dim")
"""Keywords that only Keras's `Sequential` reads. A layer takes its shape from its first input."""

_LEFT_OUT_METHODS = "compile evaluate fit load_weights predict save save_weights summary"


def _squared_size(x: Any) -> Any:
    return real(x * conj(x))


_NAMED_PENALTY_SCALE = 0.01
_REGULARIZERS: dict[str, Callable[[Any], Tensor]] = {
    "l1": lambda x: _NAMED_PENALTY_SCALE * reduce_sum(abs(x)),
    "l2": lambda x: _NAMED_PENALTY_SCALE * reduce_sum(_squared_size(x)),
    "l1_l2": lambda x: _NAMED_PENALTY_SCALE * reduce_sum(abs(x) + _squared_size(x)),
}


def _as_regularizer(regularizer: Any) -> Any:
    if isinstance(regularizer, str) and regularizer.lower() not in _REGULARIZERS:
        raise ValueError(
            f"A regularizer must be a function or in {list(_REGULARIZERS)}, not {regularizer!r}."
        )
    return _REGULARIZERS[regularizer.lower()] if isinstance(regularizer, str) else regularizer


class Layer(base.Layer):
    """A subclass gives `call`. Its weights are those of `add_weight` and of its attributes.

    >>> class Scale(tf.keras.layers.Layer):
    ...     def build(self, shape):
    ...         self.factor = self.add_weight("factor", shape[-1:], initializer="ones")
    ...     def call(self, x):
    ...         return x * self.factor
    >>> scale = Scale()
    >>> y = scale(scale(tf.ones([4, 2])))
    >>> scale.trainable_weights
    [<tf.Variable 'scale/factor:0' shape=(2,) dtype=float32>]
    """

    _trainable = True
    _lists_own_first = True
    _made_while_frozen: tuple[str, ...] = ()
    """The names of weights that would be trainable, had the layer been so when it made them."""

    def __init__(
        self, trainable: bool = True, name: str | None = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        regularizer = _as_regularizer(kwargs.pop("activity_regularizer", None))
        if unknown := sorted(kwargs.keys() - _SHAPE_HINTS):
            raise TypeError(f"{type(self).__name__} takes no keyword '{unknown[0]}'. {KERAS}")
        if not isinstance(trainable, bool | int):
            raise TypeError(f"trainable must be a bool, not {trainable!r}.")
        super().__init__(trainable, name, dtype, activity_regularizer=regularizer)

    def _numbered_name(self) -> str:
        name, counts = snake_case(type(self).__name__), store_of(get_default_graph()).layer_counts
        counts[name] += 1
        return name if counts[name] == 1 else f"{name}_{counts[name] - 1}"

    @property
    def dtype(self) -> Any:
        """The name of its weights' dtype: as given, or else that of its first inputs."""
        return self._dtype and self._dtype.name

    @property
    def trainable(self) -> bool:
        """Whether `trainable_weights` has any. Setting it sets it for the held layers too."""
        return self._trainable

    @trainable.setter
    def trainable(self, trainable: bool) -> None:
        self._trainable = trainable
        for layer in self._children():
            layer.trainable = trainable

    @property
    def variables(self) -> list[Variable]:
        """Its own and those of the layers that it holds, the trainable ones first."""
        return list(dict.fromkeys([*self.trainable_variables, *self._in_order("variables")]))

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._in_order("trainable_variables", self._learns) if self.trainable else []

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not args:
            first = next(iter(inspect.signature(self.call).parameters), "inputs")
            args = (kwargs.pop(first),) if first in kwargs else ()
        training = arguments.given_training(self.call, args, kwargs)
        if not arguments.takes_training(self.call):
            kwargs.pop("training", None)
        with arguments.phase(training):
            return self._call_in_scope(*args, **kwargs)

    def build(self, input_shape: Any) -> None:
        """Make the weights, given the static shapes of the inputs."""
        self.built = True

    def add_weight(  # type: ignore[override]
        self,
        name: str | None = None,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
    ) -> Variable:
        """Return a new variable. With no shape it is a scalar, and floats start Glorot uniform."""
        if dtype is None:
            dtype = self._dtype = self._dtype or dtypes.float32
        dtype, sizes = dtypes.as_dtype(dtype), TensorShape(() if shape is None else shape)
        value = initial_value_of(name or "Variable", as_initializer(initializer), sizes, dtype)
        learns = is_trainable(trainable, synchronization)
        weight = Variable(
            value, learns and self.trainable, name=name, dtype=dtype, constraint=constraint
        )
        self._got += (weight,)
        if learns and not self.trainable:
            self._made_while_frozen += (weight.name,)
        if regularizer is not None:
            scope = f"{weight.op.name}/"
            self._losses += tuple(penalties_of(weight, _as_regularizer(regularizer), scope))
        if name is not None:
            self._track_trackable(weight, name, overwrite=True)
        return weight

    add_variable = add_weight  # type: ignore[assignment]

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Add to `losses`, and to no collection. A function is called whenever that is read."""
        given = [loss for loss in nest.flatten(losses) if loss is not None]
        self._losses += tuple(loss if callable(loss) else as_tensor(loss) for loss in given)

    def add_update(self, updates: Any) -> None:
        """Add to `updates`, and to no collection."""
        self._updates += tuple(x() if callable(x) else x for x in nest.flatten(updates))

    def count_params(self) -> int:
        """Return the number of elements in all its weights."""
        if not self.built:
            raise ValueError(f"The layer '{self.name}' has no weights until it is first called.")
        return sum(math.prod(weight.handle.spec.static_shape) for weight in self.variables)

    def _in_own_scope(self, scope: Any) -> AbstractContextManager[None]:  # type: ignore[override]
        if scope is not None:
            raise TypeError(f"The Keras layer '{self.name}' has no variable scope to be given.")
        return nullcontext()

    def _naming_ops(self) -> AbstractContextManager[Any]:
        return name_scope(self.name)

    def _learns(self, weight: Variable) -> bool:
        return weight.trainable or weight.name in self._made_while_frozen

    def _held(self) -> list[Any]:
        return nest.flatten([value for key, value in vars(self).items() if key != "_got"])

    def _children(self) -> list[base.Layer]:
        """The layers among its attributes, but for any that holds this one in turn."""
        found = {id(item): item for item in self._held() if isinstance(item, base.Layer)}
        return [x for x in found.values() if all(y is not self for y in base.with_held_layers(x))]

    def _own_variables(self) -> list[Variable]:
        held = [weight for item in self._held() for weight in base.shards_of(item)]
        return sorted({*self._got, *held}, key=lambda weight: number_of(weight.op))

    def _in_order(
        self, kind: str, wanted: Callable[[Variable], bool] = lambda _: True
    ) -> list[Variable]:
        own = [weight for weight in self._own_variables() if wanted(weight)]
        held = [weight for layer in self._children() for weight in getattr(layer, kind)]
        return list(dict.fromkeys(own + held if self._lists_own_first else held + own))


class Dense(core.Dense, Layer):
    """Gives `activation(inputs @ kernel + bias)`, along the last axis.

    >>> layer = tf.keras.layers.Dense(4, "relu")
    >>> print(layer(tf.ones([2, 3])).shape, layer.kernel.name)
    (2, 4) dense/kernel:0
    """

    def __init__(
        self,
        units: int,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = "glorot_uniform",
        bias_initializer: Any = "zeros",
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        **kwargs: Any,
    ) -> None:
        initializers = as_initializer(kernel_initializer), as_initializer(bias_initializer)
        regularizers = kernel_regularizer, bias_regularizer, activity_regularizer
        constraints = kernel_constraint, bias_constraint
        super().__init__(
            units, activation, use_bias, *initializers, *regularizers, *constraints, **kwargs
        )

    def compute_output_shape(self, input_shape: Any) -> TensorShape:
        """Return the static shape of the result for inputs of this shape."""
        return TensorShape(input_shape)[:-1].concatenate([self.units])


class Model(Layer):
    """A layer to subclass, which lists the layers that it holds. Train it with `tf.train`.

    >>> class Network(tf.keras.Model):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.hidden, self.last = tf.keras.layers.Dense(8, "tanh"), tf.keras.layers.Dense(1)
    ...     def call(self, x):
    ...         return self.last(self.hidden(x))
    >>> network = Network()
    >>> print(network(tf.ones([4, 2])).shape, network.count_params())
    (4, 1) 33
    """

    _is_being_called = False
    _lists_own_first = False

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if len(args) == 2 or "inputs" in kwargs or "outputs" in kwargs:
            raise TypeError(f"Subclass Model and define call, with no inputs or outputs. {KERAS}")
        super().__init__(*args, **kwargs)

    @property
    def layers(self) -> list[base.Layer]:
        """The layers among its attributes, in the order in which they were set."""
        return self._children()

    @property
    def variables(self) -> list[Variable]:
        """Those of each of its layers in turn, and then its own."""
        learning = self._in_order("variables", self._learns)
        return list(dict.fromkeys([*learning, *self._in_order("variables")]))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        before, self._is_being_called = self._is_being_called, True
        try:
            return super().__call__(*args, **kwargs)
        finally:
            self._is_being_called = before

    def build(self, input_shape: Any) -> None:
        """Make the weights of its layers, by a call on placeholders of these shapes."""
        self.built = True
        if not self._is_being_called:
            self(_placeholders(input_shape, self._dtype or dtypes.float32))

    def __getattr__(self, name: str) -> Any:
        if name in _LEFT_OUT_METHODS.split():
            raise AttributeError(f"Model has no '{name}'. {KERAS}", name=name)
        return object.__getattribute__(self, name)


def _placeholders(shapes: Any, dtype: dtypes.DType) -> Any:
    if isinstance(shapes, dict):
        return {key: _placeholders(shape, dtype) for key, shape in shapes.items()}
    if nest.is_nested(shapes) and any(hasattr(item, "__len__") for item in shapes):
        return [_placeholders(shape, dtype) for shape in shapes]
    return placeholder(dtype, shapes)
