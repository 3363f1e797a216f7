"""The gradient of a loop is a loop that runs the other way.

Each of its iterations is one backward sweep over the forward body. It carries

- the cotangent of each loop variable, from the end of an iteration to its start, and
- one accumulator for each captured tensor, since every iteration adds to that one's cotangent.

The rules in the sweep need values that the forward body had in that iteration. Asking for one
gives the forward loop a new output, its history: the stack of those values. The backward loop reads
it at the iteration that it is undoing.

A history is an output like any other, and the backward loop is an ordinary `While`. So when that
is differentiated in turn, the history gets a cotangent, which enters here at each iteration. No
more is needed for derivatives of any order.
"""

from __future__ import annotations

from autodiff.controlflow.accumulators import Accumulator, after_writes, dense
from autodiff.controlflow.checkpointing import REPLAYED, Checkpoints, first_checkpoint, replay_of
from autodiff.controlflow.recall import Recall
from autodiff.controlflow.subgraphs import WHILE, LoopBody, LoopVariable, carried_spec
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.lists import element_cotangent
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.lists import HISTORY_READ
from autodiff.ops.shaping import with_shape


@gradient_of(WHILE, takes_sweep=True)
def WhileGrad(op: Operation, outer: Sweep) -> None:
    forward: LoopBody = op.attributes["body"]
    paths = outer.paths
    variables = [variable for variable in forward.variables if variable.current in paths]
    captures = {x: stand_in for x, stand_in in forward.captures.items() if stand_in in paths}
    stacked = {
        tensor: dense(cotangent, stack)
        for tensor, stack in list(forward.histories.items())
        if (cotangent := outer.arriving(stack))
    }
    accumulators = [Accumulator(outer, x) for x in captures]
    initial = [
        forward.trip_count - 1,
        *(dense(outer.arriving(variable.final), variable.final) for variable in variables),
        *(accumulator.start() for accumulator in accumulators),
    ]
    receivers = [*(variable.current for variable in variables), *captures.values()]
    saved = first_checkpoint(forward).tensors() if forward.checkpoints else []

    backward = LoopBody(op.graph, list(map(carried_spec, [forward.counter, *receivers, *saved])))
    countdown, carried = backward.state[0], backward.state[1 : len(initial)]
    with op.graph.building_in(backward):
        saved_next = _connect(forward, backward, backward.state[len(initial) :])
        sweep = Sweep(paths, outer.scope)
        _seed(sweep, variables, list(captures.values()), carried)
        for tensor, cotangents in stacked.items():
            sweep.add(tensor, Cotangent(element_cotangent(cotangents, countdown, tensor)))
        sweep.run(paths.ops[forward])
        following = [countdown - 1, *(dense(sweep.total(x), x) for x in receivers), *saved_next]
        predicate = backward.counter < forward.trip_count
    with after_writes(op, outer):
        loop = backward.complete([*initial, *saved], predicate, following, "While")

    results = iter(loop.outputs[2:])
    for variable in variables:
        outer.add(variable.initial, Cotangent(next(results)))
    for accumulator in accumulators:
        accumulator.finish(next(results), forward.trip_count > 0)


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


def _seed(
    sweep: Sweep, variables: list[LoopVariable], stand_ins: list[Tensor], carried: list[Tensor]
) -> None:
    """Start an iteration's sweep from what the later iterations left."""
    ends = [*(variable.following for variable in variables), *stand_ins]
    for tensor, cotangent in zip(ends, carried, strict=True):
        sweep.add(tensor, Cotangent(with_shape(cotangent, tensor.spec.shape)))
