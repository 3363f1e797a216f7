"""Whether a loop that was made to run on threads still may, after all the passes."""

from __future__ import annotations

from autodiff.compiler.maps import bound_of
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Order,
    Value,
    free_values,
    use_counts,
    used_by,
    walk,
)
from autodiff.ops.arrays.subscripts import SLICE_UPDATE


def count_of_chunks(loop: Loop) -> Value | None:
    """Its number of iterations, if several of them may run at once."""
    if loop.order is not Order.AT_ONCE:
        return None
    arrays = (k for k, value in enumerate(loop.state) if value is not loop.iteration)
    is_apart = all(_is_only_set(loop, k) for k in arrays) and not _counts_references(loop.body)
    return bound_of(loop) if is_apart else None


def _is_only_set(loop: Loop, position: int) -> bool:
    """Whether the loop does nothing to this array but set parts of it, in place."""
    value, uses = loop.state[position], use_counts(loop.body) + use_counts(loop.test)
    for node in loop.body.nodes:
        if value not in node.inputs:
            continue
        k = node.inputs.index(value)
        is_set = isinstance(node, Instruction) and node.primitive is SLICE_UPDATE and k == 0
        if uses[value] > 1 or not (is_set or (isinstance(node, Loop) and _is_only_set(node, k))):
            return False
        value = node.outputs[k]
    is_in_memory = value.spec.least_size != 1
    return value is loop.body.results[position] and uses[value] == 1 and is_in_memory


def _counts_references(body: Block) -> bool:
    """Whether it may take hold of a list from outside, whose count of holders is not atomic."""
    outer = {value for value in free_values(body.nodes) if value.spec.depth}
    return any(
        any(value.spec.depth for value in node.outputs) or not isinstance(node, Instruction)
        for node in walk(body.nodes)
        if not outer.isdisjoint(used_by(node))
    )
