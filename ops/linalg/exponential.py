"""The matrix exponential and its derivative."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.specs import Array
from autodiff.graph.batches import on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels import solving as native_solving
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.linalg.matrices import infer_alike, infer_square, nan_unless_finite


def matrix_exponentials(x: Array) -> Any:
    from scipy import linalg

    return nan_unless_finite(linalg.expm, x) if x.size else x.copy()


MATRIX_EXPONENTIAL = Primitive(
    "MatrixExponential",
    infer_square,
    numpy=matrix_exponentials,
    native=native_solving.exponential,
    any_size=True,
    calls=30,
    fresh=True,
    batching=on_last_axes,
)


def exponential_slopes(x: Array, direction: Array) -> Any:
    """The exponential of [[x, e], [0, x]] holds, at top right, the derivative at x along e."""
    # The result is linear in e, but a large e would have x scaled down until it lost its digits.
    wide = direction.astype(np.result_type(x, np.float64))
    largest = np.abs(wide).max((-2, -1), keepdims=True, initial=np.finfo(np.float64).tiny)
    blocks, size = np.block([[x, wide / largest], [np.zeros_like(x), x]]), x.shape[-1]
    return (matrix_exponentials(blocks)[..., :size, size:] * largest).astype(x.dtype)


EXPONENTIAL_SLOPE = Primitive(
    "MatrixExponentialSlope",
    infer_alike,
    numpy=exponential_slopes,
    native=native_solving.exponential_slope,
    any_size=True,
    calls=50,
    fresh=True,
    batching=on_last_axes,
)
"""The Fréchet derivative of the exponential at the first input, along the second."""


@public
def expm(input: Any, name: str | None = None) -> Tensor:
    """Return the exponential of each matrix: the sum of its powers over their factorials.

    >>> tf.linalg.expm([[0.0, 3.0], [0.0, 0.0]]).eval().tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    return MATRIX_EXPONENTIAL(as_tensor(input), name=name)
