"""The passes, in their order, from a lowered program to one that a back end can emit."""

from __future__ import annotations

from collections.abc import Sequence

from autodiff.base.collecting import collector_paused
from autodiff.base.specs import Shape
from autodiff.compiler.intrinsics import KEEP
from autodiff.compiler.passes.accumulating import batch_thin_products
from autodiff.compiler.passes.algebra import bypass_broadcasts, multiply_out_powers, widen_products
from autodiff.compiler.passes.checks import guard_unknown_shapes, without
from autodiff.compiler.passes.common_subexpressions import merge_common_subexpressions
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.invariants import (
    forward_unchanged_values,
    hoist_loop_invariants,
    share_invariant_histories,
)
from autodiff.compiler.passes.journaling import journal_sparse_writes
from autodiff.compiler.passes.ownership import insert_copies
from autodiff.compiler.passes.products import fold_additions_into_products, separate_transposes
from autodiff.compiler.passes.recomputing import recompute_cheap_histories
from autodiff.compiler.passes.specializing import specialize
from autodiff.compiler.program import Program


@collector_paused()
def optimize(
    program: Program,
    feeds: Sequence[Shape],
    variables: Sequence[Shape | bool],
    *,
    in_place: bool = True,
) -> Program:
    """The program for these shapes. With `in_place` it may write to a variable's own array."""
    program = specialize(widen_products(program), feeds, variables)
    program = separate_transposes(multiply_out_powers(program))
    if any(node.blocks for node in program.block.nodes):
        program = hoist_loop_invariants(forward_unchanged_values(drop_dead_code(program)))
        program = share_invariant_histories(forward_unchanged_values(program))
        # What no longer comes from a stack is an invariant of the backward loop.
        program = recompute_cheap_histories(program)
        program = hoist_loop_invariants(forward_unchanged_values(program))
    program = drop_dead_code(merge_common_subexpressions(bypass_broadcasts(program)))
    program = batch_thin_products(program)
    program = fold_additions_into_products(program)
    program = guard_unknown_shapes(without(program, KEEP))
    return insert_copies(journal_sparse_writes(program) if in_place else program)
