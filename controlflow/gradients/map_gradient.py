"""The gradient of a `Map` is a `Map`, which computes each element again and then goes back over it.

So the forward `Map` stacks nothing, and an inner loop's stacks last only as long as their element.
What the elements share gets the sum of their cotangents.
"""

from __future__ import annotations

from autodiff.controlflow.gradients.crossings import captured_cotangents, flat, in_iteration
from autodiff.controlflow.gradients.recall import Recall
from autodiff.controlflow.mapping import MAP
from autodiff.controlflow.while_loop import carried_spec
from autodiff.gradients.cotangents import in_dtype
from autodiff.gradients.masks import in_shape_of
from autodiff.gradients.registry import gradient_of, has_users_rule
from autodiff.gradients.replay import REPLAYED, Replay
from autodiff.gradients.sweep import Sweep
from autodiff.graph.building import CAPTURE, building_in
from autodiff.graph.functions import every_op, functions_of, give, keep
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.lists.lists import HISTORY_READ


@gradient_of(MAP, takes_sweep=True)
def MapGrad(op: Operation, outer: Sweep) -> None:
    (forward,) = functions_of(op)
    stacked = {
        x: share for stack, x in list(forward.kept.items()) if (share := outer.arriving(stack))
    }
    # Every term of a sum has the sum's own cotangent, so that need not be carried.
    sums = {v: share for v in forward.variables if (share := outer.arriving(v.final))}
    carried = captured_cotangents(forward, outer)
    initial = [one.crossing.packed(one.first, one.giver) for one in carried]
    pairs = zip(carried, initial, strict=True)
    backward = MAP.open(op.graph, [carried_spec(x, one.start) for one, xs in pairs for x in xs])
    count, state = _count(forward), iter(backward.parameters)
    with building_in(backward):
        _connect(forward, backward)
        sweep = Sweep(outer.paths, outer.scope)
        for one in carried:
            sweep.add(one.end, one.crossing.unpacked(state, one.end))
        for variable, share in sums.items():
            sweep.add(variable.following, in_shape_of(share, variable.following))
        for x, stack in stacked.items():
            sweep.add(x, in_iteration(stack, backward.counter, x))
        sweep.run(outer.paths.ops[forward])
        totals = flat(one.crossing.packed(sweep.total(one.start), one.start) for one in carried)
        give(backward, totals, backward.counter < count)
    results = iter(MAP.complete([backward], flat(initial)).outputs[1:])

    for one in carried:
        total = one.crossing.unpacked(results, one.receiver)
        outer.add(one.receiver, total._replace(value=in_dtype(total.value, one.outer_dtype)))
    for variable, share in sums.items():
        outer.add(variable.initial, in_shape_of(share, variable.initial))


def _count(forward: Function) -> Tensor:
    """The number of elements, without running the forward `Map` for it."""
    limit = forward.predicate.op.inputs[1].op
    return limit.inputs[0] if limit.definition is CAPTURE else forward.trip_count


def _connect(forward: Function, backward: Function) -> None:
    def stacked(tensor: Tensor) -> Tensor:
        return HISTORY_READ(keep(tensor), backward.counter)

    # Of a sum, a rule asks only for the shape.
    twins = {variable.current: variable.initial for variable in forward.variables}
    counters = {forward.counter: backward.counter}
    replay = Replay(forward, backward, twins | counters, stacked)
    # Without a user's rule, the replay has the body's derivatives too: no order needs a history.
    differentiated = stacked if any(map(has_users_rule, every_op(forward))) else replay
    Recall(forward, backward, lambda x: REPLAYED(replay(x), differentiated(x)), counters)
