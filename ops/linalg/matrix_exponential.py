"""The exponential of a matrix."""

from __future__ import annotations

from typing import Any

from autodiff.base.specs import Array
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.linalg.matrices import infer_square, nan_unless_finite


def matrix_exponentials(x: Array) -> Any:
    from scipy import linalg

    return nan_unless_finite(linalg.expm, x) if x.size else x.copy()


MATRIX_EXPONENTIAL = Primitive(
    "MatrixExponential", infer_square, numpy=matrix_exponentials, fresh=True
)


@public
def expm(input: Any, name: str | None = None) -> Tensor:
    """Return the exponential of each matrix: the sum of its powers over their factorials.

    >>> tf.linalg.expm([[0.0, 3.0], [0.0, 0.0]]).eval().tolist()
    [[1.0, 3.0], [0.0, 1.0]]
    """
    return MATRIX_EXPONENTIAL(as_tensor(input), name=name)
