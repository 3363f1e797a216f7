"""Rules for indexing, slicing, reordering and segments.

The cotangent of a part is added to that of the whole in place, so it costs only that part.
"""

from __future__ import annotations

from autodiff.base import dtypes
from autodiff.gradients.cotangents import Update
from autodiff.gradients.registry import Grads, Slope, every_input, gradient_of, not_differentiable
from autodiff.gradients.rules.reductions import to_winners
from autodiff.gradients.widening import in_float64
from autodiff.graph.building import build_like
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays import ranking, scattering, segments, selecting, sorting
from autodiff.ops.arrays.indexing import GATHER, GATHER_ADD, IndexedSlices, gather, most_repeats
from autodiff.ops.arrays.padding import MIRROR_PAD, PAD, PAD_V2, pad
from autodiff.ops.arrays.reordering import PERMUTE, REVERSE, REVERSE_SEQUENCE, ROLL, roll
from autodiff.ops.arrays.slicing import SLICE, SLICE_ADD, slice
from autodiff.ops.arrays.sorting import argsort
from autodiff.ops.arrays.strides import SLICE_BY_MASKS
from autodiff.ops.arrays.subscripts import SLICE_UPDATE, STRIDED_SLICE, STRIDED_SLICE_ADD, Cut
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.conversion import as_tensor, get_static_value
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import fill, zeros_like
from autodiff.ops.math.reductions import reduce_sum, widened

# Positions have no gradient. What is taken from them goes back by the rule of `gather`. So do the
# values of `top_k`, `repeat` and `unique`. Those of `sort` go by that of `Permute`.
not_differentiable(ranking.TOP_PLACES, ranking.IN_TOP_K)
not_differentiable(selecting.REPEATED_POSITIONS, selecting.DISTINCT)
not_differentiable(sorting.ARGSORT, sorting.SEARCH_SORTED, sorting.BUCKETIZE, scattering.IS_LAST)
# Only writes to variables use these.
not_differentiable(scattering.SCATTER_MULTIPLY, scattering.SCATTER_DIVIDE)
not_differentiable(scattering.SCATTER_MINIMUM, scattering.SCATTER_MAXIMUM)


@gradient_of(GATHER, linear=True, leaves_out=(0,))
def GatherV2Grad(op: Operation, grad: Tensor) -> Grads:
    x, indices, axis = op.inputs
    if axis.spec.integers not in [(0,), (-(x.spec.rank or 0),)]:

        def add(total: Tensor, part: Tensor) -> Tensor:
            return GATHER_ADD(total, part, indices, axis, **op.attributes)

        return Update(grad, add, most_repeats(indices)), None, None
    get_static_value(axis)  # The rows below are right for this axis only, so it cannot be fed.
    if indices.spec.rank != 1:
        grad = reshape(grad, concat([[size(indices)], shape(x)[1:]], 0))
        indices = reshape(indices, [-1])
    return IndexedSlices(grad, indices, shape(x)), None, None


@gradient_of(GATHER_ADD, linear=True)
def GatherAddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, GATHER(grad, *op.inputs[2:], **op.attributes), None, None


def returned_to_sources(op: Operation, grad: Tensor) -> Tensor:
    """For an op that only copies elements of its first input, the cotangent of that input.

    The same op on the elements' numbers tells where each element of the result came from.
    """
    x, *others = op.inputs
    count = size(x, out_type=dtypes.int64)
    numbers = reshape(sources.range(count), shape(x))
    origins = build_like(op, [numbers, *others]).outputs[0]
    return reshape(IndexedSlices(grad, origins, reshape(count, [1])), shape(x))


@gradient_of(scattering.GATHER_ND, linear=True, leaves_out=(0,))
def GatherNdGrad(op: Operation, grad: Tensor) -> Grads:
    x, indices = op.inputs
    names_rows = (indices.spec.shape or ())[1:] == (1,) and not op.get_attr("batch_dims")
    if names_rows:
        return IndexedSlices(grad, indices[:, 0], shape(x)), None

    def add(total: Tensor, part: Tensor) -> Tensor:
        return scattering.SCATTER_ADD(total, indices, part, **op.attributes)

    return Update(grad, add, most_repeats(indices)), None


