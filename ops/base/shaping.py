"""Ops that ask for a shape, give the same elements another one, or reorder the axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.internals import internals
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.batches import Batch, Blocks, along_axes
from autodiff.graph.bundles import Bundle
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import HOOKS, Tensor
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Place
from autodiff.loops.sizing import larger
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj_if
from autodiff.ops.base.conversion import as_indices, as_tensor, convert_to_tensor, required_value
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast

__all__ = ["expand_dims", "rank", "reshape", "shape", "shape_n", "size", "squeeze", "transpose"]


def same_shape_shortcut(result: Spec, x: Spec, *_: Spec, **__: Any) -> int | None:
    return 0 if result.is_static and result.shape == x.shape else None


def fits_target_shortcut(result: Spec, x: Spec, sizes: Spec) -> int | None:
    """A size that only the run knows must be checked there, whatever it has to be."""
    return same_shape_shortcut(result, x) if sizes.is_known else None


def _shape_query(name: str, numpy: str, infer: Any) -> Primitive:
    def checked(x: Spec, *, out_type: DType) -> Spec:
        result = Spec(out_type, *infer(x))
        specs.same_dtype(result, among=dtypes.INDICES)
        for size in result.entries or ():
            if size is not None and size > out_type.max:
                raise ValueError(f"{out_type.name} cannot hold the size {size}")
        return result

    def native(writer: Writer, result: Spec, x: Grid, **_: Any) -> Grid:
        output = writer.allocate(result)
        for position, size in enumerate(infer(x.spec)[1]):
            writer.assign(output[[position] * len(output.shape)], size)
        return output

    return Primitive(
        name, checked, numpy=numpy, native=native, any_size=True, fresh=True, reads_only_shape=True
    )


def _one(number: int | None) -> tuple[Shape, Shape]:
    return (), None if number is None else (number,)


SHAPE = _shape_query("Shape", "np.array({0}.shape, {out_type})", lambda x: ((x.rank,), x.shape))
SIZE = _shape_query("Size", "{out_type}({0}.size)", lambda x: _one(x.size))
RANK = _shape_query("Rank", "{out_type}({0}.ndim)", lambda x: _one(x.rank))


def known_count(count: Spec, what: str, among: tuple[DType, ...] = dtypes.INDICES) -> int | None:
    """The number that a scalar holds, if that is known. It must not be negative."""
    specs.same_dtype(count, among=among)
    specs.with_rank(count, 0, what)
    if count.integers is not None and count.integers[0] < 0:
        raise ValueError(f"{what} must not be negative, but is {count.integers[0]}")
    return None if count.integers is None else count.integers[0]


def cast_counts(counts: Tensor, dtype: DType, what: str, name: str | None = None) -> Tensor:
    """`cast`, for integers that must not wrap round."""
    if counts.dtype.size > dtype.size:
        fits = (counts >= dtype.min) & (counts <= dtype.max)
        counts = require(fits, counts, f"{what} must fit in {dtype.name}")
    return cast(counts, dtype, name)


def _ask(query: Primitive, x: Any, out_type: Any, name: str | None) -> Tensor:
    dtype = dtypes.as_dtype(out_type)
    if isinstance(x, Bundle) and (sizes := getattr(x, "dense_shape", None)) is not None:
        if query is SHAPE:
            return cast_counts(sizes, dtype, "the sizes of a sparse tensor", name)
        if query is RANK:
            return size(sizes, name)
        # A broadcast scalar has the shape, and takes no memory.
        x = HOOKS.broadcast_to(False, sizes)
    x = as_tensor(x)
    (result,) = query.checked_outputs([x.spec], {"out_type": dtype}, name)
    if result.is_known:
        known = convert_to_tensor(result.value, name=name or query.name)
        internals(known.op).measured = x
        return known
    return query(x, out_type=dtype, name=name)


@public
def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """Return the run-time shape, as a vector.

    >>> tf.shape(tf.zeros([2, 3])).eval()
    array([2, 3], dtype=int32)
    """
    return _ask(SHAPE, input, out_type or dtypes.int32, name)


@public
def shape_n(input: Any, out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """Return the shape of each tensor of a list.

    >>> [s.eval().tolist() for s in tf.shape_n([tf.zeros([2]), tf.zeros([])])]
    [[2], []]
    """
    return [shape(x, name, out_type) for x in input]


@public
def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """Return the number of elements.

    >>> print(tf.size(tf.zeros([2, 3])).eval())
    6
    """
    return _ask(SIZE, input, out_type or dtypes.int32, name)


@public
def rank(input: Any, name: str | None = None) -> Tensor:
    """Return the number of axes.

    >>> print(tf.rank(tf.zeros([2, 3])).eval())
    2
    """
    return _ask(RANK, input, dtypes.int32, name)


def reshaped(writer: Writer, result: Spec, x: Grid, *_: Grid, **__: Any) -> Grid:
    """The native form of any op that keeps the elements in their order."""
    sizes = result.static_shape
    if not isinstance(x, Lazy) or [n for n in sizes if n != 1] != [n for n in x.shape if n != 1]:
        return writer.stored(x).viewed(result)

    def element(place: Place) -> Any:
        moving = (index for index, n in zip(place, sizes, strict=True) if n != 1)
        return x[[0 if n == 1 else next(moving) for n in x.shape]]

    return Lazy(result, element, x)


def spelled(template: str) -> Any:
    """Writes the result's shape out in the source, where it is known."""
    return lambda x, sizes: template if x.is_static and sizes.is_known else None


