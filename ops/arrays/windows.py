"""Where the windows of a convolution or a pooling lie, and TensorFlow's ways of saying so."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base.specs import Sizes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import required_value
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.shaping import shape

Integers = tuple[int, ...]
Padding = str | tuple[tuple[int, int], ...]
"""'SAME', 'VALID', or the amounts before and after each axis that windows slide along."""


def window_count(size: Any, length: Any, stride: int, dilation: int, amounts: Any) -> Any:
    """The number of windows along one axis."""
    if length < 1:
        raise ValueError(f"a window needs at least 1 element on each axis, not {length}")
    if amounts == "SAME":
        return (size + stride - 1) // stride
    span, padded = (length - 1) * dilation + 1, size + (0 if amounts == "VALID" else sum(amounts))
    if span > 1 and span > padded:  # Windows of one element fit an empty axis too.
        raise ValueError(f"a window that spans {span} does not fit in a size of {padded}")
    return (padded - span + stride) // stride


def margins(size: Any, reach: Any, amounts: Any, larger: Any = max) -> Any:
    """The padding before and after an axis, along which the windows cover `reach` elements."""
    if amounts != "SAME":
        return (0, 0) if amounts == "VALID" else amounts
    extra = larger(reach - size, 0)
    return extra // 2, extra - extra // 2


def each_axis(sizes: Any, window: Any, strides: Any, dilations: Any, padding: Any) -> Any:
    amounts = [padding] * len(sizes) if isinstance(padding, str) else padding
    return zip(sizes, window, strides, dilations, amounts, strict=True)


def placement(*sliding: Any) -> Any:
    """For `each_axis`: the padding before it, the padding after it, and the number of windows."""
    axes = []
    for size, length, stride, dilation, amounts in each_axis(*sliding):
        count = window_count(size, length, stride, dilation, amounts)
        reach = (count - 1) * stride + (length - 1) * dilation + 1
        axes.append((*margins(size, reach, amounts), count))
    return axes


def window_counts(
    sizes: Sizes, window: Sizes, strides: Integers, dilations: Integers, padding: Padding
) -> Sizes:
    """The number of windows along each axis, as far as it is known."""
    return tuple(
        None
        if size is None or (length is None and padding != "SAME")
        else window_count(size, 1 if length is None else length, *how)
        for size, length, *how in each_axis(sizes, window, strides, dilations, padding)
    )


def sizes_of(x: Tensor, rank: int) -> list[Any]:
    """The size of each axis: an integer where it is known, and else a tensor."""
    x = with_shape(x, (None,) * rank)
    found = shape(x)
    return [found[axis] if size is None else size for axis, size in enumerate(x.spec.shape or ())]


def _text(value: Any) -> Any:
    return value.decode() if isinstance(value, bytes) else value


def image_format(data_format: Any, allowed: Sequence[str] = ("NHWC", "NCHW")) -> str:
    """'NHWC' or 'NCHW', as the channels are last or first."""
    given = _text(data_format) or allowed[0]
    if given not in allowed:
        raise ValueError(f"data_format must be one of {list(allowed)}, not {data_format!r}.")
    return "NHWC" if given.endswith("C") else "NCHW"


def _integers(value: Any, what: str) -> Integers:
    items = np.asarray(required_value(value, what), object).ravel()
    try:
        return tuple(operator.index(required_value(item, what)) for item in items)
    except TypeError:
        raise TypeError(f"{what} must hold integers, not {value!r}.") from None


def for_each_axis(value: Any, what: str, data_format: str, spatial: int = 2) -> Integers:
    """One number for each axis of the input, from one for all spatial axes or one for each."""
    numbers = _integers(1 if value is None else value, what)
    if len(numbers) not in (1, spatial, spatial + 2):
        lengths = " or ".join(map(str, sorted({1, spatial, spatial + 2})))
        raise ValueError(f"{what} must have {lengths} elements, not {len(numbers)}.")
    if min(numbers) < 1:
        raise ValueError(f"{what} must be positive, not {list(numbers)}.")
    if len(numbers) == spatial + 2:
        return numbers
    numbers *= spatial // len(numbers)
    return (1, *numbers, 1) if data_format == "NHWC" else (1, 1, *numbers)


def spatial_part(values: Sequence[Any], data_format: str) -> tuple[Any, ...]:
    """Of one value for each axis, those that belong neither to the batch nor to the channels."""
    return tuple(values[1:-1] if data_format == "NHWC" else values[2:])


def padding_attributes(padding: Any, data_format: str, spatial: int = 2) -> dict[str, Any]:
    """An op's `padding` and `explicit_paddings`, from a word or from a pair for each axis."""
    padding = _text(padding)
    if padding is None or isinstance(padding, str):
        if padding not in ("SAME", "VALID"):
            raise ValueError(
                f"padding must be 'SAME', 'VALID' or a pair for each axis, not {padding!r}."
            )
        return {"padding": padding, "explicit_paddings": ()}
    if np.asarray(required_value(padding, "padding"), object).shape != (spatial + 2, 2):
        raise ValueError(f"padding must have a pair for each of {spatial + 2} axes: {padding!r}.")
    amounts = _integers(padding, "padding")
    inner = spatial_part(padding_of("EXPLICIT", amounts), data_format)
    if min(amounts) < 0 or sum(amounts) != sum(map(sum, inner)):
        raise ValueError(
            f"padding must not be negative, and must be 0 for the batch and channels: {padding!r}."
        )
    return {"padding": "EXPLICIT", "explicit_paddings": amounts}


def padding_of(padding: str, explicit_paddings: Integers) -> Padding:
    """The word, or else the pair for each axis, that an op's two attributes stand for."""
    if padding != "EXPLICIT":
        return padding
    return tuple(zip(explicit_paddings[::2], explicit_paddings[1::2], strict=True))
