"""The gradient of a loop is a loop that runs the other way.

Each of its iterations is one backward sweep over the forward body. It carries

- the cotangent of each loop variable, from the end of an iteration to its start, and
- one accumulator for each captured tensor, since every iteration adds to that one's cotangent.

Each travels with its mask, where it may meet a singular slope (`Crossing`).

The rules in the sweep need values that the forward body had in that iteration. Asking for one
gives the forward loop a new output, its history: the stack of those values. The backward loop reads
it at the iteration that it is undoing.

A history is an output like any other, and the backward loop is an ordinary `While`. So when that
is differentiated in turn, the history gets a cotangent, which enters here at each iteration. No
more is needed for derivatives of any order.
"""

from __future__ import annotations

from autodiff.controlflow.gradients.checkpointing import Checkpoints, first_checkpoint, replay_of
from autodiff.controlflow.gradients.crossings import (
    after_writes,
    carried_cotangents,
    flat,
    in_iteration,
)
from autodiff.controlflow.gradients.recall import Recall
from autodiff.controlflow.gradients.undoing import Undoing
from autodiff.controlflow.while_loop import WHILE, carried_spec
from autodiff.gradients.cotangents import in_dtype
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.replay import REPLAYED
from autodiff.gradients.sweep import Sweep
from autodiff.graph.building import building_in, capture
from autodiff.graph.functions import functions_of, give, keep
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.lists.lists import HISTORY_READ


@gradient_of(WHILE, takes_sweep=True)
def WhileGrad(op: Operation, outer: Sweep) -> None:
    """Serves any op whose function runs repeatedly, and not only `While`."""
    (forward,) = functions_of(op)
    stacked = {
        x: share for stack, x in list(forward.kept.items()) if (share := outer.arriving(stack))
    }
    carried = carried_cotangents(forward, outer)
    initial = [one.crossing.packed(one.first, one.giver) for one in carried]
    saved = first_checkpoint(forward).tensors() if forward.checkpoints else []

    specs = [
        carried_spec(x, like=one.start)
        for one, tensors in zip(carried, initial, strict=True)
        for x in tensors
    ]
    backward = WHILE.open(
        op.graph, [carried_spec(forward.counter), *specs, *map(carried_spec, saved)]
    )
    countdown, state = backward.parameters[0], iter(backward.parameters[1:])
    undoing = Undoing(forward, backward)
    with building_in(backward):
        saved_next = _connect(forward, backward, backward.parameters[1 + len(specs) :], undoing)
        sweep = Sweep(outer.paths, outer.scope)
        for one in carried:
            sweep.add(one.end, one.crossing.unpacked(state, one.end))
        for x, stack in stacked.items():
            sweep.add(x, in_iteration(stack, countdown, x))
        sweep.run(outer.paths.ops[forward])
        totals = flat(one.crossing.packed(sweep.total(one.start), one.start) for one in carried)
        totals = [capture(backward, x) for x in totals]  # A rule may give an array to be undone.
        arrays, arrays_next = undoing.first_and_following()
        following = [countdown - 1, *totals, *saved_next, *arrays_next]
        give(backward, following, backward.counter < forward.trip_count)
    first = [forward.trip_count - 1, *flat(initial), *saved, *arrays]
    with after_writes(op, outer.paths):
        results = iter(WHILE.complete([backward], first).outputs[2:])

    for one in carried:
        total = one.crossing.unpacked(results, one.receiver)
        outer.add(one.receiver, total._replace(value=in_dtype(total.value, one.outer_dtype)))


def _connect(
    forward: Function, backward: Function, saved: list[Tensor], undoing: Undoing
) -> list[Tensor]:
    """Give each backward iteration the values of the forward one that it undoes.

    For a checkpointed loop they come from a replay, and this returns the checkpoints after it.
    """
    countdown = backward.countdown = backward.parameters[0]
    counters = {forward.counter: countdown}
    if forward.countdown is not None:
        counters[forward.countdown] = backward.counter
    backward.iteration = counters[forward.iteration]

    def stacked(tensor: Tensor) -> Tensor:
        return HISTORY_READ(keep(tensor), countdown)

    def undone_or_stacked(tensor: Tensor) -> Tensor:
        version = undoing.version(tensor)
        # Not by `stacked`: deeply nested loops recurse through here, and frames are few.
        return HISTORY_READ(keep(tensor), countdown) if version is None else version

    if not saved:
        Recall(forward, backward, undone_or_stacked, counters)
        return []
    replay, left = replay_of(forward, countdown, Checkpoints(saved[0], saved[1:]))
    Recall(forward, backward, lambda tensor: REPLAYED(replay(tensor), stacked(tensor)), counters)
    return left.tensors()
