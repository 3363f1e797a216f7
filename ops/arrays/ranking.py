"""The largest elements along the last axis."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import on_first_input
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import NOTHING, Number, both, either, select
from autodiff.loops.functions import is_nan
from autodiff.loops.grids import Grid, size_of
from autodiff.loops.memory import Address, Index, as_index
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import known_count, reshape, shape, size
from autodiff.ops.math.reductions import reduce_all, reduce_any, reduce_sum

__all__ = ["in_top_k", "top_k"]


def _infer_top_places(x: Spec, k: Spec) -> Spec:
    specs.same_dtype(x, among=dtypes.REALS)
    count = known_count(k, "k", dtypes.INTEGERS)
    if x.shape is None:
        return Spec(dtypes.int64, None)
    if not x.shape:
        raise ValueError("the input must have rank 1 or more")
    if count is not None and x.shape[-1] is not None and count > x.shape[-1]:
        raise ValueError(f"k is {count}, but the last axis has only {x.shape[-1]} elements")
    return Spec(dtypes.int64, (*x.shape[:-1], count))


def descending_places(x: Array) -> Any:
    """Sorted from the far end and read backwards, equal elements keep their order."""
    return x.shape[-1] - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1].astype(np.int64)


def top_places(x: Array, k: Array) -> Any:
    count, length = int(k), x.shape[-1]
    if not 0 <= count <= length:
        raise ValueError(f"k is {count}, but must be in [0, {length}]")
    if not 0 < 8 * count < length or np.isnan(x).any():
        return descending_places(x)[..., :count]
    # For a few of many, it is faster to find them first and to sort only those.
    least = np.partition(x, length - count)[..., length - count, None]
    above, tied = x > least, x == least
    chosen = above | (tied & (tied.cumsum(-1) <= count - above.sum(-1, keepdims=True)))
    places = np.nonzero(chosen)[-1].astype(np.int64).reshape(*x.shape[:-1], count)
    return np.take_along_axis(places, descending_places(np.take_along_axis(x, places, -1)), -1)


@procedure(Style.INLINE, gives=dtypes.bool)
def _ranks_below(writer: Writer, x: Address, a: Index, b: Index) -> Number:
    is_lower = either(x[a] < x[b], both(~(x[a] > x[b]), a > b))
    return select(is_nan(x[a]) ^ is_nan(x[b]), is_nan(x[b]), is_lower)


@procedure(gives=NOTHING)
def _sift(writer: Writer, x: Address, heap: Address, size: Index, at: Index) -> None:
    moving, child = writer.compute(heap[at]), writer.variable(2 * at + 1)
    with writer.repeat(child < size):
        with writer.when(both(child + 1 < size, _ranks_below(x, heap[child + 1], heap[child]))):
            writer.assign(child, child + 1)
        with writer.when(_ranks_below(x, heap[child], moving)) as sinks:
            writer.assign(heap[at], heap[child])
            writer.assign(at, child)
            writer.assign(child, 2 * at + 1)
        with writer.into(sinks.otherwise):
            writer.assign(child, size)
    writer.assign(heap[at], moving)


@procedure(gives=NOTHING)
def _top_places(writer: Writer, x: Address, length: Index, heap: Address, k: Index) -> None:
    """The places of the k best so far form a heap with the worst on top. Last it is sorted."""
    with writer.loop(k) as i:
        writer.assign(heap[i], i)
    with writer.loop(half := writer.index(k // 2)) as i:
        writer.call(_sift(x, heap, k, half - 1 - i))
    with writer.span(k, length) as i, writer.when(_ranks_below(x, heap[0], i)):
        writer.assign(heap[0], i)
        writer.call(_sift(x, heap, k, 0))
    with writer.span(1, k) as i:
        writer.swap(heap[0], heap[k - i])
        writer.call(_sift(x, heap, k - i, 0))


def _native_top_places(writer: Writer, result: Spec, x: Grid, _: Grid) -> Grid:
    output = writer.allocate(result, addressable=True)
    length, count = x.shape[-1], output.shape[-1]
    rows = writer.addressable(x)
    with writer.when(as_index(count) > 0), writer.loop(size_of(x.shape[:-1])) as row:
        source, target = rows.address(row * length), output.address(row * count)
        writer.call(_top_places(source, length, target, count))
    return output


TOP_PLACES = Primitive(
    "TopPlaces",
    _infer_top_places,
    numpy=top_places,
    native=_native_top_places,
    constant_inputs=(1,),
    any_size=True,
    size_inputs=(1,),
    fresh=True,
    can_fail=lambda x, k: not k.is_known,
    batching=on_first_input,
)
"""The indices of the k largest, largest first. NaN is above all numbers."""


def take_from_rows(x: Tensor, indices: Tensor) -> Tensor:
    """`x[..., indices[..., j]]`, where the two agree in all axes but the last."""
    if indices.spec.rank is not None:
        return gather(x, indices, batch_dims=indices.spec.rank - 1)
    count = shape(indices)[-1]
    rows = size(indices) // maximum(count, 1)
    matrix = reshape(x, [-1, maximum(shape(x)[-1], 1)])[:rows]
    return reshape(gather(matrix, reshape(indices, [rows, count]), batch_dims=1), shape(indices))


def _infer_top_k(x: Spec, k: Spec, *, sorted: bool, index_type: DType) -> list[Spec]:
    places = Spec(index_type, _infer_top_places(x, k).shape)
    specs.same_dtype(places, among=(dtypes.int16, *dtypes.INDICES))
    if x.shape and specs.least_shape(x.shape)[-1] - 1 > index_type.max:
        raise ValueError(f"{index_type.name} cannot hold the indices of {x.shape[-1]} elements")
    return [x.like(places.shape), places]


def _expand_top_k(x: Tensor, k: Tensor, *, sorted: bool, index_type: DType) -> list[Tensor]:
    places = TOP_PLACES(x, k)
    return [take_from_rows(x, places), cast(places, index_type)]


TOP_K = Composite("TopKV2", _expand_top_k, infer=_infer_top_k, batching=on_first_input)


class TopKV2(NamedTuple):
    values: Tensor
    indices: Tensor


@public
def top_k(
    input: Any,
    k: Any = 1,
    sorted: bool = True,
    index_type: Any = dtypes.int32,
    name: str | None = None,
) -> TopKV2:
    """Return the k largest `values` along the last axis, and their `indices`.

    They come largest first whatever `sorted` is. Of equal elements the first comes first, and NaN
    counts as the largest.

    >>> values, indices = tf.nn.top_k([1, 3, 2, 3], 3)
    >>> values.eval().tolist(), indices.eval().tolist()
    ([3, 3, 2], [1, 3, 2])
    """
    attributes = {"sorted": bool(sorted), "index_type": dtypes.as_dtype(index_type)}
    return TopKV2(*TOP_K.build(as_tensor(input), as_indices(k), name=name, **attributes).outputs)


def _infer_in_top_k(predictions: Spec, targets: Spec, k: Spec) -> Spec:
    specs.same_dtype(predictions, among=dtypes.FLOATS)
    specs.same_dtype(targets, among=dtypes.INDICES)
    specs.same_dtype(k, among=dtypes.INDICES)
    specs.with_rank(k, 0, "k")
    rows = specs.with_rank(predictions, 2, "the predictions")[:1]
    if not specs.compatible(rows, specs.with_rank(targets, 1, "the targets")):
        raise ValueError(f"there are {rows[0]} rows of predictions, but {targets.size} targets")
    return Spec(dtypes.bool, specs.merge_shapes(rows, targets.shape))


def _expand_in_top_k(predictions: Tensor, targets: Tensor, k: Tensor) -> Tensor:
    scores = with_shape(predictions, (None, None))
    classes = sources.range(shape(scores, out_type=targets.dtype)[1])
    is_target = equal(classes, reshape(targets, [-1, 1]))
    own = reduce_sum(where_v2(is_target, scores, 0), 1, keepdims=True)
    ahead = reduce_sum(cast(scores > own, k.dtype), 1)
    return (ahead < k) & reduce_any(is_target, 1) & reduce_all(abs(scores) < np.inf, 1)


IN_TOP_K = Composite("InTopKV2", _expand_in_top_k, infer=_infer_in_top_k)


@public
def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """Return for each row whether fewer than k classes score above its target.

    It is false for a target that is no class, and for a row that holds NaN or infinity.

    >>> tf.nn.in_top_k([[0.1, 0.9], [0.6, 0.4]], [1, 1], 1).eval().tolist()
    [True, False]
    """
    inputs = as_tensor(predictions), as_indices(targets), as_indices(k)
    return IN_TOP_K(*inputs, name=name or "in_top_k")
