"""Rules for joining and repeating."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import joining as ops
from autodiff.ops import sources
from autodiff.ops.elementwise import cast
from autodiff.ops.logic import equal
from autodiff.ops.reductions import reduce_sum
from autodiff.ops.shaping import rank, reshape, shape, size
from autodiff.ops.slicing import slice


@gradient_of(ops.CONCAT, linear=True)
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
