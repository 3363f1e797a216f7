"""Sums, extremes and other reductions over axes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import FLOATS, NUMBERS, REALS, DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, along_axes
from autodiff.graph.composites import Composite
from autodiff.graph.definitions import Definition
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor, refine_shape
from autodiff.loops import expressions, functions
from autodiff.loops.expressions import bit_and, bit_or
from autodiff.loops.grids import Grid
from autodiff.loops.statements import ADDING, Fold, Step
from autodiff.loops.writer import Writer
from autodiff.ops.base import formulas, shaping, sources
from autodiff.ops.base.calling import either, public, with_example
from autodiff.ops.base.conversion import as_indices, as_tensor, convert_to_tensor
from autodiff.ops.base.elementwise import cast, maximum
from autodiff.ops.base.logic import equal, not_equal, where_v2
from autodiff.ops.base.pointwise import BOOL
from autodiff.ops.math.division import truncatediv
from autodiff.ops.math.transcendental import exp, log1p

__all__ = [
    "count_nonzero",
    "reduce_all",
    "reduce_any",
    "reduce_logsumexp",
    "reduce_max",
    "reduce_mean",
    "reduce_min",
    "reduce_prod",
    "reduce_sum",
]

LONGEST_FLOAT32_SUM = 2048
_LONGEST_FLOAT16_SUM = 4
_LONGEST_PAIRWISE_SUM = math.inf if np.lib.NumpyVersion(np.__version__) >= "2.4.0" else 8192
"""An older NumPy adds in pairs only within one buffer, and then the buffers one by one."""


def reduced_spec(x: Spec, axes: Spec, keep_dims: bool, among: tuple[DType, ...]) -> Spec:
    specs.same_dtype(x, among=among)
    specs.same_dtype(axes, among=dtypes.INDICES)
    if (axes.rank or 0) > 1:
        raise ValueError(f"the axes must be a scalar or a vector, not {axes}")
    if x.shape is None or axes.size is None:
        return x.like((None,) * len(x.shape) if keep_dims and x.shape is not None else None)
    if axes.integers is None:
        return x.like((None,) * (len(x.shape) - (0 if keep_dims else axes.size)))
    reduced = specs.normal_axes(axes.integers, len(x.shape))
    if keep_dims:
        return x.like(tuple(1 if axis in reduced else n for axis, n in enumerate(x.shape)))
    return x.like(tuple(n for axis, n in enumerate(x.shape) if axis not in reduced))


def accumulating_dtype(dtype: DType, terms: float) -> DType:
    """The dtype in which so many terms can be added one by one, without drifting or stalling."""
    if terms > LONGEST_FLOAT32_SUM:
        return dtypes.in_double(dtype)
    return dtypes.float32 if dtype is dtypes.float16 and terms > _LONGEST_FLOAT16_SUM else dtype


def _summing_dtype(x: Spec, axes: Sequence[int] | None) -> DType:
    """The dtype to add in. Rows are added one by one, so a long narrow sum would drift or stall."""
    wide = dtypes.in_double(x.dtype)
    if wide is x.dtype or axes is None or not x.is_static:
        return wide
    terms = math.prod(x.static_shape[axis] for axis in axes)
    # NumPy adds in pairs, without drift, where a sum takes in every element.
    longest = _LONGEST_PAIRWISE_SUM if terms == x.size else LONGEST_FLOAT32_SUM
    return wide if terms > longest else dtypes.float32 if x.dtype is dtypes.float16 else x.dtype


def reduction(
    name: str, among: tuple[DType, ...], ufunc: str, step: Step, start: Callable[[DType], Any]
) -> Primitive:
    """Declare a reduction by its NumPy ufunc, its native step, and its value for no elements."""

    def spell(x: Spec, axes: Spec, *, keep_dims: bool) -> str:
        axis = "tuple(np.ravel({1}))" if axes.integers is None else axes.integers
        first = start(x.dtype)
        initial = f"float('{first}')" if isinstance(first, float) else first
        keep = ", keepdims=True" if keep_dims else ""
        if ufunc == "add" and (wide := _summing_dtype(x, axes.integers)) is not x.dtype:
            return f"np.add.reduce({{0}}, {axis}, np.{wide.name}{keep}).astype({{result_dtype}})"
        return f"np.{ufunc}.reduce({{0}}, {axis}, {{result_dtype}}{keep}, initial={initial})"

    def reduces(result: Spec, x: Spec, axes: Spec) -> tuple[Sequence[int], Fold]:
        reduced = specs.normal_axes(axes.integers or (), len(x.static_shape))
        return reduced, Fold(step, start(x.dtype))

    return Primitive(
        name,
        lambda x, axes, *, keep_dims: reduced_spec(x, axes, keep_dims, among),
        numpy="",
        spell=spell,
        native=lambda writer, result, x, axes, **_: writer.folded(
            result, x, *reduces(result, x.spec, axes.spec)
        ),
        reduces=reduces,
        batching=along_axes,
        any_size=True,
        constant_inputs=(1,),
        shortcut=shaping.same_shape_shortcut,
        fresh=True,
        can_fail=lambda x, axes: not axes.is_known,
        sympy=formulas.reducing(ufunc),
        symbolic_inputs=(0,),
    )


def lowest(dtype: DType) -> Any:
    return -math.inf if dtype.is_floating else int(dtype.min)


def _highest(dtype: DType) -> Any:
    return math.inf if dtype.is_floating else int(dtype.max)


SUM = reduction("Sum", NUMBERS, "add", ADDING.step, lambda dtype: 0)
PROD = reduction("Prod", NUMBERS, "multiply", expressions.multiply, lambda dtype: 1)
MAX = reduction("Max", REALS, "maximum", functions.maximum, lowest)
MIN = reduction("Min", REALS, "minimum", functions.minimum, _highest)


def _winners(result: Any, x: Any, axes: Any) -> Any:
    reduced = specs.normal_axes(np.ravel(axes).tolist(), np.ndim(x))
    return x == np.reshape(result, [1 if k in reduced else n for k, n in enumerate(np.shape(x))])


MAX.piece = MIN.piece = _winners
ALL = reduction("All", BOOL, "logical_and", bit_and, lambda dtype: True)
ANY = reduction("Any", BOOL, "logical_or", bit_or, lambda dtype: False)


def widened(x: Tensor) -> Tensor:
    """`x`, or for float16, whose sums soon overflow, `x` in float32."""
    return cast(x, dtypes.float32) if x.dtype is dtypes.float16 else x


def without_kept_axes(reduced: Tensor, axes: Tensor) -> Tensor:
    """A result that was computed with `keep_dims`, without those axes of size 1."""
    return MAX(reduced, axes, keep_dims=False)


def reduced_count(x: Tensor, reduced: Tensor, dtype: DType) -> Tensor:
    """How many elements of `x` went into each element of a reduction of it."""
    sizes = [shaping.size(tensor, out_type=dtypes.int64) for tensor in (x, reduced)]
    return cast(sizes[0] // maximum(sizes[1], 1), dtype)


def _expand_mean(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    wide = dtypes.int64 if x.dtype.is_integer else dtypes.float32 if x.dtype.size < 4 else x.dtype
    total = SUM(cast(x, wide), axes, keep_dims=keep_dims)
    count = reduced_count(x, total, wide)
    return cast(
        total / count if wide.is_inexact else truncatediv(total, maximum(count, 1)), x.dtype
    )


MEAN = Composite(
    "Mean",
    _expand_mean,
    infer=lambda x, axes, *, keep_dims: reduced_spec(x, axes, keep_dims, NUMBERS),
    batching=along_axes,
)


def reduce(
    definition: Definition, x: Any, axis: Any, keepdims: bool | None, name: str | None, **more: Any
) -> Tensor:
    """Build a reduction over `axis`, or over every axis if that is None."""
    if isinstance(keepdims, str):
        raise TypeError(f"keepdims must be a bool, not {keepdims!r}. Give a name by keyword.")
    x = as_tensor(x)
    if axis is not None:
        return definition(x, as_indices(axis), keep_dims=bool(keepdims), name=name, **more)
    axes = sources.range(shaping.rank(x)) if x.spec.rank is None else range(x.spec.rank)
    result = definition(x, as_indices(axes), keep_dims=bool(keepdims), name=name, **more)
    if not keepdims:
        refine_shape(result, [])
    return result


class Reduce(Protocol):
    def __call__(
        self, input_tensor: Any, axis: Any = ..., keepdims: Any = ..., name: str | None = ...
    ) -> Tensor: ...


def _published(definition: Definition, summary: str, call: str, output: str) -> Reduce:
    takes_flags = definition in (ALL, ANY)

    def function(
        input_tensor: Any, axis: Any = None, keepdims: bool | None = None, name: str | None = None
    ) -> Tensor:
        if takes_flags and isinstance(input_tensor, list | tuple):  # An empty list holds bools.
            input_tensor = convert_to_tensor(input_tensor, preferred_dtype=dtypes.bool)
        return reduce(definition, input_tensor, axis, keepdims, name)

    return with_example(function, summary, call, output)


reduce_sum = _published(
    SUM,
    "Return the sum over the given axes, or over all.",
    "reduce_sum([[1, 2], [3, 4]], 0)",
    "[4, 6]",
)
reduce_mean = _published(
    MEAN,
    "Return the mean over the given axes, or over all. For integers it is cut toward 0.",
    "reduce_mean([1.0, 2.0])",
    "1.5",
)
reduce_prod = _published(
    PROD,
    "Return the product over the given axes, or over all. Its derivatives are right at zeros too.",
    "reduce_prod([[1, 2], [3, 4]], 0)",
    "[3, 8]",
)
reduce_max = _published(
    MAX,
    "Return the largest element over the given axes. Ties share the gradient equally.",
    "reduce_max([1, 3, 2])",
    "3",
)
reduce_min = _published(
    MIN,
    "Return the smallest element over the given axes. Ties share the gradient equally.",
    "reduce_min([2, 1, 3])",
    "1",
)
reduce_all = _published(
    ALL,
    "Return whether every element holds, over the given axes.",
    "reduce_all([True, False])",
    "False",
)
reduce_any = _published(
    ANY,
    "Return whether some element holds, over the given axes.",
    "reduce_any([True, False])",
    "True",
)


@public
def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    *,
    input: Any = None,
) -> Tensor:
    """Return how many elements are not 0, False or the empty string, over the given axes.

    >>> print(tf.count_nonzero([0.0, 2.0, -1.0]).eval())
    2
    """
    with name_scope(name, "count_nonzero"):
        x = as_tensor(either("input_tensor", input_tensor, "input", input))
        is_nonzero = not_equal(x, sources.zeros([], x.dtype))
        return cast(reduce_sum(cast(is_nonzero, dtypes.int64), axis, keepdims), dtype)


def kept_axes(rank: Array, axes: Array) -> Array:
    named = np.lib.array_utils.normalize_axis_tuple(np.ravel(axes).tolist(), int(rank))
    return np.array([axis for axis in range(int(rank)) if axis not in named], np.int32)


def _infer_kept_axes(rank: Spec, axes: Spec) -> Spec:
    sizes = None if rank.integers is None else (None,) * rank.integers[0]
    kept = reduced_spec(rank.like(sizes), axes, False, dtypes.INDICES)
    return Spec(dtypes.int32, (kept.rank,))


KEPT_AXES = Primitive("KeptAxes", _infer_kept_axes, numpy=kept_axes, fresh=True, can_fail=True)
"""The axes, in order, that a reduction over `axes` leaves of a tensor of some rank."""


def broadcast_axes(large: Sequence[int], small: Sequence[int]) -> tuple[int, ...]:
    """The axes along which `small` was repeated to make `large`."""
    padded = [1] * (len(large) - len(small)) + list(small)
    if len(small) > len(large) or any(
        m != n and m != 1 for m, n in zip(padded, large, strict=True)
    ):
        raise ValueError(f"shape {tuple(small)} does not broadcast to {tuple(large)}")
    return tuple(
        k for k, size in enumerate(large) if k < len(large) - len(small) or padded[k] != size
    )


def sum_to(x: Array, shape: Array) -> Array:
    sizes = tuple(shape.tolist())
    if x.shape == sizes:
        return x
    wide = np.result_type(x, np.float64) if x.dtype.kind in "fc" else x.dtype
    total = x.sum(broadcast_axes(x.shape, sizes), wide)
    return np.asarray(total, x.dtype).reshape(sizes)


def _infer_sum_to(x: Spec, sizes: Spec) -> Spec:
    result = x.like(specs.sizes_from(sizes))
    if x.is_static and result.is_static:
        broadcast_axes(x.static_shape, result.static_shape)
    return result


def _spell_sum_to(x: Spec, sizes: Spec) -> str | None:
    if not x.is_static or sizes.integers is None:
        return None
    axes = broadcast_axes(x.static_shape, sizes.integers)
    if _summing_dtype(x, axes) is not x.dtype:
        return None
    return f"np.add.reduce({{0}}, {axes}, {{result_dtype}}).reshape({{result_shape}})"


def _sum_to_axes(result: Spec, x: Spec, _: Spec) -> tuple[Sequence[int], Fold]:
    return broadcast_axes(x.static_shape, result.static_shape), ADDING


def _native_sum_to(writer: Writer, result: Spec, x: Grid, _: Grid) -> Grid:
    """Where two sizes have different names, the run finds out whether to add along that axis."""
    lead = len(x.shape) - len(result.static_shape)
    kept = [1 if n == 1 else m for n, m in zip(result.static_shape, x.shape[lead:], strict=True)]
    part = (
        writer.folded(result.like(tuple(kept)), x, broadcast_axes(x.shape, kept), ADDING)
        if x.shape != tuple(kept)
        else x
    )
    for axis, wanted in enumerate(result.static_shape):
        if wanted != kept[axis]:
            source, kept[axis] = writer.reusable(part), wanted
            part = writer.allocate(result.like(tuple(kept)), addressable=True)
            with writer.when(expressions.equal(source.shape[axis], wanted)) as branch:
                writer.fill(part, source)
            with writer.into(branch.otherwise):
                total = result.like((*kept[:axis], 1, *kept[axis + 1 :]))
                writer.fill(part.viewed(total), writer.folded(total, source, [axis], ADDING))
    return part


def _sum_to_form(sympy: Any, x: Array, shape: Array) -> Array:
    return formulas.along(sympy.Add, x, broadcast_axes(x.shape, tuple(shape)), False).reshape(shape)


def _batched_sum_to(batch: Batch, x: Tensor, sizes: Tensor) -> Blocks:
    leading = range(1, 1 + (x.spec.rank or 0) - (batch.results[0].rank or 0))
    block = reduce_sum(batch.block(x), list(leading)) if leading else batch.block(x)
    return batch.again(block, batch.prefixed(batch.count, sizes))


SUM_TO = Primitive(
    "SumTo",
    _infer_sum_to,
    numpy=sum_to,
    batching=_batched_sum_to,
    spell=_spell_sum_to,
    native=_native_sum_to,
    reduces=_sum_to_axes,
    any_size=True,
    size_inputs=(1,),
    shortcut=shaping.same_shape_shortcut,
    symbolic_inputs=(0,),
    sympy=_sum_to_form,
)
"""Undoes a broadcast: sums its input down to a shape."""


class Shifted(NamedTuple):
    largest: Tensor
    is_masked: Tensor
    """Whether a row is -inf throughout."""
    weights: Tensor
    """exp(x - largest), and zeros for a masked row."""


def shifted(x: Tensor, axes: Tensor) -> Shifted:
    # As in `less_largest` of the softmax, the path through the largest restores digits of 1 - p.
    largest = MAX(x, axes, keep_dims=True)
    is_masked = equal(largest, -math.inf)
    return Shifted(largest, is_masked, exp(x - where_v2(is_masked, 0, largest)))


def _expand_log_sum_exp(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Tensor:
    wide = widened(x)
    largest, _, weights = shifted(wide, axes)
    # The largest term is exactly 1. Kept out of the sum, it cannot round the small ones away.
    is_largest = equal(wide, largest)
    ties = SUM(cast(is_largest, wide.dtype), axes, keep_dims=True) - 1
    others = SUM(where_v2(is_largest, 0, weights), axes, keep_dims=True)
    result = largest + log1p(ties + others)
    return cast(result if keep_dims else without_kept_axes(result, axes), x.dtype)


LOG_SUM_EXP = Composite(
    "ReduceLogSumExp",
    _expand_log_sum_exp,
    infer=lambda x, axes, *, keep_dims: reduced_spec(x, axes, keep_dims, FLOATS),
    sympy=formulas.log_sum_exp,
    batching=along_axes,
)


reduce_logsumexp = _published(
    LOG_SUM_EXP,
    "Return log(sum(exp(x))) over the given axes. A row of only -inf has a gradient of zero.",
    "reduce_logsumexp([[1000.0, -np.inf], [-np.inf, -np.inf]], 1)",
    "[1000.0, -inf]",
)
