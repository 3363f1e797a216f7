"""Partly known shapes as users see them. Inside the library a shape is a plain tuple."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, overload

from autodiff.base.specs import Shape, compatible, describe_shape, join_shapes, merge_shapes


def _arithmetic(function: Callable[[int, int], int]) -> Callable[[Dimension, Any], Dimension]:
    def method(self: Dimension, other: Any) -> Any:
        try:
            size = Dimension(other).value
        except (TypeError, ValueError):
            return function(self.value, other) if _is_plain(self.value, other) else NotImplemented  # type: ignore[arg-type]
        unknown = self.value is None or size is None
        return Dimension(None if unknown else function(self.value, size))  # type: ignore[arg-type]

    return method


def _is_plain(size: int | None, other: Any) -> bool:
    return size is not None and isinstance(other, int | float)


def _comparison(function: Callable[[int, int], bool]) -> Callable[[Dimension, Any], Any]:
    def method(self: Dimension, other: Any) -> Any:
        size = other.value if isinstance(other, Dimension) else other
        if size is not None and not hasattr(size, "__index__"):
            return NotImplemented
        return None if self.value is None or size is None else function(self.value, size)

    return method


class Dimension:
    """The size of one axis, whose `value` is None where it is unknown.

    >>> tf.Dimension(3) * 2, tf.Dimension(None) + 1
    (Dimension(6), Dimension(None))
    """

    __slots__ = ("value",)

    def __init__(self, value: Any) -> None:
        if isinstance(value, Dimension):
            value = value.value
        if value is not None and not hasattr(value, "__index__"):
            raise TypeError(f"A dimension must be an integer or None, not {value!r}.")
        self.value: int | None = None if value is None else operator.index(value)
        if self.value is not None and self.value < 0:
            raise ValueError(f"Dimension {value} must be >= 0. Write None for an unknown size.")

    def is_compatible_with(self, other: Any) -> bool:
        return compatible((self.value,), (Dimension(other).value,))

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def merge_with(self, other: Any) -> Dimension:
        return TensorShape([self]).merge_with([other])[0]

    def __index__(self) -> int:
        if self.value is None:
            raise TypeError("This dimension is unknown until the graph runs: use tf.shape(x).")
        return self.value

    def __bool__(self) -> bool:
        return bool(self.value)

    def __hash__(self) -> int:
        return hash(self.value)

    def __repr__(self) -> str:
        return f"Dimension({self.value})"

    def __str__(self) -> str:
        return "?" if self.value is None else str(self.value)

    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__ = _arithmetic(operator.sub)
    __rsub__ = _arithmetic(lambda a, b: b - a)
    __floordiv__ = _arithmetic(operator.floordiv)
    __rfloordiv__ = _arithmetic(lambda a, b: b // a)
    __mod__ = _arithmetic(operator.mod)
    __rmod__ = _arithmetic(lambda a, b: b % a)
    __eq__ = _comparison(operator.eq)
    __ne__ = _comparison(operator.ne)
    __lt__ = _comparison(operator.lt)
    __le__ = _comparison(operator.le)
    __gt__ = _comparison(operator.gt)
    __ge__ = _comparison(operator.ge)


def as_shape(dims: Any) -> Shape:
    """The plain form of a `TensorShape`, a sequence of sizes, one size, or None."""
    if dims is None:
        return None
    if isinstance(dims, TensorShape):
        return dims.sizes
    if isinstance(dims, int | Dimension) or getattr(dims, "ndim", None) == 0:
        dims = [dims]
    return tuple(Dimension(size).value for size in dims)


class TensorShape:
    """A shape whose rank, or some of whose sizes, may be unknown.

    >>> shape = tf.TensorShape([None, 3]).concatenate([4])
    >>> shape.as_list(), shape[1:].num_elements()
    ([None, 3, 4], 12)
    """

    __slots__ = ("sizes",)

    def __init__(self, dims: Any) -> None:
        self.sizes = as_shape(dims)

    @property
    def rank(self) -> int | None:
        return None if self.sizes is None else len(self.sizes)

    ndims = rank

    @property
    def dims(self) -> list[Dimension] | None:
        return None if self.sizes is None else [Dimension(size) for size in self.sizes]

    def as_list(self) -> list[int | None]:
        if self.sizes is None:
            raise ValueError("This shape has an unknown rank, so its sizes cannot be listed.")
        return list(self.sizes)

    def num_elements(self) -> int | None:
        return math.prod(map(int, self)) if self.is_fully_defined() else None

    def is_fully_defined(self) -> bool:
        return self.sizes is not None and None not in self.sizes

    def is_compatible_with(self, other: Any) -> bool:
        return compatible(self.sizes, as_shape(other))

    def merge_with(self, other: Any) -> TensorShape:
        return TensorShape(merge_shapes(self.sizes, as_shape(other)))

    def most_specific_compatible_shape(self, other: Any) -> TensorShape:
        return TensorShape(join_shapes(self.sizes, as_shape(other)))

    def concatenate(self, other: Any) -> TensorShape:
        tail = as_shape(other)
        return TensorShape(None if self.sizes is None or tail is None else self.sizes + tail)

    def with_rank(self, rank: int | None) -> TensorShape:
        if rank is not None and self.rank not in (None, rank):
            raise ValueError(f"Shape {self} must have rank {rank}.")
        return self if rank is None else self.merge_with([None] * rank)

    def with_rank_at_least(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank < rank:
            raise ValueError(f"Shape {self} must have rank at least {rank}.")
        return self

    def with_rank_at_most(self, rank: int) -> TensorShape:
        if self.rank is not None and self.rank > rank:
            raise ValueError(f"Shape {self} must have rank at most {rank}.")
        return self

    def assert_has_rank(self, rank: int) -> None:
        self.with_rank(rank)

    def assert_same_rank(self, other: Any) -> None:
        self.with_rank(TensorShape(other).rank)

    def assert_is_compatible_with(self, other: Any) -> None:
        self.merge_with(other)

    def assert_is_fully_defined(self) -> None:
        if not self.is_fully_defined():
            raise ValueError(f"Shape {self} is not fully defined.")

    @overload
    def __getitem__(self, key: int) -> Dimension: ...
    @overload
    def __getitem__(self, key: slice) -> TensorShape: ...
    def __getitem__(self, key: int | slice) -> Dimension | TensorShape:
        if not isinstance(key, slice):
            return Dimension(None if self.sizes is None else self.sizes[key])
        if self.sizes is not None:
            return TensorShape(self.sizes[key])
        if key.step is not None:
            raise ValueError("A shape of unknown rank cannot be sliced with a step.")
        start = key.start or 0
        bounded = key.stop is not None and key.stop >= 0 and start >= 0
        return TensorShape([None] * (key.stop - start) if bounded else None)

    def __iter__(self) -> Iterator[Dimension]:
        return map(Dimension, self.as_list())

    def __len__(self) -> int:
        return len(self.as_list())

    def __bool__(self) -> bool:
        return self.sizes is not None

    def __add__(self, other: Any) -> TensorShape:
        return self.concatenate(other)

    def __radd__(self, other: Any) -> TensorShape:
        return TensorShape(other).concatenate(self)

    def __eq__(self, other: object) -> bool:
        if hasattr(other, "_as_tensor"):
            return NotImplemented  # As in `x.shape == tf.shape(x)`, which the tensor answers.
        try:
            return self.sizes == as_shape(other)
        except (TypeError, ValueError):
            return False

    def __hash__(self) -> int:
        return hash(self.sizes)

    def __repr__(self) -> str:
        return f"TensorShape({self.dims})"

    def __str__(self) -> str:
        return describe_shape(self.sizes)


def dimension_value(dimension: Any) -> Any:
    """Return the size that a `Dimension` holds, and an integer or None as it is.

    >>> tf.dimension_value(tf.TensorShape([3])[0])
    3
    """
    return dimension.value if isinstance(dimension, Dimension) else dimension


def dimension_at_index(shape: TensorShape, index: int) -> Dimension:
    """Return `shape[index]`.

    >>> tf.dimension_at_index(tf.TensorShape(None), 1)
    Dimension(None)
    """
    return shape[index]
