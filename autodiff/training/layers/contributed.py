"""The layers and initializers of `tf.contrib.layers`, with their own names, defaults and scales."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from autodiff.base import dtypes
from autodiff.controlflow import recomputing
from autodiff.graph.scopes import GraphKeys, control_dependencies, get_collection_ref, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.windows import image_format
from autodiff.ops.base.calling import public, published
from autodiff.ops.base.identities import identity
from autodiff.ops.nn.activations import relu
from autodiff.training.layers import convolutional, core
from autodiff.training.layers.arguments import as_activation, as_choice
from autodiff.training.layers.base import Layer, shards_of
from autodiff.training.layers.normalization import BatchNormalization
from autodiff.training.signatures import framed
from autodiff.training.variables.initializers import (
    TRUNCATED_DEVIATION,
    GlorotUniform,
    VarianceScaling,
    Zeros,
)
from autodiff.training.variables.scopes import variable_scope

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv2d",
    "convolution2d",
    "dropout",
    "flatten",
    "fully_connected",
    "max_pool2d",
    "recompute_grad",
    "variance_scaling_initializer",
    "xavier_initializer",
    "xavier_initializer_conv2d",
]

Item = TypeVar("Item")

_TRUNCATION_ALLOWANCE = 1.3
"""The round figure by which `contrib` raises the variance of a normal that is to be truncated."""


class _FullyConnected(core.Dense):
    _weight_names = ("weights", "biases")


class _Conv(convolutional.Conv2D):
    _weight_names = ("weights", "biases")


class _BatchNorm(BatchNormalization):
    def add_update(self, updates: Any) -> None:
        self._updates += (updates,)

    def _is_fused(self) -> bool:
        return self.fused in (None, True) and self._rank in (2, 4)


def _with_weights(
    make_layer: Callable[..., Layer],
    default_scope: str,
    /,
    inputs: Any,
    *own: Any,
    activation_fn: Any = relu,
    normalizer_fn: Callable[..., Tensor] | None = None,
    normalizer_params: Mapping[str, Any] | None = None,
    weights_initializer: Any = GlorotUniform,
    weights_regularizer: Any = None,
    biases_initializer: Any = Zeros,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    with variable_scope(scope, default_scope, reuse=reuse) as opened:
        layer = make_layer(
            *own,
            use_bias=normalizer_fn is None and biases_initializer is not None,
            kernel_initializer=weights_initializer,
            bias_initializer=biases_initializer,
            kernel_regularizer=weights_regularizer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            _scope=opened,
        )
        outputs = _applied(layer, inputs, variables_collections)
        if normalizer_fn is not None:
            outputs = normalizer_fn(outputs, **normalizer_params or {})
        return _collect(as_activation(activation_fn)(outputs), outputs_collections)


@framed(_with_weights, "fully_connected")
def fully_connected(num_outputs: int, **options: Any) -> Layer:
    """Return `activation_fn(inputs @ weights + biases)`. The default activation is `relu`.

    A `normalizer_fn` takes the place of the biases.

    >>> y = tf.contrib.layers.fully_connected(tf.ones([2, 3]), 4)
    >>> [variable.name for variable in tf.model_variables()]
    ['fully_connected/weights:0', 'fully_connected/biases:0']
    """
    return _FullyConnected(num_outputs, **options)


@framed(_with_weights, "Conv")
def conv2d(
    num_outputs: int,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str | None = None,
    rate: Any = 1,
    **options: Any,
) -> Layer:
    """Return what `fully_connected` does, with a convolution in place of the product.

    >>> print(tf.contrib.layers.conv2d(tf.ones([1, 6, 6, 3]), 8, 3).shape)
    (1, 6, 6, 8)
    """
    return _Conv(num_outputs, kernel_size, stride, padding, _channels(data_format), rate, **options)


convolution2d = conv2d


@public
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Mapping[str, Any] | None = None,
    param_regularizers: Mapping[str, Any] | None = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    *,
    fused: bool | None = None,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Return `tf.layers.batch_normalization`, by default for training, and with no `gamma`.

    With `updates_collections=None`, computing the result also updates the moving statistics.

    >>> y = tf.contrib.layers.batch_norm(tf.ones([2, 3]))
    >>> tf.trainable_variables()
    [<tf.Variable 'BatchNorm/beta:0' shape=(3,) dtype=float32>]
    """
    options = {f"{name}_initializer": x for name, x in (param_initializers or {}).items()}
    options |= {f"{name}_regularizer": x for name, x in (param_regularizers or {}).items()}
    axis = -1 if image_format(data_format) == "NHWC" else 1
    with variable_scope(scope, "BatchNorm", reuse=reuse) as opened:
        options.update(trainable=trainable, fused=fused, _scope=opened)
        layer = _BatchNorm(axis, decay, epsilon, center, scale, **options)
        outputs = _applied(layer, inputs, variables_collections, training=is_training)
        for update in layer.updates:
            _collect(update, updates_collections)
        with control_dependencies(layer.updates if updates_collections is None else []):
            outputs = identity(outputs)
        return _collect(as_activation(activation_fn)(outputs), outputs_collections)


