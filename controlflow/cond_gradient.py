"""The gradient of a `Cond` is a `Cond` on the same predicate, so only the taken branch is undone.

What a rule needs from a forward branch becomes a new output of the forward `Cond`. A tensor of
which the branches only gather rows gets its cotangent as those rows too, for an optimizer.
"""

from __future__ import annotations

from typing import NamedTuple

from autodiff.controlflow.crossings import Crossing, after_writes, flat
from autodiff.controlflow.recall import Recall
from autodiff.controlflow.subgraphs import COND, BranchBody, complete_cond
from autodiff.gradients.cotangents import Cotangent, sparse_sum
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph import dtypes
from autodiff.graph.operation import Operation
from autodiff.graph.tensor import Tensor
from autodiff.ops import sources
from autodiff.ops.elementwise import cast
from autodiff.ops.indexing import IndexedSlices
from autodiff.ops.shaping import shape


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
    gathered = [x for x in captured if _is_only_gathered(x, sides)]
    for body, side in zip(backward, sides, strict=True):
        with op.graph._building_in(body):
            extras = [part for x in gathered for part in side.values_and_indices(x)]
            body.give([*flat(side.crossings.values()), *extras])
    with after_writes(op, outer.paths):
        outputs = iter(complete_cond(predicate, backward, "Cond").outputs)
    results = {x: Crossing(next(outputs), next(outputs)) for x in captured}
    rows = {x: IndexedSlices(next(outputs), next(outputs), shape(x)) for x in gathered}
    for x, result in results.items():
        is_surely_used = all(side.crossings[x].is_surely_used for side in sides)
        outer.add(x, result.for_tensor(x, masked=not is_surely_used)._replace(rows=rows.get(x)))


class _Side(NamedTuple):
    """What one branch of the gradient gives for the captures."""

    crossings: dict[Tensor, Crossing]
    rows: dict[Tensor, IndexedSlices | None]
    """For each that this branch adds to, its cotangent as rows, if it has that form."""

    def values_and_indices(self, x: Tensor) -> list[Tensor]:
        """As in TensorFlow, a branch that does not use `x` gives all of its rows."""
        if (rows := self.rows.get(x)) is not None:
            return [rows.values, cast(rows.indices, dtypes.int64)]
        whole = self.crossings[x].value
        return [whole, sources.range(shape(whole, out_type=dtypes.int64)[0])]


def _is_only_gathered(x: Tensor, sides: list[_Side]) -> bool:
    forms = [side.rows[x] for side in sides if x in side.rows]
    return bool(forms) and all(rows is not None for rows in forms)


def _undo(
    forward: BranchBody,
    backward: BranchBody,
    outer: Sweep,
    arriving: dict[int, Crossing],
    earlier: dict[Tensor, Cotangent | None],
) -> _Side:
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
        shares = {x: sweep.shares(stand_in) for x, stand_in in forward.captures.items()}
        rows = {
            x: sparse_sum(parts, in_any_form=True)
            for x, parts in shares.items()
            if any(part is not earlier.get(x) for part in parts)
        }
        totals = {x: sweep.total(stand_in) for x, stand_in in forward.captures.items()}
        crossings = {x: Crossing.of(totals.get(x) or share, x) for x, share in earlier.items()}
    return _Side(crossings, rows)
