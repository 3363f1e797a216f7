"""Cells that are made from other cells."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base import nest
from autodiff.base.origins import user_line
from autodiff.graph.bundles import Bundle
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.slicing import split
from autodiff.ops.base import sources
from autodiff.ops.base.conversion import as_tensor, is_tensor
from autodiff.ops.base.elementwise import add
from autodiff.ops.base.joining import concat
from autodiff.ops.linalg.products import matmul
from autodiff.ops.nn.nn import bias_add
from autodiff.ops.nn.normalization import dropout
from autodiff.training.layers.arguments import as_activation, as_count
from autodiff.training.recurrent.cell import LSTMStateTuple, RNNCell, batched, check_cell
from autodiff.training.variables.initializers import Zeros
from autodiff.training.variables.scopes import variable_scope


class _Wrapper(RNNCell):
    def __init__(self, cell: Any, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_cell(cell)
        self._cell = cell
        if isinstance(cell, RNNCell):
            self._track_trackable(cell, "cell")

    @property
    def wrapped_cell(self) -> Any:
        return self._cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._cell.zero_state(batch_size, dtype)

    def _step(self, inputs: Any, state: Any, scope: Any) -> tuple[Any, Any]:
        output, state = self._cell(inputs, state, **({} if scope is None else {"scope": scope}))
        return output, state


class DeviceWrapper(_Wrapper):
    """The cell as it is. The device is a hint, which changes nothing."""

    def __init__(self, cell: Any, device: Any, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        return self._step(inputs, state, scope)


class ResidualWrapper(_Wrapper):
    """A cell whose output is its input plus that of `cell`, or `residual_fn(input, output)`."""

    def __init__(self, cell: Any, residual_fn: Any = None, **kwargs: Any) -> None:
        super().__init__(cell, **kwargs)
        self._residual_fn = residual_fn or (lambda *pair: nest.map_structure(_same_sum, *pair))

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        output, state = self._step(inputs, state, scope)
        return self._residual_fn(inputs, output), state


def _same_sum(x: Any, output: Tensor) -> Tensor:
    as_tensor(x).shape.assert_is_compatible_with(output.shape)
    return add(x, output)


class DropoutWrapper(_Wrapper):
    """A cell with dropout on its inputs, outputs or state. An LSTM's memory `c` is never dropped.

    With `variational_recurrent`, all steps and examples of a run have the same masks. That needs
    `dtype`, and for the inputs `input_size`. `dropout_state_filter_visitor` says which parts of a
    state to drop: with a bool for all of the part that it is shown, or with one for each child.

    >>> cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.GRUCell(4), output_keep_prob=0.5)
    >>> print(tf.nn.dynamic_rnn(cell, tf.ones([2, 5, 3]), dtype=tf.float32)[0].shape)
    (2, 5, 4)
    """

    def __init__(
        self,
        cell: Any,
        input_keep_prob: Any = 1.0,
        output_keep_prob: Any = 1.0,
        state_keep_prob: Any = 1.0,
        variational_recurrent: bool = False,
        input_size: Any = None,
        dtype: Any = None,
        seed: int | None = None,
        dropout_state_filter_visitor: Callable[[Any], Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(cell, dtype=dtype, **kwargs)
        given = {"input": input_keep_prob, "output": output_keep_prob, "state": state_keep_prob}
        for what, keep in given.items():
            if not is_tensor(keep) and not 0 <= keep <= 1:
                raise ValueError(f"{what}_keep_prob must be between 0 and 1, not {keep}.")
        self._keep = {what: keep for what, keep in given.items() if is_tensor(keep) or keep < 1}
        self._seeds = itertools.repeat(None) if seed is None else itertools.count(seed << 20)
        self._visitor = dropout_state_filter_visitor or _all_but_memory
        self._masks: dict[str, list[Tensor]] = {}
        if variational_recurrent:
            sizes = {"input": input_size, "output": cell.output_size, "state": cell.state_size}
            if dtype is None or ("input" in self._keep and input_size is None):
                raise ValueError("variational_recurrent needs dtype, and for inputs input_size.")
            for what in self._keep:
                ones = [sources.ones(batched([1], x), dtype) for x in nest.flatten(sizes[what])]
                self._masks[what] = [self._with_new_mask(what, x) for x in ones]

    def _with_new_mask(self, what: str, x: Any) -> Tensor:
        return dropout(x, self._keep[what], seed=next(self._seeds))

    def _dropped(self, what: str, values: Any) -> Any:
        if what not in self._keep:
            return values
        leaves = nest.flatten(values)
        chosen = self._chosen(values) if what == "state" else [True] * len(leaves)
        for k in itertools.compress(range(len(leaves)), chosen):
            x = leaves[k]
            leaves[k] = x * self._masks[what][k] if self._masks else self._with_new_mask(what, x)
        return nest.pack_sequence_as(values, leaves)

    def _chosen(self, state: Any) -> list[bool]:
        """For each tensor of the state, whether it is dropped."""
        answer = self._visitor(state)
        if not nest.is_nested(state) or answer is False:
            return [bool(answer)] * len(nest.flatten(state))
        return [
            flag and (answer is True or answer[key])
            for key in nest.keys(state)
            for flag in self._chosen(state[key])
        ]

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> tuple[Any, Any]:
        output, state = self._step(self._dropped("input", inputs), state, scope)
        return self._dropped("output", output), self._dropped("state", state)


def _all_but_memory(state: Any) -> Any:
    if isinstance(state, LSTMStateTuple):
        return LSTMStateTuple(c=False, h=True)
    return not isinstance(state, Bundle)


class OutputProjectionWrapper(_Wrapper):
    """A cell whose output is `activation(output @ kernel + bias)`, of `output_size` units."""

    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, _reuse=reuse)
        self._output_size = as_count(output_size, "output_size")
        self._activation = as_activation(activation)

    @property
    def output_size(self) -> int:
        return self._output_size

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        output, state = self._step(inputs, state, None)
        kernel = self.add_weight("kernel", [output.shape[-1], self.output_size], output.dtype)
        bias = self.add_weight("bias", [self.output_size], output.dtype, Zeros)
        return self._activation(bias_add(matmul(output, kernel), bias)), state


class MultiRNNCell(RNNCell):
    """Cells in layers, each fed the output of the one before. Its state holds each one's.

    >>> cells = [tf.nn.rnn_cell.GRUCell(4), tf.nn.rnn_cell.BasicLSTMCell(2)]
    >>> tf.nn.rnn_cell.MultiRNNCell(cells).state_size
    (4, LSTMStateTuple(c=2, h=2))
    """

    def __init__(self, cells: Sequence[Any], state_is_tuple: bool = True) -> None:
        super().__init__()
        if not isinstance(cells, list | tuple):
            raise TypeError(f"MultiRNNCell takes a list or tuple of cells, not {cells!r}.")
        if not cells:
            raise ValueError("MultiRNNCell needs at least one cell.")
        if strangers := [cell for cell in cells if isinstance(cell, type) or not callable(cell)]:
            raise TypeError(f"MultiRNNCell takes cells, not {strangers[0]!r}.")
        if len(set(map(id, cells))) < len(cells):
            logging.getLogger("autodiff").warning(
                "MultiRNNCell was given the same cell more than once, so those layers share their "
                "weights. Make a new cell for each layer.\n  at %s",
                user_line(),
            )
        if not state_is_tuple and any(nest.is_nested(cell.state_size) for cell in cells):
            raise ValueError("With state_is_tuple=False, each cell's state must be one tensor.")
        self._cells, self._state_is_tuple = list(cells), state_is_tuple
        for layer, cell in enumerate(cells):
            if isinstance(cell, RNNCell):
                self._track_trackable(cell, f"cell-{layer}")

    @property
    def state_size(self) -> Any:
        sizes = tuple(cell.state_size for cell in self._cells)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> Any:
        return self._cells[-1].output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._joined([cell.zero_state(batch_size, dtype) for cell in self._cells])

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        following = []
        for layer, (cell, own) in enumerate(zip(self._cells, self._parts(state), strict=True)):
            with variable_scope(f"cell_{layer}"):
                inputs, own = cell(inputs, own)
            following.append(own)
        return inputs, self._joined(following)

    def _parts(self, state: Any) -> Sequence[Any]:
        if not self._state_is_tuple:
            return split(state, [cell.state_size for cell in self._cells], axis=1)
        if not isinstance(state, list | tuple) or len(state) != len(self._cells):
            raise ValueError(
                f"The state must be a tuple with an entry for each of the {len(self._cells)} "
                f"cells, not {state!r}."
            )
        return state

    def _joined(self, states: list[Any]) -> Any:
        return tuple(states) if self._state_is_tuple else concat(states, 1)
