"""The gradient of a `Cond` is a `Cond` on the same predicate, so only the taken branch is undone.

What a rule needs from a forward branch becomes a new output of the forward `Cond`. A tensor of
which the branches only gather rows gets its cotangent as those rows too, for an optimizer.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from autodiff.base import dtypes
from autodiff.controlflow.cond import COND
from autodiff.controlflow.gradients.crossings import (
    Crossing,
    after_writes,
    flat,
    is_surely_used,
    is_wholly_used,
)
from autodiff.controlflow.gradients.recall import recall_kept
from autodiff.gradients.cotangents import Cotangent, sparse_sum
from autodiff.gradients.masks import in_shape_of
from autodiff.gradients.registry import gradient_of
from autodiff.gradients.sweep import Sweep
from autodiff.graph.building import building_in
from autodiff.graph.functions import arguments_of, complete_like, exits, functions_of, give, type_of
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base import sources
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.shaping import shape


@gradient_of(COND, takes_sweep=True)
def CondGrad(op: Operation, outer: Sweep) -> None:
    """Serves any op whose functions run once or as either of two, and not only `Cond`."""
    undo_functions(op, outer, recall_kept)


def undo_functions(
    op: Operation, outer: Sweep, connect: Callable[[Function, Function], None]
) -> None:
    """`connect` gives a backward function its way to the values of the forward one."""
    branches = functions_of(op)
    captured = {
        x: None
        for branch in branches
        for x, inner in branch.captures.items()
        if inner in outer.paths
    }
    arriving = {
        y: share for y in op.outputs if y not in outer.paths.stops and (share := outer.total(y))
    }
    earlier = {x: outer.withdraw(x) for x in captured}
    backward = [type_of(op).open(op.graph) for _ in branches]
    pairs = list(zip(branches, backward, strict=True))
    for pair in pairs:
        connect(*pair)
    sides = [_undo(*pair, outer, arriving, earlier) for pair in pairs]
    crossings = {x: _crossing(x, [side.totals[x] for side in sides], outer) for x in captured}
    gathered = [x for x in captured if _is_only_gathered(x, sides)]
    for body, side in zip(backward, sides, strict=True):
        with building_in(body):
            packed = {x: crossings[x].packed(total, x) for x, total in side.totals.items()}
            extras = flat(side.values_and_indices(x, packed[x][0]) for x in gathered)
            give(body, [*flat(packed.values()), *extras])
    with after_writes(op, outer.paths):
        outputs = iter(complete_like(op, backward, arguments_of(op)).outputs)
    results = {x: crossings[x].unpacked(outputs, x) for x in captured}
    rows = {x: IndexedSlices(next(outputs), next(outputs), shape(x)) for x in gathered}
    for x, result in results.items():
        outer.add(x, result._replace(rows=rows.get(x)))


def _crossing(x: Tensor, totals: list[Cotangent | None], outer: Sweep) -> Crossing:
    """The form that suits what either branch gives for `x`."""
    given = [total for total in totals if total]
    dtype = max((x.dtype, *(as_tensor(t.value).dtype for t in given)), key=lambda dtype: dtype.size)
    has_counts = outer.paths.exposure.is_counted(x) and not all(map(is_wholly_used, totals))
    is_soft = any(total.mask and total.mask.is_soft for total in given)
    return Crossing(dtype, not all(map(is_surely_used, totals)), has_counts, is_soft)


class _Side(NamedTuple):
    """What one branch of the gradient gives for the captures."""

    totals: dict[Tensor, Cotangent | None]
    rows: dict[Tensor, IndexedSlices | None]
    """For each that this branch adds to, its cotangent as rows, if it has that form."""

    def values_and_indices(self, x: Tensor, whole: Tensor) -> list[Tensor]:
        """As in TensorFlow, a branch that does not use `x` gives all of its rows."""
        if (rows := self.rows.get(x)) is not None:
            return [rows.values, cast(rows.indices, dtypes.int64)]
        return [cast(whole, x.dtype), sources.range(shape(whole, out_type=dtypes.int64)[0])]


def _is_only_gathered(x: Tensor, sides: list[_Side]) -> bool:
    forms = [side.rows[x] for side in sides if x in side.rows]
    return bool(forms) and all(rows is not None for rows in forms)


def _undo(
    forward: Function,
    backward: Function,
    outer: Sweep,
    arriving: dict[Tensor, Cotangent],
    earlier: dict[Tensor, Cotangent | None],
) -> _Side:
    """Build one branch of the gradient, which adds to the `earlier` cotangents of the captures."""
    with building_in(backward):
        sweep = Sweep(outer.paths, outer.scope)
        for x, stand_in in forward.captures.items():
            sweep.add(stand_in, earlier.get(x))
        for output, result in exits(forward).items():
            if output in arriving:
                sweep.add(result, in_shape_of(arriving[output], result))
        sweep.run(outer.paths.ops[forward])
        shares = {x: sweep.shares(stand_in) for x, stand_in in forward.captures.items()}
        rows = {
            x: sparse_sum(parts, in_any_form=True)
            for x, parts in shares.items()
            if any(part is not earlier.get(x) for part in parts)
        }
        totals = {x: sweep.total(stand_in) for x, stand_in in forward.captures.items()}
    return _Side({x: totals.get(x) or share for x, share in earlier.items()}, rows)
