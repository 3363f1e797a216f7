"""`TensorArray`: a list of tensors that a loop can fill or read one element at a time."""

from __future__ import annotations

import copy
import functools
from collections.abc import Sequence
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.origins import user_line
from autodiff.base.shapes import TensorShape, as_shape
from autodiff.base.specs import Shape, describe_shape
from autodiff.graph.bundles import Bundle
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor, refine_shape
from autodiff.ops.base import identities, shaping, sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor, get_static_value
from autodiff.ops.base.effects import no_op
from autodiff.ops.lists import lists
from autodiff.ops.lists.ragged_lists import LIST_CONCAT, LIST_SPLIT

__all__ = ["TensorArray"]


class TensorArray(Bundle):
    """An immutable list of tensors of one dtype: each write returns a new array.

    The compiler writes in place when the old array is not used again, so a write costs one element.

    >>> squares = tf.while_loop(
    ...     lambda i, _: i < 3,
    ...     lambda i, array: (i + 1, array.write(i, i * i)),
    ...     [0, tf.TensorArray(tf.int32, size=3)],
    ... )[1]
    >>> squares.stack().eval().tolist()
    [0, 1, 4]
    """

    def __init__(
        self,
        dtype: Any,
        size: Any = None,
        dynamic_size: bool | None = None,
        clear_after_read: bool | None = None,
        tensor_array_name: str | None = None,
        handle: Any = None,
        flow: Tensor | None = None,
        infer_shape: bool = True,
        element_shape: Any = None,
        colocate_with_first_write_call: bool = True,
        name: str | None = None,
    ) -> None:
        if handle is not None:
            raise ValueError("A TensorArray has no handle here: its flow alone holds the elements.")
        if (size is None) == (flow is None):
            raise ValueError("A TensorArray needs a size, or else the flow of another one.")
        self.dtype = dtypes.as_dtype(dtype)
        self.dynamic_size = bool(dynamic_size)
        self._infers_shape = infer_shape
        self._element_shape = as_shape(element_shape)
        self._length: int | None = None
        self._is_written = flow is not None
        if flow is None:
            with (graph_of([size]) or get_default_graph()).as_default():
                size = identities.with_shape(as_indices(size), ())
                flow = lists.LIST_NEW(size, dtype=self.dtype, depth=1, name=name or "TensorArray")
            if not dynamic_size and get_static_value(size) is not None:
                self._length = flow.spec.length
        elif not isinstance(flow, Tensor) or flow.spec.depth != 1 or flow.dtype is not self.dtype:
            raise TypeError(f"{flow!r} is not the flow of a TensorArray of {self.dtype.name}.")
        self.flow: Tensor = flow
        """The tensor that holds the elements."""

    @property
    def element_shape(self) -> TensorShape:
        return TensorShape(self._element_shape)

    def _components(self) -> list[Tensor]:
        return [self.flow]

    def _with_components(self, components: Sequence[Tensor], *others: Any) -> TensorArray:
        array = copy.copy(self)
        (array.flow,) = components
        arrays = [self, *others]
        # An array with no elements yet says nothing about the shape of the others' elements.
        written = [a for a in arrays if a._is_written] or arrays
        array._element_shape = functools.reduce(
            specs.join_shapes, (a._element_shape for a in written)
        )
        array._is_written = any(a._is_written for a in arrays)
        array.dynamic_size = any(a.dynamic_size for a in arrays)
        if any(a._length != self._length for a in others):
            array._length = None
        return array

    def _holding(self, flow: Tensor, element_shape: Shape) -> TensorArray:
        """The array after a write. The first one sets the shape, and later ones are held to it."""
        array = self._with_components([flow])
        if self._infers_shape and not self._is_written:
            array._element_shape = element_shape
        array._is_written = True
        return array

    def _checked(self, value: Any, leading: int) -> tuple[Tensor, Shape]:
        """The value to write, and the shape of an element: the value's after `leading` axes."""
        tensor = as_tensor(value, self.dtype)
        shape = self._checked_shape(tensor, _after(leading, tensor.shape))
        if self._element_shape is not None:
            tensor = identities.with_shape(tensor, (None,) * leading + self._element_shape)
        return tensor, shape

    def _checked_shape(self, tensor: Tensor, shape: Shape) -> Shape:
        if tensor.dtype is not self.dtype:
            raise ValueError(
                f"Cannot write {tensor!r} to a TensorArray of {self.dtype.name}."
                f"\n  at {user_line()}"
            )
        if not specs.compatible(shape, self._element_shape):
            raise ValueError(
                f"Cannot write an element of shape {describe_shape(shape)} to a TensorArray whose "
                f"elements have the shape {self.element_shape}. For elements of different shapes, "
                f"pass infer_shape=False.\n  at {user_line()}"
            )
        return specs.merge_shapes(shape, self._element_shape)

    def _written(self, index: Any, sizes: tuple[None, ...], value: Any, name: str) -> TensorArray:
        tensor, shape = self._checked(value, len(sizes))
        places = _index(index, sizes)
        flow = lists.LIST_WRITE(self.flow, tensor, places, grows=self.dynamic_size, name=name)
        return self._holding(flow, shape)

    @public
    def write(self, index: Any, value: Any, name: str | None = None) -> TensorArray:
        """Return the array with `value` at `index`."""
        return self._written(index, (), value, name or "TensorArrayWrite")

    @public
    def scatter(self, indices: Any, value: Any, name: str | None = None) -> TensorArray:
        """Return the array with row k of `value` at `indices[k]`."""
        return self._written(indices, (None,), value, name or "TensorArrayScatter")

    @public
    def unstack(self, value: Any, name: str | None = None) -> TensorArray:
        """Return the array with row k of `value` at k."""
        tensor, _ = self._checked(value, 1)
        return self.scatter(sources.range(shaping.shape(tensor)[0]), tensor, name)

    @public
    def read(self, index: Any, name: str | None = None) -> Tensor:
        """Return the element at `index`, which must have been written."""
        element = lists.LIST_READ(
            self.flow, _index(index, ()), element_shape=None, name=name or "TensorArrayRead"
        )
        refine_shape(element, self._element_shape)
        return element

    @public
    def gather(self, indices: Any, name: str | None = None) -> Tensor:
        """Return the elements at `indices`, stacked."""
        places, name = _index(indices, (None,)), name or "TensorArrayGather"
        return lists.LIST_READ(self.flow, places, element_shape=self._element_shape, name=name)

    @public
    def stack(self, name: str | None = None) -> Tensor:
        """Return all the elements, stacked. Unwritten ones are zeros."""
        stacked = lists.LIST_STACK(
            self.flow, element_shape=self._element_shape, name=name or "TensorArrayStack"
        )
        if stacked.spec.shape is not None:
            refine_shape(stacked, (self._length, *stacked.spec.shape[1:]))
        return stacked

    @public
    def concat(self, name: str | None = None) -> Tensor:
        """Return the elements, which must all be written, joined along their first axis."""
        rest = _after(1, self.element_shape)
        return LIST_CONCAT(self.flow, row_shape=rest, name=name or "TensorArrayConcat")

    @public
    def split(self, value: Any, lengths: Any, name: str | None = None) -> TensorArray:
        """Return the array with `value` cut along its first axis into elements of these lengths."""
        tensor, counts = as_tensor(value, self.dtype), _index(lengths, (None,))
        rest = _after(1, tensor.shape)
        known = get_static_value(counts)
        sizes = {None} if known is None else set(known.tolist())
        shape = None if rest is None else (sizes.pop() if len(sizes) == 1 else None, *rest)
        shape = self._checked_shape(tensor, shape)
        flow = LIST_SPLIT(
            self.flow, tensor, counts, grows=self.dynamic_size, name=name or "TensorArraySplit"
        )
        return self._holding(flow, shape)

    @public
    def size(self, name: str | None = None) -> Tensor:
        """Return the number of elements, written or not."""
        return lists.LIST_SIZE(self.flow, name=name or "TensorArraySize")

    @public
    def identity(self) -> TensorArray:
        """Return the same array from a new op, which takes the current control dependencies."""
        return self._with_components([identities.IDENTITY(self.flow)])

    @public
    def close(self, name: str | None = None) -> Any:
        """Return an op that does nothing: a run frees its arrays itself."""
        return no_op(name)

    def __repr__(self) -> str:
        return f"<tf.TensorArray '{self.flow.name}' of {self.dtype.name} {self.element_shape}>"


def _index(index: Any, shape: tuple[None, ...]) -> Tensor:
    return identities.with_shape(as_indices(index), shape)


def _after(leading: int, shape: TensorShape) -> Shape:
    return shape.with_rank_at_least(leading)[leading:].sizes
