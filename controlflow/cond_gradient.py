"""The gradient of a `Cond` is a `Cond` on the same predicate, so only the taken branch is undone.

What a rule needs from a forward branch becomes a new output of the forward `Cond`.
"""

from __future__ import annotations

from autodiff.controlflow.crossings import Crossing, after_writes, flat, paired
from autodiff.controlflow.recall import Recall
from autodiff.controlflow.subgraphs import COND, BranchBody, complete_cond
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor


@gradient_of(COND, takes_sweep=True)
def CondGrad(op: Operation, outer: Sweep) -> None:
    predicate, branches = op.inputs[0], op.attributes["branches"]
    captured = {
        x: None
        for branch in branches
        for x, inner in branch.captures.items()
        if inner in outer.paths
    }
    arriving = {
        y.value_index: Crossing.of(share, y) for y in op.outputs if (share := outer.arriving(y))
    }
    earlier = {x: outer.withdraw(x) for x in captured}
    backward = [BranchBody(op.graph) for _ in branches]
    sides = [
        _undo(*pair, outer, arriving, earlier) for pair in zip(branches, backward, strict=True)
    ]
    with after_writes(op, outer.paths):
        results = paired(complete_cond(predicate, backward, "Cond").outputs)
    for x, result, *pair in zip(captured, results, *sides, strict=True):
        outer.add(x, result.for_tensor(x, masked=not all(side.is_surely_used for side in pair)))


def _undo(
    forward: BranchBody,
    backward: BranchBody,
    outer: Sweep,
    arriving: dict[int, Crossing],
    earlier: dict[Tensor, Cotangent | None],
) -> list[Crossing]:
    """Build one branch of the gradient, which adds to the `earlier` cotangents of the captures."""
    Recall(forward, backward, lambda x: backward.capture(forward.export(x)), {})
    with forward.graph._building_in(backward):
        sweep = Sweep(outer.paths, outer.scope)
        for x, stand_in in forward.captures.items():
            sweep.add(stand_in, earlier.get(x))
        for position, result in list(forward.results.items()):
            if position in arriving:
                sweep.add(result, arriving[position].for_tensor(result))
        sweep.run(outer.paths.ops[forward])
        totals = {x: sweep.total(stand_in) for x, stand_in in forward.captures.items()}
        results = [Crossing.of(totals.get(x) or share, x) for x, share in earlier.items()]
        backward.give(flat(results))
    return results
