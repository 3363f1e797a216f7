"""Going back over a loop's writes, where a rule needs all of an array that they change in part.

The forward loop keeps what each write covers. The backward loop carries the array, from its last
value, and puts those parts back. That gives each version bit for bit, with no stack of them.
Those are ordinary writes to its own state, so the next order undoes them in turn.
"""

from __future__ import annotations

from typing import NamedTuple

from autodiff.controlflow.while_loop import carried_spec
from autodiff.gradients.narrowing import is_overridden, likely_size
from autodiff.graph.building import building_in
from autodiff.graph.functions import PARAMETER
from autodiff.graph.selections import is_small_part
from autodiff.graph.tensor import Function, LoopVariable, Operation, Tensor
from autodiff.ops.arrays.scattering import GATHER_ND, SCATTER_ADD, SCATTER_UPDATE
from autodiff.ops.arrays.subscripts import SLICE_UPDATE, STRIDED_SLICE, STRIDED_SLICE_ADD
from autodiff.ops.base.identities import ENSURE_SHAPE, IDENTITY, with_shape

_BY_KEY = (SLICE_UPDATE, STRIDED_SLICE_ADD)
_BY_TUPLES = (SCATTER_UPDATE, SCATTER_ADD)


class _Chain(NamedTuple):
    writes: list[Operation]
    """From the last of an iteration to the first."""
    undone: list[Tensor]
    """In the backward loop, the array with none of those undone, with one, and so on."""


class Undoing:
    def __init__(self, forward: Function, backward: Function) -> None:
        self._backward = backward
        self._chains = {v: _Chain(found, []) for v in forward.variables if (found := _writes(v))}
        self._versions = {
            _unaliased(x): (v, count)
            for v, chain in self._chains.items()
            for count, x in enumerate([v.following, *(op.inputs[0] for op in chain.writes)])
        }
        self._carried: list[LoopVariable] = []

    def version(self, tensor: Tensor) -> Tensor | None:
        """The tensor's value in the backward loop, if it is a version of such an array."""
        if (found := self._versions.get(_unaliased(tensor))) is None:
            return None
        # A new tensor, since each one that is recalled stands for just one of the forward body.
        return IDENTITY(with_shape(self._after_undoing(*found), tensor.spec.shape))

    def first_and_following(self) -> tuple[list[Tensor], list[Tensor]]:
        """Of the state that this has added to the backward loop."""
        following = [self._after_undoing(v, len(self._chains[v].writes)) for v in self._carried]
        return [v.final for v in self._carried], following

    def _after_undoing(self, variable: LoopVariable, count: int) -> Tensor:
        writes, undone = self._chains[variable]
        if not undone:
            # The user's result is an identity of this, which stays free to be fed or stopped.
            variable.final.graph.prevent_feeding(variable.final)
            undone.append(PARAMETER(spec=carried_spec(variable.final), name="state"))
            self._backward.parameters.append(undone[0])
            self._carried.append(variable)
        while len(undone) <= count:
            undone.append(_undo(writes[len(undone) - 1], undone[-1]))
        return undone[count]


def _unaliased(x: Tensor) -> Tensor:
    while x.op.definition in (IDENTITY, ENSURE_SHAPE) and not is_overridden(x.op):
        x = x.op.inputs[0]
    return x


def _writes(variable: LoopVariable) -> list[Operation]:
    """Those that take the variable to its next value, if nothing else does and they are small."""
    writes, x = [], _unaliased(variable.following)
    while x.op.definition in (*_BY_KEY, *_BY_TUPLES) and not is_overridden(x.op):
        writes.append(x.op)
        x = _unaliased(x.op.inputs[0])
    if x is not variable.current or any(op.attributes.get("batch_dims") for op in writes):
        return []
    written = sum(likely_size(op.inputs[1 if op.definition in _BY_KEY else 2]) for op in writes)
    return writes if is_small_part(written, likely_size(x)) else []


def _undo(write: Operation, array: Tensor) -> Tensor:
    is_by_key = write.definition in _BY_KEY
    places = write.inputs[2:] if is_by_key else write.inputs[1:2]
    with building_in(write.body, forward_op=write, overrides={}):
        read = STRIDED_SLICE if is_by_key else GATHER_ND
        old = read(write.inputs[0], *places, **write.attributes)
    if is_by_key:
        return SLICE_UPDATE(array, old, *places, **write.attributes)
    return SCATTER_UPDATE(array, *places, old, **write.attributes)
