"""From NumPy's arguments to tensors, and from tensors to its results."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from autodiff.base import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.complex_numbers import real
from autodiff.ops.base.conversion import from_array
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import not_equal
from autodiff.ops.base.shaping import shape
from autodiff.tracing import nests
from autodiff.tracing.cells import constant_of
from autodiff.tracing.trace import current
from autodiff.tracing.values import (
    HELD,
    Scalar,
    Traced,
    TracedArray,
    is_python_number,
    known_array,
    new_array,
)

DType = np.dtype[Any]
NO_VALUE: Any = np._NoValue  # noqa: SLF001
INT64, FLOAT64, BOOL = np.dtype(np.int64), np.dtype(np.float64), np.dtype(bool)
_PLAIN = (bool, int, float, complex, range, np.ndarray)


def is_given(value: Any) -> bool:
    return value is not None and value is not NO_VALUE


def is_nested(value: Any) -> bool:
    return type(value) is list or nests.is_tuple(value)


def is_plain(*values: Any) -> bool:
    """Whether they are the same in every call."""
    return all(x.is_known for x in nests.parts(values) if isinstance(x, Traced))


def plain(value: Any) -> Any:
    """The nest with real values, under guards. It is refused if that would drop a derivative."""

    def real_value(x: Any) -> Any:
        if isinstance(x, Traced) and x.is_differentiated:
            raise TypeError("one of its arguments must be a constant")
        return x.settled() if isinstance(x, Traced) else x

    return nests.mapped(real_value, value)


def _checked(value: Any) -> Any:
    """A subclass of `ndarray`, or another library's array, has a meaning of its own."""
    if not (type(value) in _PLAIN or isinstance(value, np.generic | Traced)):
        raise TypeError(f"it is given a {type(value).__name__}, so convert that with np.asarray")
    return value


def dtype_of(value: Any) -> DType:
    if isinstance(value, Traced):
        return value.dtype
    if is_nested(value):
        return np.result_type(*{dtype_of(x) for x in value} or [float])
    return np.asarray(_checked(value)).dtype


def operand_type(value: Any) -> Any:
    """For NumPy's promotion: a dtype, or the class of a Python number, which yields to any."""
    is_weak = is_python_number(value) and value.__class__ is not bool
    return value.__class__ if is_weak else dtype_of(value)


def common_dtype(*values: Any) -> DType:
    kinds = map(operand_type, values)
    return np.result_type(*(kind() if isinstance(kind, type) else kind for kind in kinds))


