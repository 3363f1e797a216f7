"""The gradient of a `Cond` is a `Cond` on the same predicate, so only the taken branch is undone.

What a rule needs from a forward branch becomes a new output of the forward `Cond`.
"""

from __future__ import annotations

from autodiff.controlflow.accumulators import Accumulator, after_writes, dense
from autodiff.controlflow.recall import Recall
from autodiff.controlflow.subgraphs import COND, BranchBody, complete_cond
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops.shaping import with_shape


@gradient_of(COND, takes_sweep=True)
def CondGrad(op: Operation, outer: Sweep) -> None:
    predicate, branches = op.inputs[0], op.attributes["branches"]
    used = [
        [x for x, inner in branch.captures.items() if inner in outer.paths] for branch in branches
    ]
    arriving = {y.value_index: dense(share, y) for y in op.outputs if (share := outer.arriving(y))}
    accumulators = {x: Accumulator(outer, x) for x in dict.fromkeys([*used[0], *used[1]])}
    backward = [_undo(branch, outer, arriving, accumulators) for branch in branches]
    with after_writes(op, outer):
        results = complete_cond(predicate, backward, "Cond").outputs
    for (x, accumulator), result in zip(accumulators.items(), results, strict=True):
        in_true, in_false = (x in set(side) for side in used)
        accumulator.finish(
            result, None if in_true and in_false else predicate if in_true else ~predicate
        )


def _undo(
    forward: BranchBody,
    outer: Sweep,
    arriving: dict[int, Tensor],
    accumulators: dict[Tensor, Accumulator],
) -> BranchBody:
    backward = BranchBody(forward.graph)
    Recall(forward, backward, lambda x: backward.capture(forward.export(x)), {})
    with forward.graph.building_in(backward):
        sweep = Sweep(outer.paths, outer.scope)
        for x, stand_in in forward.captures.items():
            if x in accumulators:
                sweep.add(stand_in, accumulators[x].earlier)
        for position, result in list(forward.results.items()):
            if position in arriving:
                sweep.add(result, Cotangent(with_shape(arriving[position], result.spec.shape)))
        sweep.run(outer.paths.ops[forward])
        totals = {x: sweep.total(stand_in) for x, stand_in in forward.captures.items()}
        backward.give([dense(totals.get(x) or a.earlier, x) for x, a in accumulators.items()])
    return backward
