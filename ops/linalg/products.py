"""Matrix products, and the other products of vectors and tensors."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import blas, dtypes, specs
from autodiff.base.specs import Sizes, Spec
from autodiff.graph.batches import Batch, Blocks, on_broadcast_axes, on_last_axes
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops.kernels.products import multiply
from autodiff.ops.base import formulas, sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import as_indices, as_tensor, operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import expand_dims, rank, reshape, shape, size, squeeze, transpose
from autodiff.ops.linalg.matrices import element_count
from autodiff.ops.math.reductions import KEPT_AXES

__all__ = ["cross", "matmul", "tensordot"]


def _matrix_sizes(x: Spec, transposed: bool) -> Sizes:
    if x.shape is not None and len(x.shape) < 2:
        raise ValueError(f"each operand must have rank 2 or more, not {x}")
    sizes = (None, None) if x.shape is None else x.shape[-2:]
    return sizes[::-1] if transposed else sizes


def _infer(a: Spec, b: Spec, *, transpose_a: bool, transpose_b: bool) -> Spec:
    dtype = specs.same_dtype(a, b, among=dtypes.NUMBERS)
    (rows, left), (right, columns) = _matrix_sizes(a, transpose_a), _matrix_sizes(b, transpose_b)
    if not specs.compatible((left,), (right,)):
        raise ValueError(f"the inner sizes, {left} and {right}, must be equal")
    if a.shape is None or b.shape is None:
        return Spec(dtype, None)
    return Spec(dtype, (*(specs.broadcast_shapes(a.shape[:-2], b.shape[:-2]) or ()), rows, columns))


def spell_product(a: Spec, b: Spec, *, transpose_a: bool, transpose_b: bool) -> str:
    sides = (a, transpose_a), (b, transpose_b)
    left, right = "{0}.mT" if transpose_a else "{0}", "{1}.mT" if transpose_b else "{1}"
    is_large = blas.may_be_tiled(*(_flipped(x) if is_flipped else x for x, is_flipped in sides))
    return f"matmul({left}, {right})" if is_large else f"{left} @ {right}"


def _flipped(x: Spec) -> Spec:
    return x.like(x.shape and (*x.shape[:-2], *_matrix_sizes(x, True)))


def _batched_product(
    batch: Batch, a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool
) -> Blocks:
    """Where the block's rows, or its single columns, can be stacked, one product takes them all."""
    (result,), count = batch.results, batch.count
    if result.rank != 2 or batch.varies(a) == batch.varies(b):
        return on_broadcast_axes(batch, a, b)
    own, flip_a, flip_b = batch.block(a if batch.varies(a) else b), transpose_a, transpose_b
    if batch.varies(a) and (result.shape[0] == 1 or not flip_a):  # type: ignore[index]
        height, inner = (shape(own)[k] for k in ((2, 1) if flip_a else (1, 2)))
        rows = matmul(reshape(own, [count * height, inner]), batch.shared(b), False, flip_b)
        return reshape(rows, [count, height, shape(rows)[1]])
    if batch.varies(b) and result.shape[1] == 1:  # type: ignore[index]
        columns = reshape(own, [count, shape(own)[2 if flip_b else 1]])
        return matmul(columns, batch.shared(a), False, not flip_a)[..., None]
    return on_broadcast_axes(batch, a, b)


MATMUL = Primitive(
    "MatMul",
    _infer,
    numpy="",
    spell=spell_product,
    native=multiply,
    batching=_batched_product,
    fresh=True,
    sympy=formulas.product,
    symbolic_inputs=(0, 1),
    any_size=True,
)


def _widened_to(operand: Any, dtype: dtypes.DType) -> Tensor:
    x = as_tensor(operand)
    if not np.can_cast(x.dtype.numpy, dtype.numpy):
        raise TypeError(f"matmul's output_type, {dtype.name}, cannot hold the elements of {x!r}.")
    return cast(x, dtype)


@public
def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    output_type: Any = None,
    grad_a: bool = False,
    grad_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return the matrix product over the last two axes. The axes before them broadcast.

    With `output_type`, the operands are first widened to that dtype.

    >>> tf.matmul([[1, 2]], [[3], [4]]).eval().tolist()
    [[11]]
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul takes transpose or adjoint for an operand, not both.")
    if output_type is not None:
        a, b = (_widened_to(x, dtypes.as_dtype(output_type)) for x in (a, b))
    return MATMUL(
        *map(conj_if, (adjoint_a, adjoint_b), operands(a, b)),
        transpose_a=bool(transpose_a or adjoint_a),
        transpose_b=bool(transpose_b or adjoint_b),
        name=name,
    )


