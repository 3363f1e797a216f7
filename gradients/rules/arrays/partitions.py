"""Rules for partitions and stitches, each of which undoes the other."""

from __future__ import annotations

from autodiff.gradients.registry import Grads, every_input, gradient_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import partitions as ops
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import reshape, shape, size


def _numbered(like: Tensor, first: Tensor | int = 0) -> Tensor:
    """first, first + 1, ... in the shape of `like`."""
    return reshape(first + sources.range(size(like)), shape(like))


@gradient_of(ops.DYNAMIC_PARTITION, linear=True, leaves_out=(0,))
def DynamicPartitionGrads(op: Operation, *grads: Tensor) -> Grads:
    """Deal the row numbers out as the rows were, and stitch the cotangents back by them."""
    data, partitions = op.inputs
    origins = ops.dynamic_partition(
        _numbered(partitions), partitions, op.get_attr("num_partitions")
    )
    return reshape(ops.dynamic_stitch(origins, grads), shape(data)), None


@gradient_of(ops.DYNAMIC_STITCH, linear=True, leaves_out=every_input)
def DynamicStitchGrads(op: Operation, grad: Tensor) -> Grads:
    """Each row gets the cotangent of its place, unless a later row took that place from it."""
    indices = op.inputs[: op.get_attr("N")]
    tickets: list[Tensor] = []
    issued: Tensor | int = 0
    for part in indices:
        tickets.append(_numbered(part, issued))
        issued = issued + size(part)
    winners = ops.dynamic_stitch(indices, tickets)
    shares = []
    for part, ticket in zip(indices, tickets, strict=True):
        rows = gather(grad, part)
        shares.append(where_v2(align_leading(equal(gather(winners, part), ticket), rows), rows, 0))
    return *[None] * len(indices), *shares