@gradient_of(scattering.SCATTER_ND, linear=True)
def ScatterNdGrad(op: Operation, grad: Tensor) -> Grads:
    return None, scattering.gather_nd(grad, op.inputs[0]), None


@gradient_of(scattering.SCATTER_ADD, linear=True)
def TensorScatterAddGrad(op: Operation, grad: Tensor) -> Grads:
    return grad, None, scattering.GATHER_ND(grad, op.inputs[1], **op.attributes)


@gradient_of(scattering.SCATTER_UPDATE, linear=True, leaves_out=(0, 2))
def TensorScatterUpdateGrad(op: Operation, grad: Tensor) -> Grads:
    """What was written over gets nothing, be it an old element or an earlier update."""
    indices = op.inputs[1]
    rows = scattering.gather_nd(grad, indices)
    lasting = where_v2(align_leading(scattering.IS_LAST(indices), rows), rows, 0)
    return scattering.tensor_scatter_nd_update(grad, indices, zeros_like(rows)), None, lasting


@gradient_of(SLICE, linear=True, leaves_out=(0,))
def SliceGrad(op: Operation, grad: Tensor) -> Grads:
    return Update(grad, lambda total, part: SLICE_ADD(total, part, op.inputs[1])), None, None


@gradient_of(SLICE_ADD, linear=True)
def SliceAddGrad(op: Operation, grad: Tensor) -> Grads:
    _, part, begin = op.inputs
    return grad, slice(grad, begin, shape(part)), None


def _unless_whole(op: Operation) -> tuple[int, ...]:
    """A subscript such as `[:, None]` only adds axes."""
    return () if all(entry in (None, ..., Cut()) for entry in op.attributes["key"]) else (0,)


@gradient_of(STRIDED_SLICE, linear=True, leaves_out=_unless_whole)
def StridedSliceGrad(op: Operation, grad: Tensor) -> Grads:
    given = op.inputs[1:]
    update = Update(
        grad, lambda total, part: STRIDED_SLICE_ADD(total, part, *given, **op.attributes)
    )
    return update, *[None] * len(given)


@gradient_of(STRIDED_SLICE_ADD, linear=True)
def StridedSliceAddGrad(op: Operation, grad: Tensor) -> Grads:
    given = op.inputs[2:]
    return grad, STRIDED_SLICE(grad, *given, **op.attributes), *[None] * len(given)


@gradient_of(SLICE_UPDATE, linear=True, leaves_out=(0,))
def TensorStridedSliceUpdateGrad(op: Operation, grad: Tensor) -> Grads:
    """What was written over gets nothing."""
    given = op.inputs[2:]
    part = STRIDED_SLICE(grad, *given, **op.attributes)
    return SLICE_UPDATE(grad, zeros_like(part), *given, **op.attributes), part, *[None] * len(given)


@gradient_of(SLICE_BY_MASKS, linear=True, leaves_out=(0,))
def StridedSliceByMasksGrad(op: Operation, grad: Tensor) -> Grads:
    return returned_to_sources(op, grad), None, None, None


@gradient_of(PAD, linear=True)
def PadGrad(op: Operation, grad: Tensor) -> Grads:
    x, paddings = op.inputs[:2]
    return slice(grad, paddings[:, 0], shape(x, out_type=paddings.dtype)), None


@gradient_of(PAD_V2, linear=True)
def PadV2Grad(op: Operation, grad: Tensor) -> Grads:
    x, paddings, _ = op.inputs
    is_border = pad(fill(shape(x), False), paddings, constant_values=True)
    return *PadGrad(op, grad), reduce_sum(where_v2(is_border, grad, 0))


@gradient_of(MIRROR_PAD, linear=True)
def MirrorPadGrad(op: Operation, grad: Tensor) -> Grads:
    return returned_to_sources(op, grad), None


# The cotangent of a reordering goes through the opposite one.
@gradient_of(REVERSE, REVERSE_SEQUENCE, linear=True)
def ReverseGrad(op: Operation, grad: Tensor) -> Grads:
    return build_like(op, [grad, op.inputs[1]]).outputs[0], None


