"""Ops that make a tensor from nothing, or from a shape."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.errors import ResourceExhaustedError
from autodiff.base.shapes import as_shape
from autodiff.base.specs import Array, Spec
from autodiff.graph.definitions import Definition
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import init_scope
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.loops import expressions
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Place
from autodiff.loops.writer import Writer
from autodiff.ops.base import identities, shaping
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, from_array
from autodiff.ops.base.elementwise import cast

__all__ = [
    "constant",
    "fill",
    "ones",
    "ones_like",
    "placeholder",
    "placeholder_with_default",
    "range",
    "zeros",
    "zeros_like",
]

PLACEHOLDER = Definition("Placeholder", lambda *, dtype, shape: Spec(dtype, shape))


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """Return a tensor that each run must feed. None in `shape` is a size that may vary.

    >>> x = tf.placeholder(tf.float32, [None])
    >>> (2 * x).eval({x: [1, 2]})
    array([2., 4.], dtype=float32)
    """
    with init_scope():
        return PLACEHOLDER(dtype=dtypes.as_dtype(dtype), shape=as_shape(shape), name=name)


def _infer_default(x: Spec, *, shape: specs.Shape) -> Spec:
    specs.merge_shapes(x.shape, shape)
    return x.like(shape)


PLACEHOLDER_WITH_DEFAULT = Primitive(
    "PlaceholderWithDefault",
    _infer_default,
    numpy="{0}",
    shortcut=lambda *_, **__: 0,
    symbolic_inputs=(0,),
    batching=lambda batch, x, **_: batch.block(x),
)


@public
def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Return a tensor that a run may feed, and that is `input` otherwise.

    >>> x = tf.placeholder_with_default([1], [None])
    >>> x.eval().tolist(), x.eval({x: [2, 3]}).tolist()
    ([1], [2, 3])
    """
    x, sizes = as_tensor(input), as_shape(shape)
    result = PLACEHOLDER_WITH_DEFAULT(identities.with_shape(x, sizes), shape=sizes, name=name)
    result.spec = x.spec.like(sizes)  # The default's value must not be taken for the tensor's.
    return result


def constant(
    value: Any,
    dtype: Any = None,
    shape: Any = None,
    name: str | None = "Const",
    verify_shape: bool = False,
) -> Tensor:
    """Return a tensor of a fixed value. The last element fills what is left of `shape`.

    >>> tf.constant([1, 2], shape=[2, 2]).eval().tolist()
    [[1, 2], [2, 2]]
    """
    if isinstance(value, TensorLike):
        raise TypeError(f"constant takes a Python or NumPy value, not {value!r}. Use tf.identity.")
    wanted = None if dtype is None else dtypes.as_dtype(dtype)
    if wanted and isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        with np.errstate(all="ignore"):
            value = value if wanted is dtypes.string else value.astype(wanted.numpy)
    array = to_array(value, wanted)
    return from_array(array if shape is None else _padded(array, shape, verify_shape), name)


def _padded(array: Array, shape: Any, verify_shape: bool) -> Array:
    target = Spec(dtypes.as_dtype(array.dtype), as_shape(shape))
    if target.size is None:
        raise ValueError(f"A constant needs all of its sizes, not {shape}. Use tf.fill.")
    if array.ndim and array.size > target.size:
        raise ValueError(f"{array.size} elements do not fit a constant of shape {shape}.")
    if verify_shape and array.shape != target.shape:
        raise TypeError(f"Expected a value of shape {target.shape}, not {array.shape}.")
    try:
        result = np.empty(target.static_shape, array.dtype)
    except (MemoryError, ValueError):
        message = f"There is no memory for a constant of shape {shape}."
        raise ResourceExhaustedError(None, None, message) from None
    flat, given = result.reshape(-1), array.ravel()[: result.size]
    flat[: given.size] = given
    flat[given.size :] = given[-1:] if given.size else _unit(0, target.dtype)
    return result


def _infer_fill(sizes: Spec, value: Spec) -> Spec:
    specs.with_rank(value, 0, "the value")
    return value.like(specs.sizes_from(sizes))


FILL = Primitive(
    "Fill",
    _infer_fill,
    batching=lambda batch, sizes, value: batch.through(broadcast_to, value, sizes),
    numpy="np.full({0}, {1})",
    spell=lambda sizes, value: "np.full({result_shape}, {1})" if sizes.is_known else None,
    native=lambda writer, result, sizes, value: Lazy(result, lambda _: value[()], value),
    fresh=True,
    can_fail=lambda sizes, value: not sizes.is_known,
    symbolic_inputs=(1,),
    any_size=True,
    size_inputs=(0,),
)


@public
def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """Return a tensor of shape `dims` that holds one value throughout.

    >>> tf.fill([2], 7).eval().tolist()
    [7, 7]
    """
    return FILL(as_indices(dims), as_tensor(value), name=name)


