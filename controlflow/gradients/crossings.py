"""Cotangents that pass into a loop or a branch and out again, and the form that suits each.

`Crossing` is what all their derivatives share. `carried_cotangents` chooses the forms for a loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import NamedTuple

from autodiff.base.dtypes import DType
from autodiff.gradients.cotangents import (
    Cotangent,
    Mask,
    in_dtype,
    is_cheap_to_cast,
    plain_sum,
    zero_cotangent,
)
from autodiff.gradients.counting import is_counting, most_iterations
from autodiff.gradients.masks import as_counts
from autodiff.gradients.registry import is_transparent
from autodiff.gradients.rules.lists import element_cotangent
from autodiff.gradients.sweep import Paths, Sweep
from autodiff.graph import analysis
from autodiff.graph.definitions import Node, node_of
from autodiff.graph.functions import PARAMETER, functions_of, kept_by, loop_of
from autodiff.graph.tensor import Function, LoopVariable, Operation, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import ADD, ADD_N, SUB
from autodiff.ops.base.identities import IDENTITY, with_shape
from autodiff.ops.lists.lists import LIST_READ
from autodiff.ops.math.reductions import accumulating_dtype

Variables = dict[LoopVariable, Cotangent | None]
"""The differentiated variables, with the cotangents of their final values."""


class Crossing(NamedTuple):
    """How a cotangent and its mask cross into or out of a loop or a branch, as plain tensors.

    A captured tensor's is withdrawn from the outer sweep, added to in place, and handed back. If
    each loop and branch began from zeros instead, one row's gradient would cost the whole tensor,
    in every iteration of the loops around it.
    """

    dtype: DType
    has_flag: bool
    """A boolean goes with it, which is false while nothing that ran has added to it."""
    has_counts: bool
    """So does the number of uses of each element."""
    is_soft: bool

    def packed(self, total: Cotangent | None, tensor: Tensor) -> list[Tensor]:
        """The tensors for a cotangent of `tensor`, in its static shape, with zeros for none."""
        mask = total and total.mask
        assert self.is_soft or not (self.has_counts and mask and mask.is_soft)
        value = zero_cotangent(tensor) if total is None else total.value
        tensors = [with_shape(in_dtype(value, self.dtype), tensor.spec.shape)]
        if self.has_flag:
            anywhere = mask and mask.anywhere
            tensors.append(as_tensor(total is not None) if anywhere is None else anywhere)
        if self.has_counts:
            counts = plain_sum(tensor, [] if total is None else [as_counts(mask, tensor)])
            tensors.append(with_shape(counts, tensor.spec.shape))
        return tensors

    def unpacked(self, tensors: Iterator[Tensor], tensor: Tensor) -> Cotangent:
        """The cotangent of `tensor` that the next few tensors hold."""
        value = with_shape(next(tensors), tensor.spec.shape)
        flag = next(tensors) if self.has_flag else None
        counts = with_shape(next(tensors), tensor.spec.shape) if self.has_counts else None
        is_masked = flag is not None or counts is not None
        mask = Mask(flag, counts, self.is_soft and self.has_counts)
        return Cotangent(value, mask if is_masked else None)


def is_surely_used(total: Cotangent | None) -> bool:
    """Whether some of the cotangent is in use, whatever runs."""
    return total is not None and (total.mask is None or total.mask.anywhere is None)


def is_wholly_used(total: Cotangent | None) -> bool:
    return total is not None and total.mask is None


def flat(groups: Iterable[list[Tensor]]) -> list[Tensor]:
    return [tensor for group in groups for tensor in group]


def after_writes(op: Operation, paths: Paths) -> AbstractContextManager[None]:
    """Keep alive the variable writes in `op` that the ys depend on, through any of its outputs.

    A run that fetched only the gradient would otherwise prune them, and differentiate a forward
    pass that read other values.
    """
    graph = op.graph
    if op.body not in paths.open_bodies or not any(body.holds_write for body in functions_of(op)):
        return graph.control_dependencies([])
    own = [y for y in op.outputs if kept_by(y) is None]
    return graph.control_dependencies([IDENTITY(y) for y in own if y in paths.needed])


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
    return found + captured_cotangents(forward, outer)


def captured_cotangents(forward: Function, outer: Sweep) -> list[Carried]:
    exposure, terms, found = outer.paths.exposure, most_iterations(forward), []
    for x, inner in list(forward.captures.items()):
        if inner in outer.paths:
            first = outer.withdraw(x)
            dtype = _summing_dtype(inner, first, terms)
            counted = exposure.is_counted(x) and not is_wholly_used(first)
            crossing = Crossing(dtype, not is_surely_used(first), counted, exposure.may_be_soft)
            found.append(Carried(first, x, inner, inner, x, crossing))
    return found


def in_iteration(stack: Cotangent, iteration: Tensor, x: Tensor) -> Cotangent:
    """The cotangent of `x` in one iteration, from that of its history."""
    mask = stack.mask
    if mask is not None and mask.elements is not None:
        mask = mask._replace(elements=element_cotangent(as_tensor(mask.elements), iteration, x))
    return Cotangent(element_cotangent(as_tensor(stack.value), iteration, x), mask)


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
