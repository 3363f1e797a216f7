"""Biases, and the affine layer that is made with them."""

from __future__ import annotations

import re
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.specs import Spec
from autodiff.graph.batches import by_expansion
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import broadcasting
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.linalg.products import matmul

__all__ = ["bias_add", "bias_add_v1", "xw_plus_b"]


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
    return x + (broadcasting.align_leading(bias[None], x) if data_format == "NCHW" else bias)


BIAS_ADD = Composite("BiasAdd", _expand_bias_add, infer=_infer_bias_add, batching=by_expansion)
BIAS_ADD_V1 = Composite(
    "BiasAddV1",
    lambda x, bias: x + bias,
    infer=lambda x, bias: _infer_bias_add(x, bias, data_format="NHWC"),
    batching=by_expansion,
)


@public
def bias_add(
    value: Any, bias: Any, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """Return `value` plus a vector along its channels: the last axis, or axis 1 for "NCHW".

    >>> tf.nn.bias_add([[1, 2], [3, 4]], [10, 20]).eval().tolist()
    [[11, 22], [13, 24]]
    """
    layout = data_format.decode() if isinstance(data_format, bytes) else data_format or "NHWC"
    if not (isinstance(layout, str) and re.fullmatch("NC.*|N.*C", layout)):
        raise ValueError(f"data_format must be like 'NHWC' or 'NCHW', not {data_format!r}.")
    channels_first = layout.startswith("NC")
    return BIAS_ADD(
        *operands(value, bias), data_format="NCHW" if channels_first else "NHWC", name=name
    )


@public
def bias_add_v1(value: Any, bias: Any, name: str | None = None) -> Tensor:
    """Return `value` plus a vector along its last axis.

    >>> tf.nn.bias_add_v1([[1, 2]], [10, 20]).eval().tolist()
    [[11, 22]]
    """
    return BIAS_ADD_V1(*operands(value, bias), name=name)


@public
def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """Return matmul(x, weights) + biases.

    >>> tf.nn.xw_plus_b([[1, 2]], [[3], [4]], [100]).eval().tolist()
    [[111]]
    """
    x, weights, biases = operands(x, weights, biases)
    return bias_add(matmul(x, weights), biases, name=name or "xw_plus_b")
