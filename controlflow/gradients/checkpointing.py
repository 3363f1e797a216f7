"""Backpropagation through a loop with only n copies of its state.

The forward loop stacks no state. Its trip count is then known, so the backward loop can follow the
binomial schedule of Griewank and Walther's Revolve, which replays the fewest steps: to undo
iteration i it takes the latest checkpoint, replays forward to i, and leaves checkpoints on the way
in the slots that are free. The rules then get their values from one more replay of iteration i.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.controlflow.cond import cond
from autodiff.controlflow.while_loop import WHILE, carried_spec, while_loop
from autodiff.gradients.replay import Replay
from autodiff.graph.building import building_in
from autodiff.graph.functions import give, keep
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.sources import constant
from autodiff.ops.lists.lists import HISTORY_READ, LIST_NEW, LIST_WRITE


class Checkpoints(NamedTuple):
    """A stack of states, with the iteration that each is the start of."""

    top: Tensor
    stores: list[Tensor]
    """One list for each loop variable. The first variable is the loop's counter."""

    def tensors(self) -> list[Tensor]:
        return [self.top, *self.stores]

    def pushed(self, state: Sequence[Tensor]) -> Checkpoints:
        top = self.top + 1
        pairs = zip(self.stores, state, strict=True)
        return Checkpoints(top, [LIST_WRITE(store, x, top, grows=False) for store, x in pairs])


def first_checkpoint(forward: Function) -> Checkpoints:
    slots = minimum(maximum(forward.trip_count, 1), forward.checkpoints)
    initial = [variable.initial for variable in forward.variables]
    stores = [LIST_NEW(slots, dtype=x.dtype, depth=x.spec.depth + 1) for x in initial]
    return Checkpoints(constant(-1, dtypes.int64), stores).pushed(initial)


def replay_of(
    forward: Function, iteration: Tensor, saved: Checkpoints
) -> tuple[Replay, Checkpoints]:
    """In the backward loop's body: that iteration's values, and the checkpoints that are left."""

    def read(store: Tensor, like: Tensor, top: Tensor) -> Tensor:
        return with_shape(HISTORY_READ(store, top), like.spec.shape)

    stand_ins = [variable.current for variable in forward.variables]
    is_spent = read(saved.stores[0], forward.counter, saved.top) > iteration
    saved = saved._replace(top=where_v2(is_spent, saved.top - 1, saved.top))
    latest = [read(store, x, saved.top) for store, x in zip(saved.stores, stand_ins, strict=True)]

    def leg(state: list[Tensor], saved: Checkpoints) -> Any:
        steps = steps_to_next_checkpoint(iteration - state[0] + 1, forward.checkpoints - saved.top)
        state = _advanced(forward, state, state[0] + steps)
        return state, cond(
            state[0] < iteration, lambda: saved.pushed(state), lambda: saved, strict=True
        )

    state, saved = while_loop(
        lambda state, _: state[0] < iteration, leg, (latest, saved), name="replay"
    )
    return _replay(forward, iteration.op.body, state), saved


def steps_to_next_checkpoint(steps: Tensor, slots: Tensor) -> Tensor:
    """How far to go, with `steps` to undo from a checkpoint and `slots` for it and later ones.

    With s slots and at most r replays of any step, C(s + r, s) steps can be undone. Take the least
    r that is enough. The steps before the next checkpoint have then had one of their replays, and
    those after it have one slot less.
    """
    zero, one = (constant(number, dtypes.int64) for number in (0, 1))
    replays, with_one_replay_less, _ = while_loop(
        lambda replays, _, reach: reach < steps,
        lambda replays, _, reach: (
            replays + 1,
            reach,
            reach * (slots + replays + 1) // (replays + 1),
        ),
        (zero, one, one),
    )
    with_one_slot_less_too = with_one_replay_less * slots // (slots + replays - 1)
    return minimum(with_one_replay_less, steps - with_one_slot_less_too)


def _replay(forward: Function, body: Function, state: Sequence[Tensor]) -> Replay:
    stand_ins = (variable.current for variable in forward.variables)
    twins = dict(zip(stand_ins, state, strict=True))
    return Replay(forward, body, twins, lambda x: HISTORY_READ(keep(x), state[0]))


def _advanced(forward: Function, state: list[Tensor], stop: Tensor) -> list[Tensor]:
    body = WHILE.open(
        forward.graph, [carried_spec(variable.current) for variable in forward.variables]
    )
    replay = _replay(forward, body, body.parameters)
    following = [replay(variable.following) for variable in forward.variables]
    with building_in(body):
        give(body, following, body.parameters[0] < stop)
    return WHILE.complete([body], state, "advance").outputs[1:]
