"""What is known about a value before it is computed, and the algebra of partly known shapes.

The graph and the compiler share these, so one shape rule for each op serves both.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from autodiff.base import dtypes
from autodiff.base.dtypes import DType

Array = NDArray[Any]
Sizes = tuple[int | None, ...]
Shape = Sizes | None

MOST_ENTRIES = 64
HIGHEST_RANK = 32
"""NumPy broadcasts and iterates over no more axes than this."""


class Spec(NamedTuple):
    """The type of a tensor or, where `depth` is above 0, of a list of them.

    Lists are the stacks of loops and the storage of `TensorArray`s. For a list, `dtype`, `shape`
    and `entries` describe each of its innermost elements.
    """

    dtype: DType
    shape: Shape
    entries: tuple[Any, ...] | None = None
    """The flattened elements of a small value, such as a shape, with None for each unknown one."""
    depth: int = 0
    length: int | None = None
    blank: bool = False
    """No value gets here: the list has no element yet, or the branch that makes it is not taken."""

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)

    @property
    def is_static(self) -> bool:
        return self.shape is not None and None not in self.shape

    @property
    def static_shape(self) -> tuple[int, ...]:
        assert self.is_static, self
        return self.shape  # type: ignore[return-value]

    @property
    def size(self) -> int | None:
        return math.prod(self.shape) if self.is_static else None  # type: ignore[arg-type]

    @property
    def least_size(self) -> int:
        """The fewest elements that it may have: none, unless its shape is static."""
        return math.prod(self.shape) if self.is_static else 0  # type: ignore[arg-type]

    @property
    def least_bytes(self) -> int:
        return self.least_size * self.dtype.size

    @property
    def is_known(self) -> bool:
        return self.entries is not None and None not in self.entries and not self.depth

    @property
    def value(self) -> Array | None:
        if not self.is_known:
            return None
        return np.array(self.entries, self.dtype.numpy).reshape(self.static_shape)

    @property
    def integers(self) -> tuple[int, ...] | None:
        """The elements, if all of them are known."""
        return self.entries if self.is_known else None

    @property
    def as_sizes(self) -> Shape:
        """The shape that this integer vector holds."""
        if self.rank is not None and self.rank > 1:
            raise ValueError(f"a shape must be a vector, not {self}")
        if self.entries is not None:
            return self.entries
        return None if self.size is None else (None,) * self.size

    def like(self, shape: Shape) -> Spec:
        """A tensor of this dtype and another shape."""
        return Spec(self.dtype, shape)

    def without_entries(self) -> Spec:
        return self if self.entries is None else self._replace(entries=None)

    def __str__(self) -> str:
        return "list of " * self.depth + f"{self.dtype.name} {describe_shape(self.shape)}"


def spec_of(array: Array | np.generic) -> Spec:
    """The spec of a constant."""
    dtype = dtypes.as_dtype(array.dtype)
    if dtype.is_floating:
        # Entries are compared with ==, which would confuse the two zeros and never match a NaN.
        number = float(array) if array.ndim == 0 else math.nan
        small = math.isfinite(number) and (number != 0 or math.copysign(1, number) > 0)
    else:
        small = (dtype.is_integer or dtype.is_bool) and array.size <= MOST_ENTRIES
    return Spec(dtype, array.shape, tuple(array.ravel().tolist()) if small else None)


def least_shape(shape: Shape) -> tuple[int, ...]:
    """The shape of the smallest array that fits."""
    return tuple(0 if size is None else size for size in shape or ())


def describe_shape(shape: Shape) -> str:
    if shape is None:
        return "<unknown>"
    sizes = ", ".join("?" if size is None else str(size) for size in shape)
    return f"({sizes},)" if len(shape) == 1 else f"({sizes})"


def compatible(a: Shape, b: Shape) -> bool:
    """Whether one array could have both shapes."""
    if a is None or b is None:
        return True
    return len(a) == len(b) and all(
        m is None or n is None or m == n for m, n in zip(a, b, strict=True)
    )


def merge_shapes(a: Shape, b: Shape) -> Shape:
    """What is known of an array that has both shapes."""
    if not compatible(a, b):
        raise ValueError(f"shapes {describe_shape(a)} and {describe_shape(b)} are not compatible")
    if a is None or b is None:
        return b if a is None else a
    return tuple(n if m is None else m for m, n in zip(a, b, strict=True))


def join_shapes(a: Shape, b: Shape) -> Shape:
    """What is known of an array that has one shape or the other."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(m if m == n else None for m, n in zip(a, b, strict=True))


