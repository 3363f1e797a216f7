"""`sparse_jacobian` and `sparse_hessian`: find the pattern, colour it, and sweep once a colour."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.origins import user_line
from autodiff.gradients.builder import UnconnectedGradients, gradients
from autodiff.gradients.sweep import Paths
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape
from autodiff.ops.base.sources import zeros
from autodiff.ops.sparse.sparse_tensor import SparseTensor
from autodiff.transforms.arguments import float_result, float_sources, refuse_offshoots
from autodiff.transforms.colouring import Colouring, colour
from autodiff.transforms.dependence import find_pattern
from autodiff.transforms.jacobians import check_mode
from autodiff.transforms.sparsity import Sparsity
from autodiff.transforms.sweeps import forward_sweeps, may_go_forward, reverse_sweeps

__all__ = ["sparse_hessian", "sparse_jacobian"]


class SparseDerivative(SparseTensor):
    """A `SparseTensor` whose indices are constants, and which knows how it is computed."""

    def __init__(self, sparsity: Sparsity, values: Tensor) -> None:
        super().__init__(sparsity.indices, values, sparsity.shape)
        self.sparsity = sparsity


@public
def sparse_jacobian(
    y: Any,
    x: Any,
    mode: str = "auto",
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> SparseDerivative:
    """Return the Jacobian as a `SparseTensor` of shape [size(y), size(x)], in row-major order.

    Its `sparsity` holds the pattern, which is found from the graph, and the sweeps that it takes.

    >>> x = tf.constant([1.0, 2.0, 3.0])
    >>> value = tf.sparse_jacobian(x[1:] * x[:-1], x).eval()
    >>> value.indices.tolist(), value.values.tolist()
    ([[0, 0], [0, 1], [1, 1], [1, 2]], [2.0, 1.0, 3.0, 2.0])
    """
    check_mode(mode)
    with name_scope(name, "sparse_jacobian"):
        result, source = _static(float_result(y), "y"), _only_source(x)
        refuse_offshoots([result], [source], unconnected_gradients)
        return _sparse(result, source, mode, f"Jacobian of {result.name} by {source.name}")


@public
def sparse_hessian(
    y: Any,
    x: Any,
    mode: str = "auto",
    name: str | None = None,
    unconnected_gradients: Any = UnconnectedGradients.NONE,
) -> SparseDerivative:
    """Return the Hessian of the sum of `y`, as a `SparseTensor` of shape [size(x), size(x)].

    It is the `sparse_jacobian` of the gradient, and holds both triangles.

    >>> x = tf.constant([1.0, 2.0, 3.0])
    >>> tf.sparse_hessian(x**3, x).values.eval().tolist()
    [6.0, 12.0, 18.0]
    """
    check_mode(mode)
    with name_scope(name, "sparse_hessian"):
        result, source = float_result(y), _only_source(x)
        refuse_offshoots([result], [source], unconnected_gradients)
        (slope,) = gradients(result, [source], unconnected_gradients="zero")
        slope = with_shape(as_tensor(slope), source.spec.shape)
        return _sparse(slope, source, mode, f"Hessian of {result.name} by {source.name}")


def _only_source(x: Any) -> Tensor:
    if isinstance(x, list | tuple):
        raise TypeError(f"x must be one tensor or variable, not {x!r}.\n  at {user_line()}")
    return _static(float_sources(x)[0], "x")


def _static(tensor: Tensor, what: str) -> Tensor:
    if not tensor.spec.is_static:
        raise ValueError(
            f"A sparsity pattern needs known shapes, but that of {what}, {tensor!r}, is unknown. "
            f"Give it in full, with set_shape if need be, or use tf.jacobian.\n  at {user_line()}"
        )
    return tensor


def _sparse(y: Tensor, x: Tensor, mode: str, title: str) -> SparseDerivative:
    if mode == "auto" and not may_go_forward(Paths([x], [y], ())):
        mode = "reverse"
    pattern = find_pattern(y, x)
    colouring = colour(pattern, mode)
    sparsity = Sparsity(title, pattern, colouring)
    return SparseDerivative(sparsity, _values(y, x, sparsity, colouring))


def _values(y: Tensor, x: Tensor, sparsity: Sparsity, colouring: Colouring) -> Tensor:
    """Each entry, picked from the result of its sweep."""
    results = []
    if count := colouring.reverse_sweeps:
        results += reverse_sweeps(y, [x], as_tensor(colouring.rows), as_tensor(count))
    if count := colouring.forward_sweeps:
        results.append(forward_sweeps(y, x, as_tensor(colouring.columns), as_tensor(count)))
    if not results:
        return zeros([0], x.dtype)
    (height, width), (rows, columns) = sparsity.shape, sparsity.indices.T
    sweep, reverse = sparsity.colours.astype(np.int64), colouring.reverse_sweeps
    forward_places = reverse * width + (sweep - reverse) * height + rows
    places = np.where(sweep < reverse, sweep * width + columns, forward_places)
    return gather(concat([reshape(cast(result, x.dtype), [-1]) for result in results], 0), places)
