"""The `SparseTensor` class: three dense tensors that travel as one value."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape, as_shape
from autodiff.base.specs import Array, Shape, Spec, describe_shape
from autodiff.graph.bundles import Bundle
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import HOOKS, Operation, Tensor, TensorLike
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal
from autodiff.ops.base.sources import placeholder, placeholder_with_default

__all__ = ["SparseTensor", "SparseTensorValue", "sparse_placeholder"]


class SparseTensorValue(NamedTuple):
    """What a run gives for a `SparseTensor`, and what it takes as a feed for one."""

    indices: Array
    values: Array
    dense_shape: Array


class SparseSizes(NamedTuple):
    stored: int | None
    rank: int | None


def sparse_sizes(indices: Spec, values: Spec, dense_shape: Spec) -> SparseSizes:
    """The number of stored elements and the rank, on which the three components must agree."""
    specs.same_dtype(indices, dense_shape, among=(dtypes.int64,))
    rows, columns = specs.with_rank(indices, 2, "indices")
    (stored,) = specs.with_rank(values, 1, "values")
    (rank,) = specs.with_rank(dense_shape, 1, "dense_shape")
    if not specs.compatible((rows,), (stored,)):
        raise ValueError(f"there are {rows} indices for {stored} values")
    if not specs.compatible((columns,), (rank,)):
        raise ValueError(f"each index has {columns} coordinates, but dense_shape has {rank} sizes")
    return SparseSizes(stored if rows is None else rows, rank if columns is None else columns)


class SparseTensor(Bundle):
    """A tensor of shape `dense_shape` that has `values[k]` at `indices[k]`, and zeros elsewhere.

    >>> tf.SparseTensor([[0, 1], [2, 0]], [5, 7], [3, 2]).eval().values.tolist()
    [5, 7]
    """

    # NumPy then leaves `array * sparse` to us.
    __array_ufunc__ = None

    def __init__(self, indices: Any, values: Any, dense_shape: Any) -> None:
        for part, what in [(indices, "indices"), (dense_shape, "dense_shape")]:
            if isinstance(part, TensorLike) and part.dtype is not dtypes.int64:
                raise TypeError(f"{what} must be int64, not {part!r}. Convert it with tf.cast.")
        with name_scope(None, "SparseTensor", [indices, values, dense_shape]):
            self.indices = convert_to_tensor(indices, dtypes.int64, "indices")
            self.values = convert_to_tensor(values, name="values")
            self.dense_shape = convert_to_tensor(dense_shape, dtypes.int64, "dense_shape")
        try:
            rank = sparse_sizes(*(part.spec for part in self._components())).rank
            sizes = specs.sizes_from(self.dense_shape.spec)
        except ValueError as error:
            raise ValueError(f"Cannot build a SparseTensor: {error}.") from None
        self._sizes: Shape = (None,) * rank if sizes is None and rank is not None else sizes

    @classmethod
    def from_value(cls, sparse_tensor_value: Any) -> SparseTensor:
        """Return a `SparseTensor` with the components of another, or of a `SparseTensorValue`."""
        value = sparse_tensor_value
        if not isinstance(value, SparseTensor | SparseTensorValue):
            raise TypeError(f"Expected a SparseTensor or a SparseTensorValue, not {value!r}.")
        return cls(value.indices, value.values, value.dense_shape)

    @property
    def dtype(self) -> DType:
        return self.values.dtype

    @property
    def op(self) -> Operation:
        return self.values.op

    @property
    def shape(self) -> TensorShape:
        """What is known of the dense shape while the graph is built."""
        return TensorShape(self._sizes)

    def get_shape(self) -> TensorShape:
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the dense shape. The ops that rely on it check it."""
        try:
            self._sizes = specs.merge_shapes(self._sizes, as_shape(shape))
        except ValueError as error:
            raise ValueError(f"Cannot set the shape of {self!r}: {error}.") from None

    def with_values(self, new_values: Any) -> SparseTensor:
        """Return a sparse tensor that has other values in the same places."""
        result = SparseTensor(self.indices, new_values, self.dense_shape)
        result.set_shape(self.shape)
        return result

    def consumers(self) -> list[Operation]:
        return list(dict.fromkeys(op for part in self._components() for op in part.consumers()))

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Return the `SparseTensorValue`, computed in `session` or else in the default session."""
        return HOOKS.evaluate(self, feed_dict, session)

    def __mul__(self, dense: Any) -> SparseTensor:
        result: SparseTensor = HOOKS.sparse_multiply(self, dense)
        return result

    __rmul__ = __mul__

    def __truediv__(self, dense: Any) -> SparseTensor:
        result: SparseTensor = HOOKS.sparse_divide(self, dense)
        return result

    def _components(self) -> list[Tensor]:
        return [self.indices, self.values, self.dense_shape]

    def _with_components(self, components: Sequence[Tensor], *others: Any) -> SparseTensor:
        return SparseTensor(*components)

    @classmethod
    def _fetched(cls, arrays: Sequence[Any]) -> SparseTensorValue:
        return SparseTensorValue(*arrays)

    def _fed(self, value: Any) -> Sequence[Any]:
        if not isinstance(value, tuple | list) or len(value) != 3:
            raise TypeError(
                "A SparseTensor is fed a SparseTensorValue, or (indices, values, dense_shape), "
                f"not a {type(value).__name__}."
            )
        indices, values, dense_shape = value
        sizes = tuple(np.ravel(dense_shape).tolist())
        if not specs.compatible(sizes, self._sizes):
            raise ValueError(
                f"Cannot feed a value of dense shape {sizes} for a SparseTensor of shape "
                f"{describe_shape(self._sizes)}."
            )
        if np.shape(indices) == (0,):
            indices = np.zeros((0, len(sizes)), np.int64)
        return indices, values, dense_shape

    def _component_shapes(self, shape: TensorShape) -> list[TensorShape]:
        """The invariant is that of `dense_shape`: [r] for rank r. The number of values is free."""
        if shape.rank not in (None, 1):
            raise ValueError(
                "The shape invariant of a SparseTensor of rank r is TensorShape([r]), the shape of "
                f"its dense_shape, not {shape}."
            )
        (rank,) = shape.sizes or (None,)
        return [TensorShape([None, rank]), TensorShape([None]), TensorShape([rank])]

    def __repr__(self) -> str:
        return (
            f"SparseTensor(indices={self.indices}, values={self.values}, "
            f"dense_shape={self.dense_shape})"
        )


def operands_of(value: Any) -> list[Tensor]:
    """The components for an op, with each size that is known while building made a constant."""
    sparse = value if isinstance(value, SparseTensor) else SparseTensor.from_value(value)
    sizes = sparse.shape.sizes
    if sizes is None or sizes == sparse.dense_shape.spec.as_sizes:
        return nest.components(sparse)
    given = with_shape(sparse.dense_shape, (len(sizes),))
    known = [given[axis] if n is None else n for axis, n in enumerate(sizes)]
    dense_shape = convert_to_tensor(known, dtypes.int64)
    message = f"the dense_shape of a SparseTensor is not the promised {describe_shape(sizes)}"
    return [require(equal(given, dense_shape), sparse.indices, message), sparse.values, dense_shape]


def sparse_placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> SparseTensor:
    """Return a sparse tensor that each run must feed. None in `shape` is a size that may vary.

    >>> x = tf.sparse_placeholder(tf.float32, [None, 2])
    >>> x.values.eval({x: tf.SparseTensorValue([[4, 1]], [3.0], [5, 2])}).tolist()
    [3.0]
    """
    indices_name, values_name, shape_name = (
        name and f"{name}/{part}" for part in ("indices", "values", "shape")
    )
    default: Tensor | Array | None
    if isinstance(shape, Tensor):
        default, sizes = shape, shape.spec.as_sizes
    else:
        is_listed = isinstance(shape, list | tuple | np.ndarray)
        sizes = as_shape([None if n == -1 else n for n in shape] if is_listed else shape)
        default = None if sizes is None or None in sizes else np.array(sizes, np.int64)
    rank = None if sizes is None else len(sizes)
    values = placeholder(dtype, [None], values_name)
    indices = placeholder(dtypes.int64, [None, rank], indices_name)
    if default is None:
        dense_shape = placeholder(dtypes.int64, [rank], shape_name)
    else:
        dense_shape = placeholder_with_default(cast(default, dtypes.int64), [rank], shape_name)
    result = SparseTensor(indices, values, dense_shape)
    result.set_shape(sizes)
    return result