def _unit(number: int, dtype: DType) -> Array:
    return to_array("" if dtype is dtypes.string and not number else np.array(number), dtype)


def _whole(size: Any) -> Any:
    """TensorFlow takes a whole float as a size, and scripts that compute `n / 2` lean on that."""
    return int(size) if isinstance(size, float | np.floating) and size.is_integer() else size


def _filled(shape: Any, number: int, dtype: Any, name: str) -> Tensor:
    value = _unit(number, dtypes.as_dtype(dtype))
    if isinstance(shape, list | tuple) or (isinstance(shape, np.ndarray) and shape.ndim):
        shape = list(map(_whole, shape))
    sizes = as_indices(shape)
    if sizes.spec.rank == 0:
        sizes = shaping.reshape(sizes, [1])
    return FILL(sizes, from_array(value), name=name)


@public
def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Return a tensor of zeros.

    >>> tf.zeros([2]).eval()
    array([0., 0.], dtype=float32)
    """
    return _filled(shape, 0, dtype, name or "zeros")


@public
def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """Return a tensor of ones.

    >>> tf.ones([2], tf.int32).eval().tolist()
    [1, 1]
    """
    return _filled(shape, 1, dtype, name or "ones")


@public
def zeros_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Return zeros in the shape of `tensor`.

    >>> tf.zeros_like([3, 4]).eval().tolist()
    [0, 0]
    """
    x = as_tensor(tensor)
    return _filled(shaping.shape(x), 0, dtype or x.dtype, name or "zeros_like")


@public
def ones_like(
    tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True
) -> Tensor:
    """Return ones in the shape of `tensor`.

    >>> tf.ones_like([3, 4]).eval().tolist()
    [1, 1]
    """
    x = as_tensor(tensor)
    return _filled(shaping.shape(x), 1, dtype or x.dtype, name or "ones_like")


def range_length(start: Any, limit: Any, delta: Any) -> int:
    if delta == 0 or (start > limit if delta > 0 else start < limit):
        raise ValueError(f"steps of {delta} do not lead from {start} to {limit}")
    if not isinstance(delta, np.ndarray | np.generic):  # The bounds may then be named sizes.
        return -((start - limit) // delta) if delta > 0 else -((limit - start) // -delta)  # type: ignore[no-any-return]
    if delta.dtype.kind != "f":
        return range_length(int(start), int(limit), int(delta))
    with np.errstate(all="ignore"):
        length = np.ceil(abs((limit - start) / delta))
    if not np.isfinite(length):
        raise ValueError(f"the steps of {delta} from {start} to {limit} cannot be counted")
    return int(length)


def range_array(start: Array, limit: Array, delta: Array) -> Any:
    length = range_length(start, limit, delta)
    steps = np.arange(length).astype(start.dtype)
    if len(steps) != length:  # NumPy gives an empty array for a length close to 2**63.
        raise MemoryError(f"there is no memory for a range of {length} numbers")
    return start + steps * delta


def _infer_range(*bounds: Spec) -> Spec:
    dtype = specs.same_dtype(*bounds, among=dtypes.REALS)
    for bound in bounds:
        specs.with_rank(bound, 0, "each of start, limit and delta")
    if not all(bound.is_known for bound in bounds):
        return Spec(dtype, (None,))
    numbers = (x.value if dtype.is_floating else (x.entries or ())[0] for x in bounds)
    return Spec(dtype, (range_length(*numbers),))


def _native_range(writer: Writer, result: Spec, start: Grid, limit: Grid, delta: Grid) -> Grid:
    def element(place: Place) -> Any:
        return writer.compute(start[()] + expressions.cast(place[0], result.dtype) * delta[()])

    return Lazy(result, element, start, delta)


RANGE = Primitive(
    "Range",
    _infer_range,
    numpy=range_array,
    native=_native_range,
    fresh=True,
    can_fail=True,
    any_size=True,
    size_inputs=(0, 1),
)


@public
def range(
    start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range"
) -> Tensor:
    """Return the numbers from `start` up to, but without, `limit`.

    >>> tf.range(1, 7, 2).eval().tolist()
    [1, 3, 5]
    """
    bounds = (0, start, delta) if limit is None else (start, limit, delta)
    if dtype is None:
        widening = [dtypes.int32, dtypes.int64, *dtypes.FLOATS]
        found = [x.dtype if isinstance(x, TensorLike) else to_array(x).dtype for x in bounds]
        dtype = max(
            map(dtypes.as_dtype, found), key=lambda d: widening.index(d) if d in widening else 0
        )
    dtype = dtypes.as_dtype(dtype)
    return RANGE(*(cast(as_tensor(x, dtype), dtype) for x in bounds), name=name)
