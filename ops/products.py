"""Matrix products."""

from __future__ import annotations

from typing import Any

from autodiff.graph import dtypes, specs
from autodiff.graph.primitives import Primitive
from autodiff.graph.specs import Sizes, Spec
from autodiff.graph.tensor import Tensor
from autodiff.graph.writer import Grid, Lazy, Place, Writer, uniform
from autodiff.ops.calling import public
from autodiff.ops.conversion import operands

__all__ = ["matmul"]

_LEAST_WORK_FOR_BLAS = 16_384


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


def _spell(a: Spec, b: Spec, *, transpose_a: bool, transpose_b: bool) -> str:
    return f"{{0}}{'.mT' * transpose_a} @ {{1}}{'.mT' * transpose_b}"


def _matrix(x: Grid, batch: Place, transposed: bool) -> Grid:
    order = -1 if transposed else 1
    spec = x.spec.like(x.shape[-2:][::order])
    return Lazy(spec, lambda place: x.broadcast([*batch, *place[::order]]), x)


def _native(
    writer: Writer, result: Spec, a: Grid, b: Grid, *, transpose_a: bool, transpose_b: bool
) -> Grid:
    a, b = writer.reusable(a), writer.reusable(b)
    output = writer.allocate(result)
    *batches, rows, columns = output.shape
    with writer.loops(batches) as batch:
        left, right = _matrix(a, batch, transpose_a), _matrix(b, batch, transpose_b)
        target = _matrix(output, batch, False)
        is_large = rows * columns * left.shape[1] >= _LEAST_WORK_FOR_BLAS and target.size > 1
        multiply = _call_blas if is_large and result.dtype.is_floating else _write_loops
        if target.size:
            multiply(writer, target, left, right)
    return output


def _write_loops(writer: Writer, target: Any, left: Grid, right: Grid) -> None:
    rows, columns = target.shape
    if columns > 1 and rows > 1:
        right = writer.stored(right)  # The innermost loop then walks memory in order.
    writer.fill(target, uniform(target.spec, 0))
    with writer.loops([rows, left.shape[1]]) as (row, inner):
        factor = writer.compute(target.dtype, "{0}", left[row, inner])
        with writer.loop(columns, independent=True) as column:
            total = target[row, column]
            writer.assign(total, "{0} + {1} * {2}", total, factor, right[inner, column])


def _blas_operand(writer: Writer, matrix: Grid) -> list[Any]:
    """Its address, whether it lies transposed there, and the distance between rows in memory."""
    rows, columns = matrix.shape
    if layout := writer.layout(matrix):
        down, across = layout.strides
        if (across == 1 or columns == 1) and (down >= columns or rows == 1):
            return [layout.start, 0, max(down, columns)]
        if (down == 1 or rows == 1) and (across >= rows or columns == 1):
            return [layout.start, 1, max(across, rows)]
    return [writer.addressable(matrix).address(), 0, columns]


def _call_blas(writer: Writer, target: Grid, left: Grid, right: Grid) -> None:
    operands = [*_blas_operand(writer, left), *_blas_operand(writer, right)]
    writer.call(
        f"multiply_{target.dtype.name}(frame->host, {', '.join(f'{{{k}}}' for k in range(10))})",
        writer.stored(target).address(),
        *operands,
        *target.shape,
        left.shape[1],
    )


MATMUL = Primitive("MatMul", _infer, numpy="", spell=_spell, native=_native, fresh=True)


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
    name: str | None = None,
) -> Tensor:
    """Return the matrix product over the last two axes. The axes before them broadcast.

    >>> tf.matmul([[1, 2]], [[3], [4]]).eval().tolist()
    [[11]]
    """
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("matmul takes transpose or adjoint for an operand, not both.")
    return MATMUL(
        *operands(a, b),
        transpose_a=bool(transpose_a or adjoint_a),
        transpose_b=bool(transpose_b or adjoint_b),
        name=name,
    )