@public
def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Return each matrix of `a` times its vector of `b`. The axes before them broadcast.

    >>> tf.linalg.matvec([[1, 2], [3, 4]], [1, 1]).eval().tolist()
    [3, 7]
    """
    with name_scope(name, "MatVec") as scope:
        a, b = operands(a, b)
        if b.spec.rank == 0:
            raise ValueError(f"matvec takes a vector, or a batch of them, not {b!r}.")
        return squeeze(matmul(a, expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a), -1, scope)


def _summed_axes(axes: Any) -> list[Tensor]:
    """The axes of each operand, from a count or from a pair."""
    if not isinstance(axes, list | tuple):
        axes = as_indices(axes)
        if axes.spec.rank == 0:
            if axes.spec.integers and axes.spec.integers[0] < 0:
                raise ValueError(f"tensordot cannot sum over {axes.spec.integers[0]} axes.")
            return [sources.range(-axes, 0), sources.range(axes)]
    count = len(axes) if isinstance(axes, list | tuple) else (axes.spec.shape or (None,))[0]
    if count not in (2, None):
        raise ValueError(
            f"tensordot takes a count of axes, or a pair of lists of them, not {axes}."
        )
    if count is None:
        message = "tensordot takes a tensor of axes with one row for each operand"
        axes = require(equal(shape(axes)[0], 2), axes, message)
    return [reshape(as_indices(axes[side]), [-1]) for side in range(2)]


@public
def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """Return the products summed over pairs of axes. The other axes of `a`, then of `b`, remain.

    `axes` is a list of axes for each operand, or how many of the last of `a` meet the first of `b`.

    >>> tf.tensordot([[1, 2], [3, 4]], [1, 1], [[0], [0]]).eval().tolist()
    [4, 6]
    """
    with name_scope(name, "Tensordot") as scope:
        (a, b), (a_axes, b_axes) = operands(a, b), _summed_axes(axes)
        a_kept, b_kept = KEPT_AXES(rank(a), a_axes), KEPT_AXES(rank(b), b_axes)
        a_free = rank(a) - size(a_axes)
        a = transpose(a, concat([a_kept, cast(a_axes, dtypes.int32)], 0))
        b = transpose(b, concat([cast(b_axes, dtypes.int32), b_kept], 0))
        rows, inner = shape(a)[:a_free], shape(a)[a_free:]
        b_inner, columns = shape(b)[: size(b_axes)], shape(b)[size(b_axes) :]
        a = _with_paired_sizes(a, inner, b_inner)
        left = reshape(a, [element_count(rows), element_count(inner)])
        right = reshape(b, [element_count(b_inner), element_count(columns)])
        return reshape(matmul(left, right), concat([rows, columns], 0), scope)


def _with_paired_sizes(x: Tensor, left: Tensor, right: Tensor) -> Tensor:
    """Equal products of the sizes are not enough: 2 by 3 must not meet 3 by 2."""
    message = "the axes that tensordot sums over must have the same sizes"
    known = left.spec.as_sizes, right.spec.as_sizes
    if not specs.compatible(*known):
        raise ValueError(f"{message}, not {' and '.join(map(specs.describe_shape, known))}.")
    x = require(equal(size(left), size(right)), x, message)
    return require(equal(left, right), x, message)


def _infer_cross(a: Spec, b: Spec) -> Spec:
    dtype = specs.same_dtype(a, b, among=dtypes.NUMBERS)
    sizes = specs.merge_shapes(a.shape, b.shape)
    if sizes is None:
        return Spec(dtype, None)
    if not specs.compatible(sizes[-1:], (3,)):
        raise ValueError("the last axis of each operand must have size 3")
    return Spec(dtype, (*sizes[:-1], 3))


def _expand_cross(a: Tensor, b: Tensor) -> Tensor:
    pairs = [(1, 2), (2, 0), (0, 1)]
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], -1)


CROSS = Composite("Cross", _expand_cross, infer=_infer_cross, batching=on_last_axes)


@public
def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """Return the cross products along the last axis, of two tensors of one shape.

    >>> tf.cross([1, 0, 0], [0, 1, 0]).eval().tolist()
    [0, 0, 1]
    """
    return CROSS(*operands(a, b), name=name)
