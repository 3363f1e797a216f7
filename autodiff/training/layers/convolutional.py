"""Layers that slide a window along one or two axes: convolutions and poolings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from autodiff.base.shapes import TensorShape
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.padding import pad
from autodiff.ops.arrays.windows import sizes_of, spatial_part
from autodiff.ops.base.shaping import expand_dims, squeeze
from autodiff.ops.nn import convolution, pooling
from autodiff.training.layers.arguments import as_choice, as_count, as_counts, as_data_format
from autodiff.training.layers.base import OneInput
from autodiff.training.layers.core import Affine
from autodiff.training.signatures import as_function, passing_on_to

__all__ = [
    "AveragePooling1D",
    "AveragePooling2D",
    "Conv1D",
    "Conv2D",
    "Conv2DTranspose",
    "MaxPooling1D",
    "MaxPooling2D",
    "average_pooling1d",
    "average_pooling2d",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "max_pooling1d",
    "max_pooling2d",
]


class _Sliding(OneInput):
    _rank: ClassVar[int] = 2
    _paddings: ClassVar[tuple[str, ...]] = ("valid", "same")

    def _slide(self, strides: Any, padding: str, data_format: str | None) -> None:
        self.strides = as_counts(strides, self._rank, "strides")
        self.padding = as_choice(padding, "padding", *self._paddings)
        self.data_format = as_data_format(data_format)
        self._layout = "NHWC" if self.data_format == "channels_last" else "NCHW"
        self._channel_axis = -1 if self._layout == "NHWC" else 1

    def _as_inputs(self, inputs: Any) -> Tensor:
        x = super()._as_inputs(inputs)
        if x.shape.rank not in (None, self._rank + 2):
            raise ValueError(f"The layer '{self.name}' takes {self._rank + 2} axes, not {x!r}.")
        return x


class _Convolution(_Sliding, Affine):
    _input_axis = -2
    """The kernel's axis for the channels of the input."""

    @passing_on_to(Affine)
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self._slide(strides, padding, data_format)
        self.filters = as_count(filters, "filters")
        self.kernel_size = as_counts(kernel_size, self._rank, "kernel_size")
        self.dilation_rate = as_counts(dilation_rate, self._rank, "dilation_rate")

    def build(self, input_shape: Any) -> None:
        shape = [*self.kernel_size, self.filters, self.filters]
        shape[self._input_axis] = self._known_size(TensorShape(input_shape), self._channel_axis)
        self._add_weights(shape, self.filters)

    def _as_inputs(self, inputs: Any) -> Tensor:
        x = super()._as_inputs(inputs)
        # The op would take a multiple of the channels as groups.
        if self.kernel is not None and x.shape.rank is not None:
            depth = int(self.kernel.shape[self._input_axis])
            x.shape[self._channel_axis].assert_is_compatible_with(depth)
        return x


class Conv1D(_Convolution):
    """Convolves sequences. With the padding "causal", an output sees no later input."""

    _rank = 1
    _paddings = ("valid", "same", "causal")

    def call(self, inputs: Tensor) -> Tensor:
        layout = self._layout.replace("H", "")
        if self.padding == "causal":
            reach = (self.kernel_size[0] - 1) * self.dilation_rate[0]
            inputs = pad(inputs, [[reach if axis == "W" else 0, 0] for axis in layout])
        padding = "SAME" if self.padding == "same" else "VALID"
        outputs = convolution.conv1d(
            inputs, self.kernel, self.strides, padding, None, layout, dilations=self.dilation_rate
        )
        return self._finished(outputs, self._layout)


class Conv2D(_Convolution):
    """Convolves images with a kernel of shape [height, width, channels, filters]."""

    def call(self, inputs: Tensor) -> Tensor:
        outputs = convolution.conv2d(
            inputs,
            self.kernel,
            self.strides,
            self.padding.upper(),
            data_format=self._layout,
            dilations=self.dilation_rate,
        )
        return self._finished(outputs, self._layout)


class Conv2DTranspose(_Convolution):
    """Enlarges images by `strides`, with a kernel of shape [height, width, filters, channels]."""

    _input_axis = -1

    @passing_on_to(Affine)
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(filters, kernel_size, strides, padding, data_format, 1, *args, **kwargs)

    def call(self, inputs: Tensor) -> Tensor:
        sizes = sizes_of(inputs, 4)
        axes = zip(spatial_part(sizes, self._layout), self.strides, self.kernel_size, strict=True)
        height, width = (
            size * stride + (max(window - stride, 0) if self.padding == "valid" else 0)
            for size, stride, window in axes
        )
        named = {"N": sizes[0], "H": height, "W": width, "C": self.filters}
        shape = [named[axis] for axis in self._layout]
        outputs = convolution.conv2d_transpose(
            inputs, self.kernel, shape, self.strides, self.padding.upper(), self._layout
        )
        return self._finished(outputs, self._layout)


class _Pooling(_Sliding):
    _pool: Callable[..., Tensor]

    def __init__(
        self,
        pool_size: Any,
        strides: Any,
        padding: str = "valid",
        data_format: str = "channels_last",
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.pool_size = as_counts(pool_size, self._rank, "pool_size")
        self._slide(strides, padding, data_format)

    def call(self, inputs: Tensor) -> Tensor:
        pool, how = self._pool, (self.padding.upper(), self._layout)
        if self._rank == 2:
            return pool(inputs, self.pool_size, self.strides, *how)
        height = self._layout.index("H")
        images = expand_dims(inputs, height)
        return squeeze(pool(images, (1, *self.pool_size), (1, *self.strides), *how), [height])


class MaxPooling1D(_Pooling):
    """Gives the largest element of each window along a sequence."""

    _rank, _pool = 1, staticmethod(pooling.max_pool)


class MaxPooling2D(_Pooling):
    """Gives the largest element of each window of an image."""

    _pool = staticmethod(pooling.max_pool)


class AveragePooling1D(_Pooling):
    """Gives the mean of each window along a sequence. Padding is not counted."""

    _rank, _pool = 1, staticmethod(pooling.avg_pool)


class AveragePooling2D(_Pooling):
    """Gives the mean of each window of an image. Padding is not counted."""

    _pool = staticmethod(pooling.avg_pool)


def _function(layer: type[_Sliding], name: str, sizes: str, result: str) -> Callable[..., Tensor]:
    shape = [1, *[6] * layer._rank, 3]  # noqa: SLF001
    example = f">>> print(tf.layers.{name}(tf.ones({shape}), {sizes}).shape)\n{result}\n"
    doc = f"Return what a new `{layer.__name__}` gives for the inputs.\n\n{example}"
    return as_function(layer, name, doc)


conv1d = _function(Conv1D, "conv1d", "8, 3", "(1, 4, 8)")
conv2d = _function(Conv2D, "conv2d", "8, 3", "(1, 4, 4, 8)")
conv2d_transpose = _function(Conv2DTranspose, "conv2d_transpose", "8, 3", "(1, 8, 8, 8)")
max_pooling1d = _function(MaxPooling1D, "max_pooling1d", "2, 2", "(1, 3, 3)")
max_pooling2d = _function(MaxPooling2D, "max_pooling2d", "2, 2", "(1, 3, 3, 3)")
average_pooling1d = _function(AveragePooling1D, "average_pooling1d", "2, 2", "(1, 3, 3)")
average_pooling2d = _function(AveragePooling2D, "average_pooling2d", "2, 2", "(1, 3, 3, 3)")
