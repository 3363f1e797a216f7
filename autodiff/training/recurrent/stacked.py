"""`MultiRNNCell`: cells in layers."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

from autodiff.base import nest
from autodiff.base.origins import user_line
from autodiff.ops.arrays.splitting import split
from autodiff.ops.base.joining import concat
from autodiff.training.recurrent.cell import RNNCell
from autodiff.training.variables.scopes import variable_scope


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
