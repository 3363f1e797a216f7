"""TensorFlow's checker: the whole Jacobian twice, with one fixed step, in the graph's own dtype."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base.dtypes import DType, is_differentiable
from autodiff.base.real_views import count_of_reals, flat_reals
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Array, least_shape
from autodiff.gradients.builder import gradients
from autodiff.graph.scratch import without_trace
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.arrays import DROPS_A_PART, refuse_masked
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.sources import placeholder

__all__ = ["compute_gradient", "compute_gradient_error"]


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """Return the Jacobian by the rules and that by central differences, in the default session.

    Each has a row for each element of `x` and a column for each of `y`. For a list of xs the result
    is a list of such pairs. `x` is fed `x_init_value`, or else numbers drawn from [0, 1). A complex
    element has two rows or columns, for its real part and then its imaginary part.

    >>> x = tf.constant([1.0, 2.0], tf.float64)
    >>> symbolic, numeric = tf.test.compute_gradient(x, [2], x * x, [2], np.array([1.0, 2.0]))
    >>> symbolic.tolist(), np.allclose(symbolic, numeric)
    ([[2.0, 0.0], [0.0, 4.0]], True)
    """
    if not delta:
        raise ValueError("delta must not be 0.")
    for target in init_targets or ():
        target.run()
    feeds = dict(extra_feed_dict or {})
    jacobians = functools.partial(_jacobians, y, y_shape, delta, feeds)
    if not isinstance(x, list):
        return jacobians(x, x_shape, x_init_value)
    values = [None] * len(x) if x_init_value is None else x_init_value
    if not len(x) == len(x_shape) == len(values):
        raise ValueError(f"For {len(x)} xs, x_shape and x_init_value must be lists of as many.")
    return list(map(jacobians, x, x_shape, values))


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """Return the largest difference between the Jacobians of `compute_gradient`.

    It includes the error of the differences. `check_gradients` tells that from a wrong rule.

    >>> x = tf.constant([1.0, 2.0], tf.float64)
    >>> print(tf.test.compute_gradient_error(x, [2], tf.sin(x), [2]) < 1e-6)
    True
    """
    found = compute_gradient(
        x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict
    )
    pairs = found if isinstance(found, list) else [found]
    errors = [np.abs(symbolic - numeric).max() for symbolic, numeric in pairs if symbolic.size]
    return np.max(errors) if errors else 0


def _sizes(shape: Any) -> tuple[int, ...]:
    sizes = TensorShape(shape)
    if not sizes.is_fully_defined():
        raise ValueError(f"x_shape and y_shape must be known in full, not {sizes}.")
    return least_shape(tuple(sizes.as_list()))


def _jacobians(
    y: Any, y_shape: Any, delta: float, feeds: dict[Any, Any], x: Any, x_shape: Any, value: Any
) -> tuple[Array, Array]:
    x_shape, y_shape = _sizes(x_shape), _sizes(y_shape)
    for what, tensor in (("x", x), ("y", y)):
        if not is_differentiable(tensor.dtype):
            raise AssertionError(f"{what} must be a float tensor, not {tensor!r}.")
    refuse_masked(value)
    point = _drawn(x.dtype, x_shape) if value is None else _given(x.dtype, value)
    if point.shape != x_shape:
        raise AssertionError(f"x_shape is {x_shape}, but x_init_value has the shape {point.shape}.")
    with without_trace(y.graph):
        y = as_tensor(y)
        seed = placeholder(y.dtype, _shape_of(y, y_shape, feeds | {x: point}))
        (gradient,) = gradients(y, [x], [seed])
        if gradient is None:
            raise ValueError(f"There is no gradient of {y!r} for {x!r}: they are not connected.")
        symbolic = _by_rules(as_tensor(gradient), seed, point, feeds | {x: point})
        numeric = _by_differences(lambda at: y.eval(feeds | {x: at}), point, symbolic, delta)
    return symbolic, numeric


def _drawn(dtype: DType, shape: tuple[int, ...]) -> Array:
    point = np.array(np.random.random_sample(shape), dtype.numpy)
    if dtype.is_complex:
        point.imag[...] = np.random.random_sample(shape)
    return point


def _given(dtype: DType, value: Any) -> Array:
    if np.iscomplexobj(value) and not dtype.is_complex:
        raise TypeError(f"x is {dtype.name}, but x_init_value is complex. {DROPS_A_PART}.")
    return np.array(value, dtype.numpy, order="C")


def _shape_of(y: Tensor, y_shape: tuple[int, ...], feeds: dict[Any, Any]) -> tuple[int, ...]:
    """The real shape of `y`. A Jacobian shows only its size, so that is all `y_shape` must fit."""
    shape = y.spec.static_shape if y.spec.is_static else np.shape(y.eval(feeds))
    if math.prod(shape) != math.prod(y_shape):
        raise ValueError(f"y_shape is {y_shape}, but y has the shape {shape}, of another size.")
    return shape


def _by_rules(gradient: Tensor, seed: Tensor, point: Array, feeds: dict[Any, Any]) -> Array:
    shape = seed.spec.static_shape
    columns = count_of_reals(np.empty(shape, seed.dtype.numpy))
    jacobian = np.zeros((count_of_reals(point), columns), point.real.dtype)
    for column in range(jacobian.shape[1]):
        unit = np.zeros(shape, seed.dtype.numpy)
        flat_reals(unit)[column] = 1
        jacobian[:, column] = flat_reals(gradient.eval(feeds | {seed: unit}))
    if not jacobian.shape[1]:
        empty = gradient.eval(feeds | {seed: np.zeros(shape)})
        if np.shape(empty) != point.shape or np.any(empty):
            raise ValueError("The gradient of an empty y must be zeros in the shape of x.")
    return jacobian


def _by_differences(
    function: Callable[[Array], Any], point: Array, like: Array, delta: float
) -> Array:
    jacobian = np.zeros_like(like)
    for row in range(len(jacobian)):
        ahead, behind = point.copy(), point.copy()
        flat_reals(ahead)[row] += delta
        flat_reals(behind)[row] -= delta
        with np.errstate(all="ignore"):
            jacobian[row] = flat_reals(function(ahead) - function(behind)) / (2 * delta)
    return jacobian
