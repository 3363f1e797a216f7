"""Reductions over the rows that share an id, and the derivatives of their products."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, behind_indices
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions, functions
from autodiff.loops.grids import Grid, Stored, uniform
from autodiff.loops.memory import bounds
from autodiff.loops.statements import Step
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.selecting import row_shape
from autodiff.ops.base import formulas
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.calling import public, snake_case, with_example
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum, truediv
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import known_count, reshape, shape
from autodiff.ops.base.sources import ones_like
from autodiff.ops.math.division import truncatediv
from autodiff.ops.math.reductions import LONGEST_FLOAT32_SUM, reduce_max

__all__ = [
    "segment_max",
    "segment_mean",
    "segment_min",
    "segment_prod",
    "segment_sum",
    "unsorted_segment_max",
    "unsorted_segment_mean",
    "unsorted_segment_min",
    "unsorted_segment_prod",
    "unsorted_segment_sum",
]

_LONGEST_SUMS = {
    dtypes.float16: 0,
    dtypes.float32: LONGEST_FLOAT32_SUM,
    dtypes.complex64: LONGEST_FLOAT32_SUM,
}
"""More rows than this are added in float64, since one by one they would drift or stall."""


def _infer_unsorted(among: tuple[DType, ...], data: Spec, ids: Spec, count: Spec) -> Spec:
    specs.same_dtype(data, among=among)
    length = known_count(count, "num_segments")
    row = row_shape(data, ids)
    return data.like(None if row is None else (length, *row))


def reduce_segments(
    ufunc: Any, data: Array, ids: Array, count: Array, empty: Any, longest: int | None = None
) -> Array:
    """With more than `longest` rows, it works in float64."""
    if longest is not None and ids.size > longest:
        wide = reduce_segments(
            ufunc, data.astype(np.result_type(data, np.float64)), ids, count, empty
        )
        return wide.astype(data.dtype)
    if count < 0:
        raise ValueError(f"num_segments must not be negative, but is {count}")
    if (ids >= count).any():
        raise IndexError(f"segment id {np.extract(ids >= count, ids)[0]} is not below {count}")
    result = np.full((int(count), *data.shape[ids.ndim :]), empty, data.dtype)
    width = int(np.prod(result.shape[1:]))
    ids, rows = np.ravel(ids).astype(np.int64), np.reshape(data, (ids.size, width))
    if ids.min(initial=0) < 0:
        ids, rows = ids[ids >= 0], rows[ids >= 0]
    # `at` is several times faster on one axis than on two.
    flat, places = result.reshape(-1), (ids[:, None] * width + np.arange(width)).ravel()
    if ufunc in (np.maximum, np.minimum):
        flat[places] = rows.ravel()
    ufunc.at(flat, places, rows.ravel())
    return result


def _fold_rows(writer: Writer, output: Stored, data: Grid, ids: Grid, step: Step) -> None:
    with writer.loops(ids.shape) as outer:
        segment, count = writer.index(ids[outer]), output.shape[0]
        writer.require(segment < count, "segment id {} is not below {}", segment, count)
        if output.size:
            row = output.shape[1:]
            with writer.when(segment >= 0), writer.loops(row, independent=True) as inner:
                target = output[[segment, *inner]]
                writer.assign(target, step(target, data[[*outer, *inner]]))


def _batched_segments(batch: Batch, data: Tensor, ids: Tensor, count: Tensor) -> Blocks:
    count = batch.shared(count)
    if not batch.varies(ids):
        (segments,) = batch.again(behind_indices(batch, data, ids), batch.shared(ids), count)
        return batch.moved(segments, 1, 0)
    # Each element gets segments of its own. An id that is too large must not reach the next one's.
    own, each = cast(batch.block(ids), dtypes.int64), cast(count, dtypes.int64)
    own = require(own < each, own, "a segment id is not below num_segments")
    apart = where_v2(own < 0, own, own + batch.numbers(ids.spec.rank or 0) * each)
    (segments,) = batch.again(batch.block(data), apart, each * cast(batch.count, dtypes.int64))
    return reshape(
        segments, concat([[batch.count, cast(count, dtypes.int32)], shape(segments)[1:]], 0)
    )


def _unsorted(name: str, ufunc: str, steps: list[Step], empty: Callable[[DType], Any]) -> Primitive:
    """Declare a reduction by its ufunc, its native passes over the rows, and its value for none."""

    def first(dtype: DType) -> Any:
        return dtype.numpy.type(empty(dtype)).item()

    longest = _LONGEST_SUMS if ufunc == "add" else {}

    def spell(data: Spec, *_: Spec) -> str:
        settings = f"{first(data.dtype)!r}, {longest.get(data.dtype)}"
        return f"{{kernel}}(np.{ufunc}, {{0}}, {{1}}, {{2}}, {settings})"

    def form(sympy: Any, data: Array, ids: Array, count: Array, *, T: DType) -> Array:
        # Adding lists collects each segment's elements.
        singles, empty = formulas.each(lambda x: [x], data), np.empty((), object)
        empty[()] = []
        groups = reduce_segments(np.add, singles, ids, count, empty)
        join = getattr(sympy, formulas.FOR_UFUNC[ufunc])
        return formulas.each(lambda items: join(*items) if items else first(T), groups)

    def native(writer: Writer, result: Spec, data: Grid, ids: Grid, count: Grid) -> Grid:
        if len(steps) > 1:
            data, ids = writer.reusable(data), writer.reusable(ids)

        def folded(output: Stored) -> Stored:
            writer.fill(output, uniform(output.spec, first(output.dtype)))
            for step in steps if ids.size else ():
                _fold_rows(writer, output, data, ids, step)
            return output

        output, wide = writer.allocate(result), Spec(dtypes.in_double(result.dtype), result.shape)
        least, most = bounds(ids.size)
        limit = longest.get(result.dtype, most)
        if most <= limit:
            return folded(output)
        if least > limit:
            return writer.fill(output, folded(writer.allocate(wide)))
        with writer.when(ids.size > limit) as branch:
            writer.fill(output, folded(writer.allocate(wide)))
        with writer.into(branch.otherwise):
            return folded(output)

    return Primitive(
        name,
        functools.partial(
            _infer_unsorted, dtypes.NUMBERS if ufunc in ("add", "multiply") else dtypes.REALS
        ),
        numpy=reduce_segments,
        spell=spell,
        native=native,
        any_size=True,
        size_inputs=(2,),
        fresh=True,
        can_fail=True,
        sympy=form,
        symbolic_inputs=(0,),
        batching=_batched_segments,
    )


UNSORTED_SUM = _unsorted("UnsortedSegmentSum", "add", [expressions.add], lambda dtype: 0)
UNSORTED_PROD = _unsorted(
    "UnsortedSegmentProd", "multiply", [expressions.multiply], lambda dtype: 1
)
# An empty segment's extreme is finite, so any other must start from a row, which may be infinite.
UNSORTED_MAX = _unsorted(
    "UnsortedSegmentMax",
    "maximum",
    [lambda old, new: new, functions.maximum],
    lambda dtype: dtype.min,
)
UNSORTED_MIN = _unsorted(
    "UnsortedSegmentMin",
    "minimum",
    [lambda old, new: new, functions.minimum],
    lambda dtype: dtype.max,
)


def _winning_rows(result: Array, data: Array, ids: Array, count: Array) -> Any:
    return data[ids >= 0] == result[ids[ids >= 0]]


UNSORTED_MAX.piece = UNSORTED_MIN.piece = _winning_rows


def _row_counts(ids: Tensor, count: Tensor, result: Tensor) -> Tensor:
    """How many rows each segment has, made to broadcast against a reduction's result."""
    return align_leading(UNSORTED_SUM(ones_like(ids), ids, count), result)


