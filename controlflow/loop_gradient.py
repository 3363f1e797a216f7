"""The gradient of a loop is a loop that runs the other way.

Each of its iterations is one backward sweep over the forward body. It carries

- the cotangent of each loop variable, from the end of an iteration to its start, and
- one accumulator for each captured tensor, since every iteration adds to that one's cotangent.

Each travels with a flag that says whether anything has used it yet (`Crossing`).

The rules in the sweep need values that the forward body had in that iteration. Asking for one
gives the forward loop a new output, its history: the stack of those values. The backward loop reads
it at the iteration that it is undoing.

A history is an output like any other, and the backward loop is an ordinary `While`. So when that
is differentiated in turn, the history gets a cotangent, which enters here at each iteration. No
more is needed for derivatives of any order.
"""

from __future__ import annotations

from autodiff.controlflow.checkpointing import Checkpoints, first_checkpoint, replay_of
from autodiff.controlflow.crossings import Crossing, after_writes, flat, paired
from autodiff.controlflow.recall import Recall
from autodiff.controlflow.replay import REPLAYED
from autodiff.controlflow.subgraphs import WHILE, LoopBody, carried_spec
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.lists import element_cotangent
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_tensor
from autodiff.ops.lists import HISTORY_READ


@gradient_of(WHILE, takes_sweep=True)
def WhileGrad(op: Operation, outer: Sweep) -> None:
    forward: LoopBody = op.attributes["body"]
    variables = [variable for variable in forward.variables if variable.current in outer.paths]
    captures = {x: inner for x, inner in forward.captures.items() if inner in outer.paths}
    stacked = {
        x: share for x, stack in list(forward.histories.items()) if (share := outer.arriving(stack))
    }
    initial = [
        Crossing.of(outer.arriving(variable.final), variable.final) for variable in variables
    ]
    initial += [Crossing.of(outer.withdraw(x), x) for x in captures]
    # For each carried cotangent, the tensor that it belongs to as an iteration ends and starts.
    ends = [*(variable.following for variable in variables), *captures.values()]
    starts = [*(variable.current for variable in variables), *captures.values()]
    saved = first_checkpoint(forward).tensors() if forward.checkpoints else []

    shaped = flat(crossing._replace(value=x) for crossing, x in zip(initial, starts, strict=True))
    backward = LoopBody(op.graph, list(map(carried_spec, [forward.counter, *shaped, *saved])))
    countdown, carried = backward.state[0], paired(backward.state[1 : 1 + len(shaped)])
    with op.graph._building_in(backward):
        saved_next = _connect(forward, backward, backward.state[1 + len(shaped) :])
        sweep = Sweep(outer.paths, outer.scope)
        for x, crossing, first in zip(ends, carried, initial, strict=True):
            sweep.add(x, crossing.for_tensor(x, masked=not first.is_surely_used))
        for x, stack in stacked.items():
            element = element_cotangent(as_tensor(stack.value), countdown, x)
            sweep.add(x, Cotangent(element, stack.mask))
        sweep.run(outer.paths.ops[forward])
        totals = flat(Crossing.of(sweep.total(x), x) for x in starts)
        following = [countdown - 1, *totals, *saved_next]
        predicate = backward.counter < forward.trip_count
    state = [forward.trip_count - 1, *flat(initial), *saved]
    with after_writes(op, outer.paths):
        loop = backward.complete(state, predicate, following, "While")

    receivers = [*(variable.initial for variable in variables), *captures]
    for x, result, first in zip(receivers, paired(loop.outputs[2:]), initial, strict=False):
        outer.add(x, result.for_tensor(x, masked=not first.is_surely_used))


def _connect(forward: LoopBody, backward: LoopBody, saved: list[Tensor]) -> list[Tensor]:
    """Give each backward iteration the values of the forward one that it undoes.

    For a checkpointed loop they come from a replay, and this returns the checkpoints after it.
    """
    countdown = backward.countdown = backward.state[0]
    counters = {forward.counter: countdown}
    if forward.countdown is not None:
        counters[forward.countdown] = backward.counter
    backward.iteration = counters[forward.iteration]

    def stacked(tensor: Tensor) -> Tensor:
        return HISTORY_READ(forward.history(tensor), countdown)

    if not saved:
        Recall(forward, backward, stacked, counters)
        return []
    replay, left = replay_of(forward, countdown, Checkpoints.of(saved))
    Recall(forward, backward, lambda tensor: REPLAYED(replay(tensor), stacked(tensor)), counters)
    return left.tensors()
