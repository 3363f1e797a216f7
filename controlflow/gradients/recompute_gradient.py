"""The gradient of a `Recompute` is a `Recompute`, which replays the function and then undoes it.

So nothing that the function computed is held between the forward pass and the backward one.
"""

from __future__ import annotations

from collections.abc import Sequence

from autodiff.controlflow.gradients.cond_gradient import undo_functions
from autodiff.controlflow.gradients.recall import Recall
from autodiff.controlflow.recomputing import RECOMPUTE
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.replay import BARRIER, REPLAYED, Replay
from autodiff.gradients.sweep import Sweep
from autodiff.graph.building import CAPTURE, capture
from autodiff.graph.functions import keep
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.random.random import RANDOM_KEY


@gradient_of(RECOMPUTE, takes_sweep=True)
def RecomputeGrad(op: Operation, outer: Sweep) -> None:
    undo_functions(op, outer, _connect)


def _connect(forward: Function, backward: Function) -> None:
    def kept(tensor: Tensor) -> Tensor:
        return capture(backward, keep(tensor))

    replay = _LateReplay(forward, backward, {}, kept)
    Recall(forward, backward, lambda x: REPLAYED(replay(x), kept(x)), {})


class _LateReplay(Replay):
    """Whatever it does not compute itself comes through a barrier."""

    def outputs(self, op: Operation) -> Sequence[Tensor]:
        twins, definition = super().outputs(op), op.definition
        if definition is RANDOM_KEY:
            return [BARRIER(*twins)]
        is_given = definition is CAPTURE or definition.effect not in (Effect.NONE, Effect.CHECK)
        return [BARRIER(x) if is_given and _is_data(x) else x for x in twins]


def _is_data(x: Tensor) -> bool:
    """Not a list, and not a size or an index, which the compiler must still see through."""
    return not x.spec.depth and not (x.dtype.is_integer and x.spec.rank in (0, 1))
