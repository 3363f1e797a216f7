"""The cotangents that the gradient of a loop carries, and the form in which each does best."""

from __future__ import annotations

from typing import NamedTuple

from autodiff.controlflow.counting import most_iterations
from autodiff.controlflow.crossings import Crossing, is_surely_used, is_wholly_used
from autodiff.controlflow.subgraphs import LoopBody, LoopVariable
from autodiff.gradients.cotangents import Cotangent, is_cheap_to_cast
from autodiff.gradients.registry import is_transparent
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.dtypes import DType
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_tensor
from autodiff.ops.lists import LIST_READ
from autodiff.ops.reductions import accumulating_dtype


class Carried(NamedTuple):
    """The cotangent of a loop variable, or the accumulator of a captured tensor."""

    first: Cotangent | None
    giver: Tensor
    """The outer tensor that `first` belongs to."""
    end: Tensor
    """The tensor that it belongs to as an iteration ends."""
    start: Tensor
    """The same as an iteration starts."""
    receiver: Tensor
    """The outer tensor that gets it in the end."""
    crossing: Crossing

    @property
    def outer_dtype(self) -> DType:
        """An accumulator stays wide until it leaves the loop that widened it."""
        return self.receiver.dtype if self.first is None else as_tensor(self.first.value).dtype


def carried_cotangents(forward: LoopBody, outer: Sweep) -> list[Carried]:
    paths, exposure = outer.paths, outer.paths.exposure
    variables = {v: outer.arriving(v.final) for v in forward.variables if v.current in paths}
    always_used, terms = _always_used(forward, variables, paths), most_iterations(forward)
    found = []
    for v, first in variables.items():
        is_constant = outer.holder(v.following) is v.current
        dtype = _summing_dtype(v.current, first, terms if is_constant else 1)
        counted = exposure.is_counted(v.current)
        crossing = Crossing(dtype, v not in always_used, counted, exposure.may_be_soft)
        found.append(Carried(first, v.final, v.following, v.current, v.initial, crossing))
    for x, inner in forward.captures.items():
        if inner in paths:
            first = outer.withdraw(x)
            dtype = _summing_dtype(inner, first, terms)
            counted = exposure.is_counted(x) and not is_wholly_used(first)
            crossing = Crossing(dtype, not is_surely_used(first), counted, exposure.may_be_soft)
            found.append(Carried(first, x, inner, inner, x, crossing))
    return found


def _summing_dtype(x: Tensor, first: Cotangent | None, terms: float) -> DType:
    """The dtype in which so many iterations add to `first`, the cotangent of `x` so far."""
    dtype = x.dtype if first is None else as_tensor(first.value).dtype
    is_cheap = first is None or is_cheap_to_cast(x)
    is_worthwhile = not x.spec.depth or (x.spec.depth == 1 and _is_read_again(x))
    return accumulating_dtype(dtype, terms) if is_cheap and is_worthwhile else dtype


def _is_read_again(items: Tensor) -> bool:
    """Whether a loop may read one element of a `TensorArray` in many iterations."""
    return any(
        _is_read_again(op.outputs[0])
        if is_transparent(op)
        else op.definition is LIST_READ and not op.body.is_counting(op.inputs[1])
        for op in analysis.value_users(items)
    )


def _always_used(
    forward: LoopBody, variables: dict[LoopVariable, Cotangent | None], paths: Paths
) -> set[LoopVariable]:
    """The variables that need no flag: the result is used, and so is each value before it."""
    exposure = paths.exposure
    used = {v for v, first in variables.items() if is_surely_used(first)}
    at_risk = {v for v in used if exposure.wants_mask(v.current)}
    used -= {v for v in at_risk if exposure.may_be_partly_used(v.current)}
    stand_ins = {node_of(v.current) for v in variables}

    def passes(node: Node) -> bool:
        # A branch may not be taken, and an inner loop may not run.
        is_inside = analysis.op_of(node).body is forward
        return is_inside and node in paths.nodes and node not in stand_ins

    while used & at_risk:
        reached = analysis.upstream([v.following for v in used], passes)
        overwritten = {v for v in used & at_risk if node_of(v.current) not in reached}
        if not overwritten:
            break
        used -= overwritten
    return used
