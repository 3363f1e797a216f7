"""Convolutions, as products of a matrix of patches with a matrix of filters.

The channels fall into groups, each with its own share of the filters, and each group is one matrix
product. An ordinary convolution has one group, and a depthwise one has a group for each channel.
All are differentiated through their expansions.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.specs import Sizes, Spec, describe_shape
from autodiff.graph.batches import on_rows
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.loops.sizing import larger
from autodiff.ops.arrays import windows
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.windows import Integers, sizes_of, spatial_part
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.conversion import as_indices, operands
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.shaping import expand_dims, reshape, squeeze, transpose
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.nn.patches import SUM_PATCHES, patches_of

__all__ = ["conv1d", "conv2d", "conv2d_transpose", "depthwise_conv2d"]

_TO_NHWC = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 2, 3, 1)}
_FROM_NHWC = {"NHWC": (0, 1, 2, 3), "NCHW": (0, 3, 1, 2)}
_ANY_IMAGE = (None,) * 4


def _sliding(attributes: dict[str, Any]) -> dict[str, Any]:
    """From the attributes of a convolution to those of its patches."""
    layout = attributes["data_format"]
    amounts = windows.padding_of(attributes["padding"], attributes["explicit_paddings"])
    steps = {key: spatial_part(attributes[key], layout) for key in ("strides", "dilations")}
    padding = amounts if isinstance(amounts, str) else spatial_part(amounts, layout)
    return steps | {"padding": padding}


def _reordered(sizes: Sizes, order: Integers) -> Sizes:
    return tuple(sizes[axis] for axis in order)


def _transposed(x: Tensor, order: Integers) -> Tensor:
    return with_shape(x, _ANY_IMAGE) if order == (0, 1, 2, 3) else transpose(x, order)


def _infer_conv(x: Spec, filters: Spec, **attributes: Any) -> Spec:
    dtype, layout = specs.same_dtype(x, filters, among=dtypes.NUMBERS), attributes["data_format"]
    image = _reordered(specs.with_rank(x, 4, "the input"), _TO_NHWC[layout])
    kernel = specs.with_rank(filters, 4, "the filter")
    channels, (depth, outputs) = image[3], kernel[2:]
    if channels is not None and depth is not None and channels != depth:
        if not channels or not depth or channels % depth:
            raise ValueError(
                f"the input has {channels} channels, which is no multiple of the filter's {depth}"
            )
        if outputs is not None and outputs % larger(channels // depth, 1):
            raise ValueError(f"{outputs} filters cannot be shared by {channels // depth} groups")
    counts = windows.window_counts(image[1:3], kernel[:2], **_sliding(attributes))
    return Spec(dtype, _reordered((image[0], *counts, outputs), _FROM_NHWC[layout]))


def _group_count(channels: Any, depth: Any) -> Any:
    most: Callable[..., Any] = max if type(channels) is type(depth) is int else maximum
    return most(channels, 1) // most(depth, 1)


def _by_group(x: Tensor, rows: Any, groups: Any, columns: Any) -> Tensor:
    """[groups, rows, columns], from elements that lie in the order [rows, groups, columns]."""
    return transpose(reshape(x, [rows, groups, columns]), [1, 0, 2])


def _expand_conv(x: Tensor, filters: Tensor, **attributes: Any) -> Tensor:
    layout = attributes["data_format"]
    height, width, depth, outputs = sizes_of(filters, 4)
    image = _transposed(x, _TO_NHWC[layout])
    patches = patches_of(image, [height, width], **_sliding(attributes))
    batch, down, across, _, _, channels = sizes_of(patches, 6)
    rows, taps, groups = batch * down * across, height * width, _group_count(channels, depth)
    grouped = transpose(reshape(patches, [rows, taps, groups, depth]), [2, 0, 1, 3])
    products = matmul(
        reshape(grouped, [groups, rows, taps * depth]),
        _by_group(filters, taps * depth, groups, outputs // groups),
    )
    result = reshape(transpose(products, [1, 0, 2]), [batch, down, across, outputs])
    return _transposed(result, _FROM_NHWC[layout])


CONV_2D = Composite("Conv2D", _expand_conv, infer=_infer_conv, batching=on_rows)


def _infer_depthwise(x: Spec, filters: Spec, **attributes: Any) -> Spec:
    height, width, depth, multiplier = specs.with_rank(filters, 4, "the filter")
    channels = specs.with_rank(x, 4, "the input")[attributes["data_format"].index("C")]
    if not specs.compatible((channels,), (depth,)):
        raise ValueError(f"the input has {channels} channels, and the filter {depth}")
    channels = depth if channels is None else channels
    outputs = None if channels is None or multiplier is None else channels * multiplier
    return _infer_conv(x, filters.like((height, width, None, outputs)), **attributes)


def _expand_depthwise(x: Tensor, filters: Tensor, **attributes: Any) -> Tensor:
    height, width, channels, multiplier = sizes_of(filters, 4)
    layout = attributes["data_format"]
    patches = patches_of(_transposed(x, _TO_NHWC[layout]), [height, width], **_sliding(attributes))
    sums = reduce_sum(expand_dims(patches, -1) * filters, [3, 4])
    result = reshape(sums, [*sizes_of(patches, 6)[:3], channels * multiplier])
    return _transposed(result, _FROM_NHWC[layout])


DEPTHWISE_CONV_2D = Composite(
    "DepthwiseConv2dNative", _expand_depthwise, infer=_infer_depthwise, batching=on_rows
)


def _infer_conv_transpose(sizes: Spec, filters: Spec, y: Spec, **attributes: Any) -> Spec:
    specs.same_dtype(filters, y)
    if not specs.compatible(sizes.shape, (4,)):
        raise ValueError(f"output_shape must have 4 elements, but is {sizes}")
    result = y.like(specs.sizes_from(sizes) or _ANY_IMAGE)
    wanted = _infer_conv(result, filters, **attributes).shape
    if not specs.compatible(wanted, y.shape):
        raise ValueError(
            f"a convolution of the output shape {describe_shape(result.shape)} gives "
            f"{describe_shape(wanted)}, but the input has shape {describe_shape(y.shape)}"
        )
    return result


def _expand_conv_transpose(sizes: Tensor, filters: Tensor, y: Tensor, **attributes: Any) -> Tensor:
    """The steps of a convolution, each transposed, from last to first."""
    layout = attributes["data_format"]
    image_shape = gather(cast(with_shape(sizes, (4,)), dtypes.int32), _TO_NHWC[layout])
    height, width, depth, outputs = sizes_of(filters, 4)
    y = _transposed(y, _TO_NHWC[layout])
    batch, down, across, _ = sizes_of(y, 4)
    rows, taps, groups = batch * down * across, height * width, _group_count(image_shape[3], depth)
    products = matmul(
        _by_group(y, rows, groups, outputs // groups),
        _by_group(filters, taps * depth, groups, outputs // groups),
        transpose_b=True,
    )
    grouped = transpose(reshape(products, [groups, rows, taps, depth]), [1, 2, 0, 3])
    patches = reshape(grouped, [batch, down, across, height, width, groups * depth])
    image = SUM_PATCHES(patches, image_shape, **_sliding(attributes))
    return _transposed(image, _FROM_NHWC[layout])


CONV_2D_TRANSPOSE = Composite(
    "Conv2DBackpropInput", _expand_conv_transpose, infer=_infer_conv_transpose
)


def _attributes(
    strides: Any, dilations: Any, padding: Any, layout: str, spatial: int = 2
) -> dict[str, Any]:
    attributes = windows.padding_attributes(padding, layout, spatial) | {"data_format": layout}
    for what, value in [("strides", strides), ("dilations", dilations)]:
        numbers = attributes[what] = windows.for_each_axis(value, what, layout, spatial)
        if numbers[0] != 1 or numbers[1 if layout == "NCHW" else -1] != 1:
            raise ValueError(
                f"{what} must be 1 for the batch and the channels of {layout}, not {list(numbers)}."
            )
    return attributes


def _image_and_filter(function: str, x: Any, filters: Any) -> list[Tensor]:
    if x is None or filters is None:
        raise ValueError(f"{function} needs both an input and a filter.")
    return operands(x, filters)


def _convolve(x: Tensor, filters: Tensor, name: str | None, attributes: dict[str, Any]) -> Tensor:
    """A convolution whose input may have several batch axes."""
    if x.spec.rank is None or x.spec.rank <= 4:
        return CONV_2D(x, filters, name=name, **attributes)
    *batches, first, second, third = sizes_of(x, x.spec.rank)
    images = reshape(x, [math.prod(batches), first, second, third])
    result = CONV_2D(images, filters, **attributes)
    return reshape(result, [*batches, *sizes_of(result, 4)[1:]], name)


@public
def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str | None = "NHWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """Return the correlation of images with a filter of shape [height, width, in, out].

    `padding` is "SAME", "VALID", or a pair of amounts for each axis. If the input has a multiple
    of the filter's `in` channels, each group of them gets its own share of the `out`.

    >>> x = tf.reshape(tf.range(9.0), [1, 3, 3, 1])
    >>> tf.nn.conv2d(x, tf.ones([2, 2, 1, 1]), 1, "VALID")[0, :, :, 0].eval().tolist()
    [[8.0, 12.0], [20.0, 24.0]]
    """
    attributes = _attributes(strides, dilations, padding, windows.image_format(data_format))
    x, filters = _image_and_filter("conv2d", input, filter)
    return _convolve(x, filters, name, attributes)


@public
def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    *,
    dilations: Any = None,
) -> Tensor:
    """Return the correlation of sequences with filters of shape [width, in, out].

    >>> x = tf.reshape([1.0, 2.0, 4.0], [1, 3, 1])
    >>> tf.nn.conv1d(x, [[[-1.0]], [[1.0]]], 1, "VALID")[0, :, 0].eval().tolist()
    [1.0, 2.0]
    """
    layout = windows.image_format(data_format, ("NWC", "NCW", "NHWC", "NCHW"))
    attributes = _attributes(stride, dilations, padding, layout, spatial=1)
    x, filters = _image_and_filter("conv1d", value, filters)
    if (x.spec.rank is not None and x.spec.rank < 3) or filters.spec.rank not in (None, 3):
        raise ValueError(
            f"conv1d takes a value and filters of rank 3, not {x.shape} and {filters.shape}."
        )
    # A sequence is an image of one row.
    row = layout.index("H")
    for key, neutral in [("strides", (1,)), ("dilations", (1,)), ("explicit_paddings", (0, 0))]:
        numbers, at = attributes[key], row * len(neutral)
        attributes[key] = numbers and numbers[:at] + neutral + numbers[at:]
    result = _convolve(expand_dims(x, row - 4), expand_dims(filters, 0), None, attributes)
    return squeeze(result, row - 4, name or "conv1d")


@public
def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str | None = "NHWC",
    name: str | None = None,
    *,
    dilations: Any = None,
) -> Tensor:
    """Return the transpose of `conv2d` applied to `value`: images of shape `output_shape`.

    The filter has the shape [height, width, channels of the result, channels of `value`].

    >>> x = tf.reshape([1.0, 2.0], [1, 1, 2, 1])
    >>> y = tf.nn.conv2d_transpose(x, tf.ones([1, 2, 1, 1]), [1, 1, 4, 1], [1, 2])
    >>> y[0, 0, :, 0].eval().tolist()
    [1.0, 1.0, 2.0, 2.0]
    """
    attributes = _attributes(strides, dilations, padding, windows.image_format(data_format))
    y, filters = _image_and_filter("conv2d_transpose", value, filter)
    if output_shape is None:
        raise ValueError("conv2d_transpose needs an output_shape.")
    sizes = as_indices(output_shape)
    return CONV_2D_TRANSPOSE(sizes, filters, y, name=name or "conv2d_transpose", **attributes)


@public
def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Return each channel correlated with filters of its own, of shape [height, width, in, m].

    Filter j of channel i gives channel i * m + j. `rate` is another name for `dilations`.

    >>> x = tf.ones([1, 1, 1, 2])
    >>> tf.nn.depthwise_conv2d(x, [[[[1.0, 2.0], [3.0, 4.0]]]], 1, "SAME").eval().tolist()
    [[[[1.0, 2.0, 3.0, 4.0]]]]
    """
    dilations = either("dilations", dilations, "rate", rate)
    attributes = _attributes(strides, dilations, padding, windows.image_format(data_format))
    inputs = _image_and_filter("depthwise_conv2d", input, filter)
    return DEPTHWISE_CONV_2D(*inputs, name=name or "depthwise", **attributes)