def inexact(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else FLOAT64


def held(dtype: Any) -> dtypes.DType:
    if np.dtype(dtype) not in HELD:
        raise TypeError(f"traced arrays cannot hold {np.dtype(dtype)}")
    return dtypes.as_dtype(np.dtype(dtype))


def converted(x: Tensor, dtype: Any) -> Tensor:
    """As `astype` does."""
    wanted = held(dtype)
    if x.dtype.is_complex and not wanted.is_complex:
        return not_equal(x, 0) if wanted.is_bool else cast(real(x), wanted)
    return cast(x, wanted)


def tensor(value: Any, dtype: Any = None) -> Tensor:
    if isinstance(value, TracedArray) and value.is_known and dtype is not None:
        return constant_of(value.known().astype(dtype))
    if isinstance(value, Traced):
        if isinstance(value, Scalar) and value.span and dtype is not None:
            _demand_fit(value, np.dtype(dtype))
        return value.tensor if dtype is None else converted(value.tensor, dtype)
    if is_nested(value) and not is_plain(value):
        own = dtype_of(value) if dtype is None else dtype
        return stack([tensor(x, own) for x in value])
    own = np.array(nests.mapped(lambda x: plain(_checked(x)), value), dtype)
    held(own.dtype)
    return constant_of(own) if own.ndim else from_array(own)


def _demand_fit(value: Scalar, dtype: DType) -> None:
    if (
        dtype.kind in "iu"
        and value.span
        and not value.span.is_within(*(ends := (np.iinfo(dtype).min, np.iinfo(dtype).max)))
    ):
        current().demand(
            (value.tensor >= ends[0]) & (value.tensor <= ends[1]),
            f"an integer does not fit {dtype}",
        )


def tensors(*values: Any, dtype: Any = None) -> list[Any]:
    """In their common dtype."""
    own = common_dtype(*values) if dtype is None else dtype
    return [tensor(value, own) for value in values]


def array(value: Any) -> Any:
    """A `TracedArray`, as `np.asarray` gives it. A rule uses it as it would one of NumPy's."""
    if isinstance(value, TracedArray):
        return value
    if is_plain(value):
        return known_array(np.array(nests.mapped(lambda x: plain(_checked(x)), value)))
    return new_array(tensor(value))


def fresh(x: Tensor, *like: Any) -> Any:
    """A new array. NumPy lays it out as the arrays that it is computed from."""
    is_in_order = all(one.is_in_order for one in like if isinstance(one, TracedArray))
    return new_array(x, () if is_in_order else None)


def result(x: Tensor, *like: Any) -> Any:
    return Scalar(x) if x.spec.rank == 0 else fresh(x, *like)


def delivered(x: Tensor, out: Any, *like: Any, casting: Any = "same_kind") -> Any:
    """The result of a function that takes `out=`."""
    out = out[0] if type(out) is tuple else out
    if out is None:
        return result(x, *like)
    if not isinstance(out, TracedArray) or not np.can_cast(x.dtype.numpy, out.dtype, casting):
        raise TypeError("the result does not fit out=")
    if len(x.shape) > out.ndim:
        raise ValueError("out= has too few axes")
    out.assign(converted(x, out.dtype))
    return out


def size_of(size: Any) -> Any:
    """An integer where that is the same in most calls, and else an int64 tensor."""
    if not isinstance(size, Traced) or size.is_known or current().is_steady(size.tensor):
        return operator.index(size)
    if size.dtype.kind not in "iu" or size.tensor.spec.rank:
        raise TypeError("a size must be an integer")
    return cast(size.tensor, dtypes.int64)


def sizes_of(sizes: Any) -> list[Any]:
    is_single = not is_nested(sizes) and not getattr(sizes, "ndim", 0)
    return [size_of(size) for size in ([sizes] if is_single else sizes)]


def shape_tensor(sizes: Sequence[Any]) -> Tensor:
    if any(isinstance(size, Tensor) for size in sizes):
        return stack(
            [x if isinstance(x, Tensor) else from_array(np.array(x, INT64)) for x in sizes]
        )
    return from_array(np.array(sizes, INT64))


def static_sizes(sizes: Iterable[Any]) -> tuple[int | None, ...]:
    return tuple(None if isinstance(size, Tensor) or size < 0 else size for size in sizes)


def dimensions(x: Tensor) -> list[Any]:
    """Its sizes, as `size_of` gives them."""
    assert x.spec.shape is not None
    found = None if x.spec.is_static else shape(x, out_type=dtypes.int64)
    return [found[k] if n is None else n for k, n in enumerate(x.spec.shape)]  # type: ignore[index]


def stretched_to(x: Tensor, sizes: Sequence[Any]) -> Tensor:
    if x.spec.is_static and x.spec.shape == static_sizes(sizes):
        return x
    return with_shape(broadcast_to(x, shape_tensor(sizes)), static_sizes(sizes))


def broadcast(*given: Tensor) -> list[Any]:
    if all(x.spec.is_static for x in given):
        sizes: Sequence[Any] = np.broadcast_shapes(*(x.spec.static_shape for x in given))
    else:
        blanks = (broadcast_to(False, shape(x)) for x in given)
        sizes = dimensions(_union(*blanks))
    return [stretched_to(x, sizes) for x in given]


def _union(first: Tensor, *others: Tensor) -> Tensor:
    return first | _union(*others) if others else first


def axes_of(axis: Any, rank: int) -> list[int]:
    """All of them for None."""
    return list(range(rank) if axis is None else normalize_axis_tuple(plain(axis), rank))


def axis_of(axis: Any, rank: int) -> int:
    return axes_of(operator.index(axis), rank)[0]


def steadied(x: Tensor) -> Tensor:
    """With a static shape, under a guard, if that is likely to last."""
    trace = current()
    return (
        with_shape(x, trace.peek(x).shape)
        if not x.spec.is_static and trace.is_steady(x) and trace.guarded(shape(x)) is not None
        else x
    )


def unsupported(**options: Any) -> None:
    """Raise for any of these that is true."""
    for name, is_used in options.items():
        if is_used:
            raise TypeError(f"this use of {name}= is not supported")
