"""Two recurrent networks that read the same sequences, one forward and one backward."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.base import nest
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.reordering import reverse, reverse_sequence
from autodiff.ops.arrays.slicing import unstack
from autodiff.ops.base.joining import concat, stack
from autodiff.training.recurrent.running import as_tensors, dynamic_rnn, static_rnn
from autodiff.training.variables.scopes import variable_scope

__all__ = ["bidirectional_dynamic_rnn", "static_bidirectional_rnn"]


def bidirectional_dynamic_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Any,
    sequence_length: Any = None,
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    parallel_iterations: int | None = None,
    swap_memory: bool = False,
    time_major: bool = False,
    scope: Any = None,
) -> tuple[tuple[Any, Any], tuple[Any, Any]]:
    """Return the outputs of both directions, in the order of the inputs, and both final states.

    >>> cells = tf.nn.rnn_cell.GRUCell(4), tf.nn.rnn_cell.GRUCell(2)
    >>> outputs, _ = tf.nn.bidirectional_dynamic_rnn(*cells, tf.ones([1, 5, 3]), dtype=tf.float32)
    >>> print(tf.concat(outputs, 2).shape)
    (1, 5, 6)
    """

    def backward(values: Any) -> Any:
        return nest.map_structure(lambda x: _reversed(x, sequence_length, time_major), values)

    def run(name: str, cell: Any, inputs: Any, state: Any) -> tuple[Any, Any]:
        return dynamic_rnn(
            cell, inputs, sequence_length, state, dtype, time_major=time_major, scope=name
        )

    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        inputs = as_tensors(inputs, dtype)
        outputs_fw, state_fw = run("fw", cell_fw, inputs, initial_state_fw)
        outputs_bw, state_bw = run("bw", cell_bw, backward(inputs), initial_state_bw)
        return (outputs_fw, backward(outputs_bw)), (state_fw, state_bw)


def static_bidirectional_rnn(
    cell_fw: Any,
    cell_bw: Any,
    inputs: Sequence[Any],
    initial_state_fw: Any = None,
    initial_state_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any, Any]:
    """Return a list of both directions' outputs side by side, and then each one's final state.

    >>> cells, steps = [tf.nn.rnn_cell.GRUCell(n) for n in (4, 2)], [tf.ones([1, 3])] * 5
    >>> print(tf.nn.static_bidirectional_rnn(*cells, steps, dtype=tf.float32)[0][0].shape)
    (1, 6)
    """

    def backward(steps: Sequence[Any]) -> list[Any]:
        if sequence_length is None:
            return list(reversed(steps))
        parts = zip(*(nest.flatten(as_tensors(step, dtype)) for step in steps), strict=True)
        turned = [unstack(_reversed(stack(part), sequence_length, True)) for part in parts]
        like = as_tensors(steps[0], dtype)
        return [nest.pack_sequence_as(like, step) for step in zip(*turned, strict=True)]

    def side_by_side(*pair: Any) -> Any:
        return nest.map_structure(lambda *parts: concat(parts, 1), *pair)

    with variable_scope(scope or "bidirectional_rnn", values=nest.flatten(inputs)):
        outputs_fw, state_fw = static_rnn(
            cell_fw, inputs, initial_state_fw, dtype, sequence_length, "fw"
        )
        outputs_bw, state_bw = static_rnn(
            cell_bw, backward(inputs), initial_state_bw, dtype, sequence_length, "bw"
        )
        return list(map(side_by_side, outputs_fw, backward(outputs_bw))), state_fw, state_bw


def _reversed(x: Tensor, lengths: Any, time_major: bool) -> Tensor:
    time, batch = (0, 1) if time_major else (1, 0)
    if lengths is None:
        return reverse(x, [time])
    return reverse_sequence(x, lengths, seq_axis=time, batch_axis=batch)