def join(a: Spec, b: Spec) -> Spec:
    """What is known of a value that is one or the other."""
    length = a.length if a.length == b.length else None
    if a.blank or b.blank:
        return (b if a.blank else a)._replace(length=length)
    entries = join_shapes(a.entries, b.entries) if a.shape == b.shape else None
    if entries and all(entry is None for entry in entries):
        entries = None
    return Spec(a.dtype, join_shapes(a.shape, b.shape), entries, a.depth, length)


def separately(rule: Callable[..., int | None], *sizes: Any) -> int | None:
    """`rule(*sizes)`, for one axis. The cases of named sizes then add up, and do not multiply."""
    for size in sizes:
        if hasattr(size, "path"):
            return size.path.separately(rule, sizes)  # type: ignore[no-any-return]
    return rule(*sizes)


def broadcast_shapes(*shapes: Shape) -> Shape:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        return None
    first = known[0]  # Asking whether named sizes are equal would take a case for each answer.
    if all(len(x) == len(first) and all(map(operator.is_, x, first)) for x in known):
        return first

    def along_axis(*sizes: int | None) -> int | None:
        larger = 1
        for size in sizes:
            if size is None or size == larger or size == 1:
                continue
            if larger != 1:
                shown = " and ".join(map(describe_shape, known))
                raise ValueError(f"shapes {shown} do not broadcast")
            larger = size
        return None if None in sizes and larger == 1 else larger

    rank = max(map(len, known))
    padded = ((1,) * (rank - len(shape)) + shape for shape in known if shape)
    return tuple([separately(along_axis, *sizes) for sizes in zip(*padded, strict=True)])


def same_dtype(*specs: Spec, among: tuple[DType, ...] = dtypes.ALL) -> DType:
    """The dtype that the specs share, which must be one of `among`."""
    dtype = specs[0].dtype
    for spec in specs:
        if spec.dtype is not dtype:
            raise TypeError(
                f"dtypes {dtype.name} and {spec.dtype.name} differ; convert one with tf.cast"
            )
    if not any(dtype is allowed for allowed in among):
        raise TypeError(f"{dtype.name} is not among the dtypes it takes: {dtypes.names(among)}")
    return dtype


def with_rank(spec: Spec, rank: int, what: str) -> Sizes:
    """The sizes of a value that must have this rank."""
    if spec.shape is not None and len(spec.shape) != rank:
        raise ValueError(f"{what} must have rank {rank}, not shape {describe_shape(spec.shape)}")
    return (None,) * rank if spec.shape is None else spec.shape


def normal_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"axis {axis} is out of range for rank {rank}")
    return axis % rank


def normal_axes(axes: Sequence[int], rank: int) -> tuple[int, ...]:
    result = tuple(normal_axis(axis, rank) for axis in axes)
    if len(set(result)) < len(result):
        raise ValueError(f"axes {list(axes)} name one axis twice")
    return result


def known_axis(axis: Spec, rank: int | None) -> int | None:
    """The axis that a tensor holds, counted from 0, if that and the rank are known."""
    same_dtype(axis, among=dtypes.INDICES)
    if axis.size not in (None, 1):
        raise ValueError(f"the axis must be one number, not {axis}")
    return None if rank is None or axis.integers is None else normal_axis(axis.integers[0], rank)


def sizes_from(shape: Spec) -> Shape:
    """The shape that an integer vector holds, which may have no negative size."""
    same_dtype(shape, among=dtypes.INDICES)
    sizes = shape.as_sizes
    if sizes is not None and any(size is not None and size < 0 for size in sizes):
        raise ValueError(f"the shape {list(sizes)} has a negative size")
    return sizes


def check_rank(shape: Shape) -> None:
    if shape is not None and len(shape) > HIGHEST_RANK:
        raise ValueError(f"a tensor has rank {len(shape)}, and the limit is {HIGHEST_RANK}")
