"""Rules for joining and repeating."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.indexing import IndexedSlices, gather
from autodiff.ops.arrays.selecting import boolean_mask
from autodiff.ops.arrays.slicing import slice
from autodiff.ops.base import joining as ops
from autodiff.ops.base import sources
from autodiff.ops.base.conversion import as_tensor, get_static_value
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import rank, reshape, shape, size
from autodiff.ops.math.reductions import reduce_sum


def rows_of_parts(op: Operation, rows: IndexedSlices) -> list[IndexedSlices | None]:
    """Along the first axis each part gets some of the rows, and along another a piece of each."""
    *parts, axis = op.inputs
    axis_count = op.outputs[0].spec.rank
    if axis.spec.integers is None or axis_count is None or rows.indices.spec.rank != 1:
        return [None] * len(op.inputs)
    along = int(get_static_value(axis)) % axis_count
    start, found = as_tensor(0, rows.indices.dtype), []
    for part in parts:
        end = start + shape(part, out_type=start.dtype)[along]
        if along == 0:
            is_own = (start <= rows.indices) & (rows.indices < end)
            values, indices = (boolean_mask(x, is_own) for x in (rows.values, rows.indices - start))
        else:
            indices = rows.indices
            values = gather(rows.values, sources.range(start, end), axis=along)
        found.append(IndexedSlices(values, indices, shape(part)))
        start = end
    return [*found, None]


@gradient_of(ops.CONCAT, linear=True, of_rows=rows_of_parts)
def ConcatGrad(op: Operation, grad: Tensor) -> Grads:
    *parts, axis = op.inputs
    axis_count = rank(parts[0])
    along_axis = cast(equal(sources.range(axis_count), cast(axis, "int32") % axis_count), "int32")
    begin, blocks = sources.zeros_like(along_axis), []
    for part in parts:
        blocks.append(slice(grad, begin, shape(part)))
        begin += shape(part) * along_axis
    return *blocks, None


@gradient_of(ops.TILE, linear=True)
def TileGrad(op: Operation, grad: Tensor) -> Grads:
    """Each element went to every copy, so sum over the copies.

    An axis of size n tiled m times is split into two of sizes (m, n). The first counts the copies.
    """
    x, multiples = op.inputs
    pairs = ops.stack([multiples, shape(x, out_type=multiples.dtype)], axis=1)
    copies = reshape(grad, reshape(pairs, [-1]))
    return reduce_sum(copies, sources.range(0, size(pairs), 2)), None
