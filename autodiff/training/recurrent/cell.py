"""`RNNCell`: one step of a recurrent network, which makes its variables when first called."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from autodiff.base import nest
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import shaping, sources
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.training.layers.base import Layer


class LSTMStateTuple(NamedTuple):
    """The state of an LSTM: its memory `c` and its last output `h`.

    >>> tf.nn.rnn_cell.LSTMCell(4, num_proj=2).state_size
    LSTMStateTuple(c=4, h=2)
    """

    c: Any
    h: Any

    @property
    def dtype(self) -> DType:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"The state has two dtypes: {self.c.dtype} and {self.h.dtype}.")
        dtype: DType = self.c.dtype
        return dtype


class RNNCell(Layer):
    """Maps `(inputs, state)` to `(output, next state)`, for a batch along the first axis.

    A subclass gives `state_size`, `output_size` and `call`. It gets its variables from
    `get_variable` in `call`, or from `add_variable` in `build`. Later calls share them.

    >>> class Total(tf.nn.rnn_cell.RNNCell):
    ...     state_size = output_size = 1
    ...     def call(self, inputs, state):
    ...         return state + inputs, state + inputs
    >>> tf.nn.dynamic_rnn(Total(), [[[1.0], [2.0], [3.0]]], dtype=tf.float32)[0].eval().tolist()
    [[[1.0], [3.0], [6.0]]]
    """

    _keeps_name = False  # Only TensorFlow's own cells do.

    def _numbered_name(self) -> None:
        return None

    @property
    def state_size(self) -> Any:
        """The shape of one example's state: a number, a `TensorShape`, or a nest of them."""
        raise NotImplementedError(f"{type(self).__name__} must define state_size.")

    @property
    def output_size(self) -> Any:
        """The shape of one example's output, in the same form."""
        raise NotImplementedError(f"{type(self).__name__} must define output_size.")

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        """Return the output and the next state."""
        raise NotImplementedError(f"{type(self).__name__} must define call.")

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        result: tuple[Any, Any] = super().__call__(inputs, state, scope=scope)
        return result

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """Return zeros of shape `[batch_size, *size]` for each size in `state_size`."""
        with name_scope(f"{type(self).__name__.lstrip('_')}ZeroState", values=[batch_size]):
            return nest.map_structure(
                lambda size: sources.zeros(batched([batch_size], size), dtype), self.state_size
            )

    def get_initial_state(
        self, inputs: Any = None, batch_size: Any = None, dtype: Any = None
    ) -> Any:
        """Return the state to start from, for the batch size and dtype of `inputs` if not given."""
        if inputs is not None:
            first = as_tensor(nest.flatten(inputs)[0])
            if isinstance(batch_size, int) and not first.shape[0].is_compatible_with(batch_size):
                raise ValueError(f"batch_size is {batch_size}, but the inputs are {first!r}.")
            batch_size = size_of(first, 0) if batch_size is None else batch_size
            dtype = dtype or first.dtype
        if batch_size is None or dtype is None:
            raise ValueError("get_initial_state needs inputs, or else a batch_size and a dtype.")
        return self.zero_state(batch_size, dtype)

    def _naming_ops(self) -> AbstractContextManager[Any]:
        return name_scope(self.name)

    def _open_scope(self, scope: Any, names_ops: bool = False) -> None:
        super()._open_scope(scope, names_ops)


def check_cell(cell: Any) -> None:
    def has(name: str) -> bool:
        return hasattr(type(cell), name) or hasattr(cell, name)

    has_sizes = has("state_size") and has("output_size")
    has_start = has("get_initial_state") or has("zero_state")
    if isinstance(cell, type) or not (callable(cell) and has_sizes and has_start):
        raise TypeError(
            f"{cell!r} is not a cell: a callable object with state_size, output_size and "
            "zero_state. For a list of cells, use MultiRNNCell."
        )


def size_of(x: Tensor, axis: int) -> int | Tensor:
    """The size of an axis: a number if it is known, else a tensor."""
    size = x.shape[axis].value
    return shaping.shape(x)[axis] if size is None else size


def batched(leading: list[Any], size: Any) -> Tensor:
    """The shape of many examples, from one entry of a `state_size` or an `output_size`."""
    return as_indices([*leading, *([size] if isinstance(size, Tensor) else TensorShape(size))])
