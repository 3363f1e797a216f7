"""Convolution and pooling of NHWC arrays straight from their definitions, to check ours against."""

import itertools
import math

import numpy as np


def taps(size, length, stride, dilation, padding):
    """For each window on one axis, the pairs (place in the window, place in the input)."""
    span = (length - 1) * dilation + 1
    if padding == "SAME":
        count = math.ceil(size / stride)
        before = max((count - 1) * stride + span - size, 0) // 2
    else:
        before, after = (0, 0) if padding == "VALID" else padding
        count = len(range(0, before + size + after - span + 1, stride))
    places = [[w * stride + k * dilation - before for k in range(length)] for w in range(count)]
    return [[(k, i) for k, i in enumerate(window) if 0 <= i < size] for window in places]


def _per_axis(padding, count):
    return [padding] * count if isinstance(padding, str) else padding


def _products(image_shape, filters, strides, padding, dilations):
    """The result's height and width, and each (place in it, in the filter, in the image)."""
    geometry = image_shape[1:3], filters.shape[:2], strides, dilations, _per_axis(padding, 2)
    down, across = map(taps, *geometry)
    return (len(down), len(across)), [
        ((p, q), (a, b), (i, j))
        for (p, rows), (q, columns) in itertools.product(enumerate(down), enumerate(across))
        for (a, i), (b, j) in itertools.product(rows, columns)
    ]


def _ungrouped(filters, channels):
    """The filter with zeros between the channels of one group and the outputs of another."""
    groups = channels // filters.shape[2]
    shares = filters.reshape(*filters.shape[:3], groups, -1)
    full = np.einsum("abigo,gh->abgiho", shares, np.eye(groups, dtype=filters.dtype))
    return full.reshape(*filters.shape[:2], channels, filters.shape[3])


def convolve(x, filters, strides=(1, 1), padding="VALID", dilations=(1, 1)):
    sizes, products = _products(x.shape, filters, strides, padding, dilations)
    full = _ungrouped(filters, x.shape[3])
    result = np.zeros((len(x), *sizes, filters.shape[3]), x.dtype)
    for output, tap, source in products:
        result[:, *output] += x[:, *source] @ full[tap]
    return result


def convolve_transposed(y, filters, shape, strides=(1, 1), padding="SAME", dilations=(1, 1)):
    full, result = _ungrouped(filters, shape[3]), np.zeros(shape, y.dtype)
    for output, tap, source in _products(shape, filters, strides, padding, dilations)[1]:
        result[:, *source] += y[:, *output] @ full[tap].T
    return result


def pool(reduction, x, ksize, strides, padding):
    """Both reductions can be taken one axis at a time, since a window is a box."""
    for axis, amounts in enumerate(_per_axis(padding, 4)):
        windows = taps(x.shape[axis], ksize[axis], strides[axis], 1, amounts)
        parts = [reduction(x.take([i for _, i in window], axis), axis) for window in windows]
        x = np.stack(parts, axis) if parts else x
    return x
