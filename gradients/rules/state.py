"""A variable's gradient is the sum over its reads.

As in TensorFlow, none passes a write or a hash table.
"""

from __future__ import annotations

from autodiff.gradients.registry import Grads, gradient_of, not_differentiable
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.state import state, tables, variable_writes

not_differentiable(state.ASSIGN, state.ASSIGN_ADD, state.ASSIGN_SUB, state.IS_INITIALIZED)
not_differentiable(state.TAKE_TURN, *variable_writes.WRITES)
not_differentiable(variable_writes.BELOW_LIMIT, variable_writes.COUNT_UP_TO, variable_writes.BLEND)
not_differentiable(tables.FIND, tables.SIZE, tables.EXPORT, tables.CHECK_KEYS)
not_differentiable(tables.CHANGE, tables.INSERT, tables.REMOVE, tables.IMPORT)


@gradient_of(state.READ, transparent=True, linear=True)
def ReadVariableGrad(op: Operation, grad: Tensor) -> Grads:
    return grad
