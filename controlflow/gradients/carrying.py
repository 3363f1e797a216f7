"""The cotangents that the gradient of a loop carries, and the form in which each does best."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from autodiff.base.dtypes import DType
from autodiff.controlflow.gradients.crossings import Crossing, is_surely_used, is_wholly_used
from autodiff.gradients.cotangents import Cotangent, is_cheap_to_cast
from autodiff.gradients.counting import is_counting, most_iterations
from autodiff.gradients.registry import is_transparent
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import PARAMETER, loop_of
from autodiff.graph.tensor import Function, LoopVariable, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import ADD, ADD_N, SUB
from autodiff.ops.lists.lists import LIST_READ
from autodiff.ops.math.reductions import accumulating_dtype

Variables = dict[LoopVariable, Cotangent | None]
"""The differentiated variables, with the cotangents of their final values."""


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


def carried_cotangents(forward: Function, outer: Sweep) -> list[Carried]:
    paths, exposure = outer.paths, outer.paths.exposure
    variables = {v: outer.arriving(v.final) for v in forward.variables if v.current in paths}
    whole = _wholly_used(forward, variables, paths)
    flagless, terms = whole | _always_used(forward, variables, paths), most_iterations(forward)
    found = []
    for v, first in variables.items():
        dtype = _summing_dtype(v.current, first, terms if _is_only_added_to(v) else 1)
        counted = v not in whole and exposure.is_counted(v.current)
        crossing = Crossing(dtype, v not in flagless, counted, exposure.may_be_soft)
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


def _is_only_added_to(variable: LoopVariable) -> bool:
    """Whether the variable's cotangent is a sum, with a term that comes through unchanged."""

    def passes(node: Node) -> bool:
        op = analysis.op_of(node)
        is_exit = op.definition.owns_functions and loop_of(op) is None
        is_sum = op.definition in (ADD, SUB, ADD_N) or is_exit or is_transparent(op)
        return is_sum and op.body.is_within(variable.current.op.body)

    return node_of(variable.current) in analysis.upstream([variable.following], passes)


def _is_read_again(items: Tensor) -> bool:
    """Whether a loop may read one element of a `TensorArray` in many iterations."""
    return any(
        _is_read_again(op.outputs[0])
        if is_transparent(op)
        else op.definition is LIST_READ and not is_counting(op.inputs[1])
        for op in analysis.value_users(items)
    )


def _wholly_used(forward: Function, variables: Variables, paths: Paths) -> set[LoopVariable]:
    """The variables that need no mask, since every element of every value is in use."""
    used = {
        v for v, first in variables.items() if is_wholly_used(first) and not v.current.spec.depth
    }
    if not any(paths.exposure.is_counted(v.current) for v in used):
        return set()
    return _leading_to_one_another(forward, used, used, paths.exposure.uses_all_of_inputs)


def _always_used(forward: Function, variables: Variables, paths: Paths) -> set[LoopVariable]:
    """The variables that need no flag: the result is used, and so is each value before it."""
    exposure = paths.exposure
    used = {v for v, first in variables.items() if is_surely_used(first)}
    at_risk = {v for v in used if exposure.wants_mask(v.current)}
    used -= {v for v in at_risk if exposure.may_be_partly_used(v.current)}
    return _leading_to_one_another(forward, used, at_risk, paths.nodes.__contains__)


def _leading_to_one_another(
    forward: Function,
    used: set[LoopVariable],
    doubtful: set[LoopVariable],
    keeps_use: Callable[[Node], bool],
) -> set[LoopVariable]:
    """The most of `used` such that each doubtful one goes into the next value of some of them."""

    def passes(node: Node) -> bool:
        # A branch may not be taken, and an inner loop may not run.
        op = analysis.op_of(node)
        return op.body is forward and op.definition is not PARAMETER and keeps_use(node)

    while used & doubtful:
        reached = analysis.upstream([v.following for v in used], passes)
        if not (overwritten := {v for v in used & doubtful if node_of(v.current) not in reached}):
            break
        used = used - overwritten
    return used