def rearrangement(name: str, infer: Callable[..., Spec], **forms: Any) -> Primitive:
    """Declare an op that only moves elements, as its second input of sizes or axes says."""

    def can_fail(x: Spec, how: Spec) -> bool:
        return not how.is_known

    return Primitive(name, infer, constant_inputs=(1,), moves=(0,), can_fail=can_fail, **forms)


def _infer_reshape(x: Spec, target: Spec) -> Spec:
    specs.same_dtype(target, among=dtypes.INDICES)
    sizes = target.as_sizes
    if sizes is None:
        return x.like(None)
    given: list[Any] = list(sizes)
    if -1 in given:
        given.remove(-1)
    if any(n is not None and n < 0 for n in given):
        raise ValueError(f"in the shape {list(sizes)}, only one size may be -1 and none below it")
    if given.count(None) == 1 and len(given) == len(sizes) and x.size:
        sizes = tuple(-1 if n is None else n for n in sizes)
        given.remove(None)
    if x.size is None or None in sizes:
        return x.like(tuple(None if n == -1 else n for n in sizes))
    have, others = x.size, math.prod(given)
    if len(given) < len(sizes) and others == 0:  # The -1 is settled among the sizes other than 0.
        have, others = (math.prod(larger(n, 1) for n in ns) for ns in (x.static_shape, given))
    result = x.like(tuple(have // max(others, 1) if n == -1 else n for n in sizes))
    if result.size != x.size:
        raise ValueError(f"{x.size} elements do not fill the shape {list(sizes)}")
    return result


def reshape_array(x: Array, shape: Array) -> Array:
    sizes = np.ravel(shape).tolist()
    if min(sizes, default=0) < -1:
        raise ValueError(f"the shape {sizes} has a size below -1")
    if x.size == 0 and 0 in sizes and sizes.count(-1) == 1:
        have, others = (np.prod([n for n in ns if n > 0], dtype=int) for ns in (x.shape, sizes))
        sizes[sizes.index(-1)] = have // others
    return x.reshape(sizes)


def _batched_reshape(batch: Batch, x: Tensor, target: Tensor) -> Blocks:
    sizes, (result,) = batch.prefixed(batch.count, target), batch.results
    if result.is_static:  # With no elements, nothing would tell the size of a -1.
        sizes = as_indices([batch.count, *result.static_shape])
    return batch.again(batch.block(x), sizes)


RESHAPE = rearrangement(
    "Reshape",
    _infer_reshape,
    batching=_batched_reshape,
    numpy=reshape_array,
    spell=spelled("{0}.reshape({result_shape})"),
    native=reshaped,
    shortcut=fits_target_shortcut,
    any_size=True,
    size_inputs=(1,),
)


@public
def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """Return the elements in another shape, of which one size may be -1.

    >>> tf.reshape([1, 2, 3, 4], [2, -1]).eval().tolist()
    [[1, 2], [3, 4]]
    """
    return RESHAPE(as_tensor(tensor), as_indices(shape), name=name)


def _infer_expand_dims(x: Spec, axes: Spec) -> Spec:
    specs.same_dtype(axes, among=dtypes.INDICES)
    if x.shape is None or axes.size is None:
        return x.like(None)
    new_rank = len(x.shape) + axes.size
    if axes.integers is None:
        return x.like((None,) * new_rank)
    new, old = specs.normal_axes(axes.integers, new_rank), iter(x.shape)
    return x.like(tuple(1 if axis in new else next(old) for axis in range(new_rank)))


EXPAND_DIMS = rearrangement(
    "ExpandDims",
    _infer_expand_dims,
    batching=along_axes,
    numpy="np.expand_dims({0}, tuple(np.ravel({1})))",
    spell=spelled("{0}.reshape({result_shape})"),
    native=reshaped,
    shortcut=same_shape_shortcut,
    any_size=True,
)
"""Unlike the public function it takes several axes, which undoes a reduction over them."""


@public
def expand_dims(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return the tensor with a new axis of size 1.

    >>> tf.expand_dims([1, 2], -1).shape.as_list()
    [2, 1]
    """
    if axis is None:
        raise ValueError("expand_dims needs an axis.")
    axis = as_indices(axis)
    if axis.spec.size not in (None, 1):
        raise ValueError(f"expand_dims takes one axis, not {axis.spec.size}.")
    if axis.spec.size is None:
        axis = reshape(axis, [])
    return EXPAND_DIMS(as_tensor(input), axis, name=name)


def _infer_squeeze(x: Spec, *, squeeze_dims: tuple[int, ...]) -> Spec:
    if x.shape is None or not (squeeze_dims or x.is_static):
        return x.like(None)
    axes = {specs.normal_axis(axis, len(x.shape)) for axis in squeeze_dims}
    for axis in axes:
        if x.shape[axis] not in (None, 1):
            raise ValueError(f"axis {axis} has size {x.shape[axis]}, not 1")
    kept = (n for axis, n in enumerate(x.shape) if (axis not in axes if axes else n != 1))
    return x.like(tuple(kept))


def _batched_squeeze(batch: Batch, x: Tensor, *, squeeze_dims: tuple[int, ...]) -> Blocks:
    axes = squeeze_dims or [axis for axis, n in enumerate(x.spec.shape or ()) if n == 1]
    moved = tuple(axis + 1 if axis >= 0 else axis for axis in axes)
    return batch.again(batch.block(x), squeeze_dims=moved) if moved else batch.block(x)


SQUEEZE = Primitive(
    "Squeeze",
    _infer_squeeze,
    batching=_batched_squeeze,
    numpy="np.squeeze({0}, {squeeze_dims} or None)",
    spell=lambda x, **_: "{0}.reshape({result_shape})" if x.is_static else None,
    native=reshaped,
    shortcut=same_shape_shortcut,
    moves=(0,),
    any_size=True,
)


@public
def squeeze(input: Any, axis: Any = None, name: str | None = None) -> Tensor:
    """Return the tensor without the given axes of size 1, or without all of them.

    >>> tf.squeeze(tf.zeros([1, 2, 1])).shape.as_list()
    [2]
    """
    given = [] if axis is None else required_value(as_indices(axis), "The axis of squeeze")
    axes = tuple(dict.fromkeys(np.ravel(given).tolist()))
    return SQUEEZE(as_tensor(input), squeeze_dims=axes, name=name)


def _infer_transpose(x: Spec, order: Spec) -> Spec:
    specs.same_dtype(order, among=dtypes.INDICES)
    (count,) = specs.with_rank(order, 1, "perm")
    if count is None:
        return x.like(None if x.shape is None else (None,) * len(x.shape))
    sizes = specs.with_rank(x, count, f"with a perm of {count} axes, the input")
    if order.integers is None:
        return x.like((None,) * count)
    return x.like(tuple(sizes[axis] for axis in specs.normal_axes(order.integers, count)))


def _native_transpose(writer: Writer, result: Spec, x: Grid, order: Grid) -> Grid:
    axes = specs.normal_axes(order.spec.integers or (), len(x.shape))
    return Lazy(result, lambda place: x[[place[axes.index(k)] for k in range(len(axes))]], x)


TRANSPOSE = rearrangement(
    "Transpose",
    _infer_transpose,
    batching=lambda batch, x, order: batch.again(
        batch.block(x), batch.prefixed(0, batch.axes(order))
    ),
    numpy="np.transpose({0}, {1})",
    spell=lambda x, order: f"{{0}}.transpose({order.integers})" if order.is_known else None,
    native=_native_transpose,
    shortcut=lambda result, x, order: 0 if order.integers == tuple(range(x.rank or 0)) else None,
    any_size=True,
)

REVERSED_AXES = Primitive(
    "ReversedAxes",
    lambda x: Spec(dtypes.int32, (x.rank,), None if x.rank is None else tuple(range(x.rank))[::-1]),
    numpy="np.arange({0}.ndim - 1, -1, -1, dtype=np.int32)",
    fresh=True,
    reads_only_shape=True,
    sympy=lambda sympy, x: np.arange(x.ndim, dtype=np.int32)[::-1],
    symbolic_inputs=(0,),
)


def reversed_axes(x: Tensor) -> Tensor:
    """The numbers of the axes of `x`, from the last to the first."""
    return REVERSED_AXES(x) if x.spec.rank is None else as_indices(range(x.spec.rank)[::-1])


@public
def transpose(
    a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False
) -> Tensor:
    """Return the tensor with its axes in the order `perm`, or reversed.

    >>> tf.transpose([[1, 2, 3]]).shape.as_list()
    [3, 1]
    """
    x = as_tensor(a)
    x = conj_if(conjugate, x)
    return TRANSPOSE(x, reversed_axes(x) if perm is None else as_indices(perm), name=name)