def _pooling(layer: type[Any], name: str, default_scope: str) -> Callable[..., Tensor]:
    def function(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = "NHWC",
        outputs_collections: Any = None,
        scope: str | None = None,
    ) -> Tensor:
        pool = layer(kernel_size, stride, padding, _channels(data_format), scope or default_scope)
        outputs: Tensor = pool(inputs)
        return _collect(outputs, outputs_collections)

    doc = f"Return what `tf.layers.{layer.__name__}` gives, by default with stride 2."
    return published(function, name, doc)


max_pool2d = _pooling(convolutional.MaxPooling2D, "max_pool2d", "MaxPool2D")
avg_pool2d = _pooling(convolutional.AveragePooling2D, "avg_pool2d", "AvgPool2D")


@public
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: str | None = None,
    seed: int | None = None,
) -> Tensor:
    """Return `tf.nn.dropout` of the inputs if `is_training`, and else the inputs."""
    outputs = core.dropout(
        inputs, 1 - keep_prob, noise_shape, seed, is_training, scope or "Dropout"
    )
    return _collect(outputs, outputs_collections)


@public
def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Tensor:
    """Return a matrix with a row for each example.

    >>> print(tf.contrib.layers.flatten(tf.ones([2, 3, 4])).shape)
    (2, 12)
    """
    with name_scope(scope, "Flatten"):
        return _collect(core.flatten(inputs), outputs_collections)


def _channels(data_format: str | None) -> str:
    return "channels_last" if image_format(data_format) == "NHWC" else "channels_first"


def _applied(layer: Layer, inputs: Any, collections: Any, **how: Any) -> Tensor:
    """The layer's outputs. Its variables join `collections`, which may be given by their names."""
    outputs: Tensor = layer(inputs, **how)
    for name, weight in layer._trackable_children().items():
        keys = collections.get(name) if isinstance(collections, Mapping) else collections
        for shard in shards_of(weight):
            _collect(_collect(shard, keys), GraphKeys.MODEL_VARIABLES)
    return outputs


def _collect(item: Item, keys: Any) -> Item:
    for key in [keys] if isinstance(keys, str) else keys or ():
        if item not in (collection := get_collection_ref(key)):
            collection.append(item)
    return item


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> VarianceScaling:
    """Return an initializer of variance near `factor / n`, with n the fan that `mode` names.

    >>> print(tf.contrib.layers.variance_scaling_initializer()([2, 5000]).eval().var().round())
    1.0
    """
    mode = as_choice(mode, "mode", "fan_in", "fan_out", "fan_avg")
    if uniform:
        return VarianceScaling(factor, mode, "uniform", seed, dtype)
    scale = factor * _TRUNCATION_ALLOWANCE * TRUNCATED_DEVIATION**2
    return VarianceScaling(scale, mode, "truncated_normal", seed, dtype)


def xavier_initializer(
    uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32
) -> VarianceScaling:
    """Return an initializer of variance `2 / (fan_in + fan_out)`.

    >>> bool(abs(tf.contrib.layers.xavier_initializer()([10, 14]).eval()).max() <= 0.5)
    True
    """
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer


def recompute_grad(
    fn: Callable[..., Any] | None = None, use_data_dep: Any = None, tupleize_grads: bool = False
) -> Callable[..., Any]:
    """Return `tf.recompute_grad(fn)`, or with no `fn` a decorator. The other arguments are hints.

    `fn` is called once, since no effect is repeated. If it takes `is_recomputing`, that is False.

    >>> x = tf.constant(3.0)
    >>> print(tf.gradients(tf.contrib.layers.recompute_grad(tf.square)(x), x)[0].eval())
    6.0
    """
    if fn is None:
        return recompute_grad
    recomputed = recomputing.recompute_grad(fn)
    if "is_recomputing" not in inspect.signature(fn).parameters:
        return recomputed
    return functools.update_wrapper(functools.partial(recomputed, is_recomputing=False), fn)
