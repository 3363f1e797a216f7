"""`tf.nn.rnn_cell`: the standard cells.

The variables' names and shapes, and the order of the gates within them, are TensorFlow's, so that
its checkpoints fit.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from autodiff.base import nest
from autodiff.base.shapes import TensorShape
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.slicing import split
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.joining import concat
from autodiff.ops.linalg.products import matmul
from autodiff.ops.math.transcendental import sigmoid, tanh
from autodiff.ops.nn.nn import bias_add
from autodiff.training.layers.arguments import as_activation, as_count
from autodiff.training.recurrent.cell import LSTMStateTuple, RNNCell
from autodiff.training.recurrent.wrappers import (
    DeviceWrapper,
    DropoutWrapper,
    MultiRNNCell,
    ResidualWrapper,
)
from autodiff.training.variables.initializers import Ones, Zeros
from autodiff.training.variables.partitioners import fixed_size_partitioner

__all__ = [
    "BasicLSTMCell",
    "BasicRNNCell",
    "DeviceWrapper",
    "DropoutWrapper",
    "GRUCell",
    "LSTMCell",
    "LSTMStateTuple",
    "MultiRNNCell",
    "RNNCell",
    "ResidualWrapper",
]


class _Affine(NamedTuple):
    kernel: Any
    bias: Any

    def __call__(self, inputs: Any, state: Any) -> Tensor:
        return bias_add(matmul(concat([inputs, state], 1), self.kernel), self.bias)


class _Units(RNNCell):
    """A cell of `num_units` units, for inputs of shape [batch, depth]."""

    _keeps_name = True

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        *,
        trainable: bool = True,
    ) -> None:
        super().__init__(trainable, name, dtype, _reuse=reuse)
        self._num_units = as_count(num_units, "num_units")
        self._activation = as_activation(tanh if activation is None else activation)

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> int:
        return self._num_units

    def _as_inputs(self, inputs: Any) -> Any:
        """Lists of numbers are one tensor. A subclass may take a nest of tensors."""
        is_data = not graph_of(nest.flatten(inputs)) and not isinstance(inputs, dict)
        return as_tensor(inputs, self.dtype) if is_data else super()._as_inputs(inputs)

    def _affine(
        self,
        prefix: str,
        input_shape: Any,
        gates: int,
        kernel: Any = None,
        bias: Any = Zeros,
        partitioner: Any = None,
    ) -> _Affine:
        """The variables of a map from the inputs and the last output to some gates."""
        rows, columns = self._depth(input_shape) + self.output_size, gates * self._num_units
        return _Affine(
            self.add_variable(
                prefix + "kernel", [rows, columns], initializer=kernel, partitioner=partitioner
            ),
            self.add_variable(prefix + "bias", [columns], initializer=bias),
        )

    def _depth(self, input_shape: Any) -> int:
        parts = nest.flatten(input_shape) if nest.is_nested(input_shape) else []
        is_nest = any(isinstance(part, TensorShape) for part in parts)
        sizes = None if is_nest else TensorShape(input_shape).sizes
        if sizes is None or len(sizes) != 2 or sizes[1] is None:
            raise ValueError(
                f"{type(self).__name__} needs one input of shape [batch, depth] whose depth is "
                f"known while the graph is built, but got {input_shape}."
            )
        return sizes[1]


class BasicRNNCell(_Units):
    """A cell whose output and next state are `activation([inputs, state] @ kernel + bias)`.

    >>> cell = tf.nn.rnn_cell.BasicRNNCell(2)
    >>> output, state = cell(tf.ones([1, 3]), cell.zero_state(1, tf.float32))
    >>> cell.variables[0]
    <tf.Variable 'basic_rnn_cell/kernel:0' shape=(5, 2) dtype=float32>
    """

    def build(self, input_shape: Any) -> None:
        self._step = self._affine("", input_shape, 1)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        output = self._activation(self._step(inputs, state))
        return output, output


class GRUCell(_Units):
    """A gated recurrent unit, whose reset gate acts on the state before the candidate's kernel.

    >>> cell = tf.nn.rnn_cell.GRUCell(2)
    >>> output, state = cell(tf.ones([1, 3]), cell.zero_state(1, tf.float32))
    >>> [variable.name for variable in cell.variables[::2]]
    ['gru_cell/gates/kernel:0', 'gru_cell/candidate/kernel:0']
    """

    def __init__(
        self,
        num_units: int,
        activation: Any = None,
        reuse: Any = None,
        kernel_initializer: Any = None,
        bias_initializer: Any = None,
        name: str | None = None,
        dtype: Any = None,
        *,
        trainable: bool = True,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, trainable=trainable)
        self._initializers = kernel_initializer, bias_initializer

    def build(self, input_shape: Any) -> None:
        kernel, bias = self._initializers
        self._gates = self._affine("gates/", input_shape, 2, kernel, bias or Ones)
        self._candidate = self._affine("candidate/", input_shape, 1, kernel, bias or Zeros)
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        reset, update = split(sigmoid(self._gates(inputs, state)), 2, axis=1)
        candidate = self._activation(self._candidate(inputs, reset * state))
        output = update * state + (1 - update) * candidate
        return output, output


class LSTMCell(_Units):
    """A long short-term memory, with peepholes, clipping and a projection if they are asked for.

    The kernel's columns are the input gate, the candidate, the forget gate and the output gate.

    >>> cell = tf.nn.rnn_cell.LSTMCell(4, num_proj=2)
    >>> output, state = cell(tf.ones([1, 3]), cell.zero_state(1, tf.float32))
    >>> print(output.shape, state.c.shape)
    (1, 2) (1, 4)
    """

    def __init__(
        self,
        num_units: int,
        use_peepholes: bool = False,
        cell_clip: Any = None,
        initializer: Any = None,
        num_proj: int | None = None,
        proj_clip: Any = None,
        num_unit_shards: int | None = None,
        num_proj_shards: int | None = None,
        forget_bias: Any = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        *,
        trainable: bool = True,
    ) -> None:
        super().__init__(num_units, activation, reuse, name, dtype, trainable=trainable)
        self._unit_partitioner, self._projection_partitioner = (
            None if shards is None else fixed_size_partitioner(shards)
            for shards in (num_unit_shards, num_proj_shards)
        )
        if proj_clip is not None and not num_proj:
            raise ValueError("proj_clip clips the projection, so it needs num_proj.")
        self._num_proj = as_count(num_proj, "num_proj") if num_proj else None
        self._use_peepholes, self._initializer = use_peepholes, initializer
        self._cell_clip, self._proj_clip = cell_clip, proj_clip
        self._forget_bias, self._state_is_tuple = forget_bias, state_is_tuple

    @property
    def state_size(self) -> Any:
        sizes = LSTMStateTuple(self._num_units, self.output_size)
        return sizes if self._state_is_tuple else sum(sizes)

    @property
    def output_size(self) -> int:
        return self._num_proj or self._num_units

    def build(self, input_shape: Any) -> None:
        def variable(name: str, *shape: int, **how: Any) -> Any:
            return self.add_variable(name, shape, initializer=self._initializer, **how)

        self._gates = self._affine(
            "", input_shape, 4, self._initializer, partitioner=self._unit_partitioner
        )
        gates = "fio" if self._use_peepholes else ""
        self._peepholes = {gate: variable(f"w_{gate}_diag", self._num_units) for gate in gates}
        if self._num_proj:
            self._projection = variable(
                "projection/kernel",
                self._num_units,
                self._num_proj,
                partitioner=self._projection_partitioner,
            )
        self.built = True

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        memory, output = self._parts(state)
        admit, candidate, keep, show = split(self._gates(inputs, output), 4, axis=1)
        kept = self._gate("f", keep + self._forget_bias, memory) * memory
        admitted = self._gate("i", admit, memory) * self._activation(candidate)
        memory = _clipped(kept + admitted, self._cell_clip)
        output = self._gate("o", show, memory) * self._activation(memory)
        if self._num_proj:
            output = _clipped(matmul(output, self._projection), self._proj_clip)
        following = LSTMStateTuple(memory, output)
        return output, following if self._state_is_tuple else concat(following, 1)

    def _parts(self, state: Any) -> Sequence[Any]:
        if not self._state_is_tuple:
            return split(state, [self._num_units, self.output_size], axis=1)
        if not isinstance(state, list | tuple) or len(state) != 2:
            raise ValueError(f"The state of an LSTM must be a pair (c, h), not {state!r}.")
        return state

    def _gate(self, name: str, logits: Tensor, memory: Any) -> Tensor:
        return sigmoid(logits + self._peepholes[name] * memory if self._peepholes else logits)


def _clipped(x: Tensor, limit: Any) -> Tensor:
    return x if limit is None else maximum(minimum(x, limit), -limit)


class BasicLSTMCell(LSTMCell):
    """An `LSTMCell` with no peepholes, clipping or projection.

    >>> tf.nn.rnn_cell.BasicLSTMCell(3).state_size
    LSTMStateTuple(c=3, h=3)
    """

    def __init__(
        self,
        num_units: int,
        forget_bias: Any = 1.0,
        state_is_tuple: bool = True,
        activation: Any = None,
        reuse: Any = None,
        name: str | None = None,
        dtype: Any = None,
        *,
        trainable: bool = True,
    ) -> None:
        super().__init__(
            num_units,
            forget_bias=forget_bias,
            state_is_tuple=state_is_tuple,
            activation=activation,
            reuse=reuse,
            name=name,
            dtype=dtype,
            trainable=trainable,
        )
