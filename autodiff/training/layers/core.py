"""Dense layers, flattening and dropout."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

from autodiff.base import dtypes
from autodiff.base.shapes import TensorShape
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import identities, shaping
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.linalg.products import matmul, tensordot
from autodiff.ops.math.reductions import reduce_prod
from autodiff.ops.nn import normalization
from autodiff.ops.nn.nn import bias_add
from autodiff.training.layers import arguments
from autodiff.training.layers.base import OneInput
from autodiff.training.signatures import as_function, passing_on_to
from autodiff.training.variables.initializers import Zeros

__all__ = ["Dense", "Dropout", "Flatten", "dense", "dropout", "flatten"]


class Affine(OneInput):
    """A layer with a kernel, perhaps a bias, and an activation."""

    kernel: Any = None
    bias: Any = None
    _weight_names = ("kernel", "bias")

    def __init__(
        self,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = Zeros,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.activation, self.use_bias = arguments.as_activation(activation), use_bias
        self.kernel_initializer, self.bias_initializer = kernel_initializer, bias_initializer
        self.kernel_regularizer, self.bias_regularizer = kernel_regularizer, bias_regularizer
        self.kernel_constraint, self.bias_constraint = kernel_constraint, bias_constraint

    def _add_weights(self, kernel_shape: list[int], outputs: int) -> None:
        kernel, bias = self._weight_names
        self.kernel = self.add_weight(
            kernel,
            kernel_shape,
            initializer=self.kernel_initializer,
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
        )
        if self.use_bias:
            self.bias = self.add_weight(
                bias,
                [outputs],
                initializer=self.bias_initializer,
                regularizer=self.bias_regularizer,
                constraint=self.bias_constraint,
            )
        self.built = True

    def _finished(self, x: Tensor, data_format: str = "NHWC") -> Tensor:
        return self.activation(bias_add(x, self.bias, data_format) if self.use_bias else x)


class Dense(Affine):
    """Gives `activation(inputs @ kernel + bias)`, along the last axis.

    >>> layer = tf.layers.Dense(4, tf.nn.relu)
    >>> print(layer(tf.ones([2, 3])).shape, layer.kernel.name)
    (2, 4) dense/kernel:0
    """

    @passing_on_to(Affine)
    def __init__(self, units: int, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.units = arguments.as_count(units, "units") if units != 0 else 0

    def _as_inputs(self, inputs: Any) -> Tensor:
        x = super()._as_inputs(inputs)
        if not x.dtype.is_inexact:
            raise TypeError(f"The layer '{self.name}' takes floats, not {x!r}. Use tf.cast.")
        if x.shape.rank in (0, 1):
            raise ValueError(f"The layer '{self.name}' takes two axes or more, not {x!r}.")
        return implicit_cast(x, dtypes.as_dtype(self.dtype or x.dtype))

    def build(self, input_shape: Any) -> None:
        self._add_weights([self._known_size(TensorShape(input_shape), -1), self.units], self.units)

    def call(self, inputs: Tensor) -> Tensor:
        if inputs.shape.rank == 2:
            return self._finished(matmul(inputs, self.kernel))
        return self._finished(tensordot(inputs, self.kernel, [[-1], [0]]))


class Flatten(OneInput):
    """Keeps the first axis and joins all the others, with the channels last."""

    def __init__(self, data_format: str | None = None, name: Any = None, **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.data_format = arguments.as_data_format(data_format)

    def call(self, inputs: Tensor) -> Tensor:
        if inputs.shape.rank == 0:
            raise ValueError(f"The layer '{self.name}' needs a batch axis, but got {inputs!r}.")
        if self.data_format == "channels_first" and inputs.shape.rank not in (1, 2):
            inputs = shaping.transpose(inputs, [0, *range(2, len(inputs.shape)), 1])
        rest, sizes = inputs.shape[1:], shaping.shape(inputs)
        width = math.prod(map(int, rest)) if rest.is_fully_defined() else reduce_prod(sizes[1:])
        return shaping.reshape(inputs, [sizes[0], width])


class Dropout(OneInput):
    """Applies `tf.nn.dropout` where the call's `training` is true. That may be a tensor."""

    def __init__(
        self,
        rate: Any = 0.5,
        noise_shape: Any = None,
        seed: int | None = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if isinstance(rate, Real) and not 0 <= float(rate) <= 1:
            raise ValueError(f"The rate of dropout must be between 0 and 1, not {rate}.")
        self.rate, self.noise_shape, self.seed = rate, noise_shape, seed

    def call(self, inputs: Tensor, training: Any = False) -> Tensor:
        def dropped() -> Tensor:
            return normalization.dropout(inputs, None, self.noise_shape, self.seed, rate=self.rate)

        return arguments.by_phase(training, dropped, lambda: identities.identity(inputs))


dense = as_function(
    Dense,
    "dense",
    """Return `activation(inputs @ kernel + bias)`, with variables in the scope `name`.

    >>> y = tf.layers.dense(tf.ones([2, 3]), 4, name="hidden")
    >>> [variable.name for variable in tf.trainable_variables()]
    ['hidden/kernel:0', 'hidden/bias:0']
    """,
)
flatten = as_function(
    Flatten,
    "flatten",
    """Return a matrix with a row for each example.

    >>> print(tf.layers.flatten(tf.placeholder(tf.float32, [None, 4, 5])).shape)
    (?, 20)
    """,
    last="name data_format",
)
dropout = as_function(
    Dropout,
    "dropout",
    """Return `tf.nn.dropout` of the inputs if `training` is true, and else the inputs.

    >>> tf.layers.dropout([1.0, 2.0], 0.5, training=False).eval().tolist()
    [1.0, 2.0]
    """,
)