def _mean(data: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    wide = dtypes.float64 if data.dtype is dtypes.float16 else data.dtype
    wide = dtypes.int64 if data.dtype.is_integer else wide
    total = UNSORTED_SUM(cast(data, wide), ids, count)
    rows = cast(maximum(_row_counts(ids, count, total), 1), wide)
    return cast(total / rows if wide.is_inexact else truncatediv(total, rows), data.dtype)


def _extreme(definition: Definition, data: Tensor, ids: Tensor, count: Tensor) -> Tensor:
    result = definition(data, ids, count)
    return where_v2(_row_counts(ids, count, result) > 0, result, 0)


def segment_count(ids: Tensor) -> Tensor:
    """How many segments the ids call for. For constant ids, the compiler finds it too."""
    return maximum(cast(reduce_max(ids), dtypes.int64), -1) + 1


def _infer_sorted(among: tuple[DType, ...], data: Spec, ids: Spec) -> Spec:
    ids = ids.like(specs.with_rank(ids, 1, "segment_ids"))
    return _infer_unsorted(among, data, ids, Spec(dtypes.int32, ()))


def _sorted(
    op_type: str,
    reduce: Callable[..., Tensor],
    summary: str,
    output: str,
    among: tuple[DType, ...] = dtypes.NUMBERS,
) -> Callable[..., Tensor]:
    def expand(data: Tensor, ids: Tensor) -> Tensor:
        ids = with_shape(ids, (None,))
        message = "segment_ids must be sorted, and not negative"
        checked = require(ids[1:] >= ids[:-1], require(ids >= 0, ids, message), message)
        return reduce(data, checked, segment_count(ids))

    composite = Composite(op_type, expand, infer=functools.partial(_infer_sorted, among))

    def function(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        return composite(as_tensor(data), as_indices(segment_ids), name=name)

    return with_example(function, summary, f"{snake_case(op_type)}([2, 4, 3], [0, 0, 2])", output)


segment_sum = _sorted(
    "SegmentSum",
    UNSORTED_SUM,
    "Return the sum of the rows of each id. The ids are sorted, and a missing one gives 0.",
    "[6, 0, 3]",
)
segment_prod = _sorted(
    "SegmentProd",
    UNSORTED_PROD,
    "Return the product of the rows of each id. The ids are sorted, and a missing one gives 1.",
    "[8, 1, 3]",
)
segment_mean = _sorted(
    "SegmentMean",
    _mean,
    "Return the mean of the rows of each sorted id, or 0. For integers it is cut toward 0.",
    "[3, 0, 3]",
)
segment_max = _sorted(
    "SegmentMax",
    functools.partial(_extreme, UNSORTED_MAX),
    "Return the largest of the rows of each sorted id, or 0. Ties share the gradient equally.",
    "[4, 0, 3]",
    dtypes.REALS,
)
segment_min = _sorted(
    "SegmentMin",
    functools.partial(_extreme, UNSORTED_MIN),
    "Return the smallest of the rows of each sorted id, or 0. Ties share the gradient equally.",
    "[2, 0, 3]",
    dtypes.REALS,
)


def _unsorted_inputs(data: Any, ids: Any, count: Any) -> tuple[Tensor, Tensor, Tensor]:
    return as_tensor(data), as_indices(ids), as_indices(count)


def _of_unsorted(primitive: Primitive, summary: str, output: str) -> Callable[..., Tensor]:
    def function(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return primitive(*_unsorted_inputs(data, segment_ids, num_segments), name=name)

    return with_example(
        function, summary, f"{snake_case(primitive.name)}([2, 3, 4], [1, 0, 1], 2)", output
    )


unsorted_segment_sum = _of_unsorted(
    UNSORTED_SUM,
    "Return the sum of the rows of each id. Rows with a negative id are left out.",
    "[3, 6]",
)
unsorted_segment_prod = _of_unsorted(
    UNSORTED_PROD,
    "Return the product of the rows of each id. Rows with a negative id are left out.",
    "[3, 8]",
)
unsorted_segment_max = _of_unsorted(
    UNSORTED_MAX,
    "Return the largest of the rows of each id, or the dtype's least finite number.",
    "[3, 4]",
)
unsorted_segment_min = _of_unsorted(
    UNSORTED_MIN,
    "Return the smallest of the rows of each id, or the dtype's greatest finite number.",
    "[3, 2]",
)


@public
def unsorted_segment_mean(
    data: Any, segment_ids: Any, num_segments: Any, name: str | None = None
) -> Tensor:
    """Return the mean of the rows of each id, or 0. Integers give floats, as `truediv` does.

    >>> tf.unsorted_segment_mean([2.0, 3.0, 5.0], [1, 0, 1], 3).eval().tolist()
    [3.0, 3.5, 0.0]
    """
    with name_scope(name, "UnsortedSegmentMean") as scope:
        data, ids, count = _unsorted_inputs(data, segment_ids, num_segments)
        return identity(_mean(truediv(data, 1), ids, count), scope)


def multiply_jets(a: Array, b: Array) -> Array:
    """Leibniz's rule. Entry s of a jet is the derivative along the directions in the bits of s."""
    subsets = range(len(a))
    return np.stack([sum(a[t] * b[s ^ t] for t in subsets if t & s == t) for s in subsets])


def products_of_earlier_rows(jets: Array, ids: Array) -> Array:
    """For each row, the product of those before it in its segment, found by doubling."""
    result = np.zeros_like(jets)
    result[0] = 1
    later = np.flatnonzero(ids[1:] == ids[:-1]) + 1
    result[:, later] = jets[:, later - 1]
    reach = 1
    while (later := np.flatnonzero(ids[reach:] == ids[:-reach]) + reach).size:
        result[:, later] = multiply_jets(result[:, later], result[:, later - reach])
        reach *= 2
    return result


def products_of_other_rows(ids: Array, data: Array, *directions: Array) -> Array:
    order = np.argsort(np.ravel(ids), kind="stable")
    flat = order.size, int(np.prod(data.shape[ids.ndim :]))
    order = order[np.ravel(ids)[order] >= 0]
    ids = np.ravel(ids)[order]
    jets = np.zeros((2 ** len(directions), order.size, flat[1]), data.dtype)
    for k, part in enumerate([data, *directions]):
        jets[2**k // 2] = np.reshape(part, flat)[order]
    before = products_of_earlier_rows(jets, ids)
    after = products_of_earlier_rows(jets[:, ::-1], ids[::-1])[:, ::-1]
    result = np.zeros(flat, data.dtype)
    result[order] = multiply_jets(before, after)[-1]
    return result.reshape(data.shape)


def _batched_products(batch: Batch, ids: Tensor, *rows: Tensor) -> Blocks:
    """The elements' segments take turns. A negative id stays negative."""
    own = maximum(cast(batch.block(ids), dtypes.int64), -1)
    apart = own * cast(batch.count, dtypes.int64) + batch.numbers(ids.spec.rank or 0)
    return batch.again(apart, *map(batch.block, rows))


PROD_OF_OTHERS = Primitive(
    "SegmentProdOfOthers",
    lambda ids, data, *directions: data.like(data.shape),
    numpy=products_of_other_rows,
    fresh=True,
    symbolic_inputs=slice(1, None),
    batching=_batched_products,
)
"""For each row, the product of the other rows of its segment, differentiated once along each of
the directions. It never divides, so it is right where some rows are zero."""
