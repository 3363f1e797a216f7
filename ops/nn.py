"""Activations, biases and losses of neural networks."""

from __future__ import annotations

from typing import Any

from autodiff.graph import dtypes, specs
from autodiff.graph.composites import Composite
from autodiff.graph.specs import Spec
from autodiff.graph.tensor import Tensor
from autodiff.ops import shaping
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_tensor, operands, required_value
from autodiff.ops.elementwise import cast, maximum
from autodiff.ops.reductions import reduce_max, reduce_sum
from autodiff.ops.transcendental import exp, log

__all__ = ["bias_add", "log_softmax", "relu", "softmax", "softmax_cross_entropy_with_logits_v2"]

RELU = Composite(
    "Relu", lambda x: maximum(x, 0), sympy=lambda sympy, x: sympy.Max(x, 0), elementwise=True
)


@public
def relu(features: Any, name: str | None = None) -> Tensor:
    """Return max(features, 0). The slope at 0 is 0.

    >>> tf.nn.relu([-1.0, 2.0]).eval().tolist()
    [0.0, 2.0]
    """
    return RELU(as_tensor(features), name=name)


def _infer_bias_add(x: Spec, bias: Spec, *, data_format: str) -> Spec:
    dtype = specs.same_dtype(x, bias, among=dtypes.NUMBERS)
    (channels,) = specs.with_rank(bias, 1, "the bias")
    if x.shape is None:
        return Spec(dtype, None)
    if len(x.shape) < 2:
        raise ValueError(f"the value must have rank 2 or more, not {x}")
    axis = 1 if data_format == "NCHW" else len(x.shape) - 1
    if not specs.compatible((x.shape[axis],), (channels,)):
        raise ValueError(f"the value has {x.shape[axis]} channels, and the bias {channels}")
    size = channels if x.shape[axis] is None else x.shape[axis]
    return Spec(dtype, (*x.shape[:axis], size, *x.shape[axis + 1 :]))


def _expand_bias_add(x: Tensor, bias: Tensor, *, data_format: str) -> Tensor:
    return x + (shaping.align_leading(bias[None], x) if data_format == "NCHW" else bias)


BIAS_ADD = Composite("BiasAdd", _expand_bias_add, infer=_infer_bias_add)


@public
def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Return `value` plus a vector along its channels: the last axis, or axis 1 for "NCHW".

    >>> tf.nn.bias_add([[1, 2], [3, 4]], [10, 20]).eval().tolist()
    [[11, 22], [13, 24]]
    """
    layout = data_format.decode() if isinstance(data_format, bytes) else data_format or "NHWC"
    if not layout.startswith("N") or not (layout.startswith("NC") or layout.endswith("C")):
        raise ValueError(f"data_format must be like 'NHWC' or 'NCHW', not {data_format!r}.")
    channels_first = layout.startswith("NC")
    return BIAS_ADD(
        *operands(value, bias), data_format="NCHW" if channels_first else "NHWC", name=name
    )


def _shifted(logits: Tensor, axis: int) -> Tensor:
    """The logits less their largest, which changes no softmax and keeps `exp` from overflowing."""
    specs.same_dtype(logits.spec, among=dtypes.FLOATS)
    return logits - shaping.stop_gradient(reduce_max(logits, axis, keepdims=True))


def _expand_softmax(logits: Tensor, *, axis: int) -> Tensor:
    weights = exp(_shifted(logits, axis))
    return weights / reduce_sum(weights, axis, keepdims=True)


def _expand_log_softmax(logits: Tensor, *, axis: int) -> Tensor:
    shifted = _shifted(logits, axis)
    return shifted - log(reduce_sum(exp(shifted), axis, keepdims=True))


SOFTMAX = Composite("Softmax", _expand_softmax)
LOG_SOFTMAX = Composite("LogSoftmax", _expand_log_softmax)


def _class_axis(axis: Any) -> int:
    return -1 if axis is None else int(required_value(axis, "The axis of a softmax"))


@public
def softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return exp(logits), scaled to sum to 1 along an axis, by default the last.

    >>> tf.nn.softmax([1.0, 1.0]).eval().tolist()
    [0.5, 0.5]
    """
    return SOFTMAX(as_tensor(logits), axis=_class_axis(axis), name=name)


@public
def log_softmax(logits: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return the logarithm of the softmax, without overflow.

    >>> tf.nn.log_softmax([1000.0, 0.0]).eval().tolist()
    [0.0, -1000.0]
    """
    return LOG_SOFTMAX(as_tensor(logits), axis=_class_axis(axis), name=name)


SOFTMAX_CROSS_ENTROPY = Composite(
    "SoftmaxCrossEntropyWithLogits",
    lambda logits, labels, *, axis: reduce_sum(labels * -LOG_SOFTMAX(logits, axis=axis), axis),
)


@public
def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: Any = None, name: str | None = None
) -> Tensor:
    """Return -sum(labels * log_softmax(logits)) along an axis. Both get a gradient.

    >>> print(tf.nn.softmax_cross_entropy_with_logits_v2([0.0, 1.0], [1000.0, 0.0]).eval())
    1000.0
    """
    logits = as_tensor(logits)
    labels = cast(
        labels if isinstance(labels, Tensor) else operands(logits, labels)[1], logits.dtype
    )
    return SOFTMAX_CROSS_ENTROPY(logits, labels, axis=_class_axis(axis), name=name)