@gradient_of(ROLL, linear=True)
def RollGrad(op: Operation, grad: Tensor) -> Grads:
    _, shifts, axes = op.inputs
    return roll(grad, -shifts, axes), None, None


@gradient_of(PERMUTE, linear=True)
def PermuteGrad(op: Operation, grad: Tensor) -> Grads:
    axis = op.get_attr("axis")
    return PERMUTE(grad, argsort(op.inputs[1], axis), axis=axis), None


def _numbered(like: Tensor, first: Tensor | int = 0) -> Tensor:
    """first, first + 1, ... in the shape of `like`."""
    return reshape(first + sources.range(size(like)), shape(like))


@gradient_of(selecting.DYNAMIC_PARTITION, linear=True, leaves_out=(0,))
def DynamicPartitionGrads(op: Operation, *grads: Tensor) -> Grads:
    """Deal the row numbers out as the rows were, and stitch the cotangents back by them."""
    data, partitions = op.inputs
    origins = selecting.dynamic_partition(_numbered(partitions), partitions, len(grads))
    return reshape(selecting.dynamic_stitch(origins, grads), shape(data)), None


@gradient_of(selecting.DYNAMIC_STITCH, linear=True, leaves_out=every_input)
def DynamicStitchGrads(op: Operation, grad: Tensor) -> Grads:
    """Each row gets the cotangent of its place, unless a later row took that place from it."""
    indices = op.inputs[: op.get_attr("N")]
    tickets: list[Tensor] = []
    issued: Tensor | int = 0
    for part in indices:
        tickets.append(_numbered(part, issued))
        issued = issued + size(part)
    winners = selecting.dynamic_stitch(indices, tickets)
    shares = []
    for part, ticket in zip(indices, tickets, strict=True):
        rows = gather(grad, part)
        shares.append(where_v2(align_leading(equal(gather(winners, part), ticket), rows), rows, 0))
    return *[None] * len(indices), *shares


# The reductions over sorted segments are made of those over unsorted ones.
def _spread(values: Tensor, ids: Tensor, left_out: int = 0) -> Tensor:
    """For each row its segment's value, or `left_out` if its id is negative."""
    spare = fill(concat([[1], shape(values)[1:]], 0), as_tensor(left_out, values.dtype))
    return gather(concat([spare, values], 0), maximum(ids + 1, 0))


@gradient_of(segments.UNSORTED_SUM, linear=True, leaves_out=(0,))
def UnsortedSegmentSumGrad(op: Operation, grad: Tensor) -> Grads:
    return _spread(grad, op.inputs[1]), None, None


@gradient_of(
    segments.UNSORTED_MAX,
    segments.UNSORTED_MIN,
    footprint=UnsortedSegmentSumGrad,
    reduces=True,
    slope=Slope.SMOOTH,
    leaves_out=(0,),
)
def UnsortedSegmentMinOrMaxGrad(op: Operation, grad: Tensor) -> Grads:
    data, ids, count = op.inputs
    best = _spread(op.outputs[0], ids)
    is_best = equal(data, best)
    ties = segments.UNSORTED_SUM(widened(cast(is_best, data.dtype)), ids, count)
    share = widened(_spread(grad, ids)) / _spread(ties, ids, left_out=1)
    return to_winners(share, is_best, best), None, None


@gradient_of(
    segments.UNSORTED_PROD,
    footprint=UnsortedSegmentSumGrad,
    reduces=True,
    slope=Slope.SMOOTH,
    leaves_out=(0,),
)
@in_float64
def UnsortedSegmentProdGrad(op: Operation, grad: Tensor) -> Grads:
    data, ids, _ = op.inputs
    return segments.PROD_OF_OTHERS(ids, data) * _spread(grad, ids), None, None


@gradient_of(segments.PROD_OF_OTHERS)
def SegmentProdOfOthersGrad(op: Operation, grad: Tensor) -> Grads:
    """Derivatives are symmetric, so the cotangent is one more direction, or takes one's place."""
    ids, data, *directions = op.inputs
    replaced = [[*directions[:k], grad, *directions[k + 1 :]] for k in range(len(directions) + 1)]
    *for_directions, for_data = (segments.PROD_OF_OTHERS(ids, data, *group) for group in replaced)
    return None, for_data, *for_directions
