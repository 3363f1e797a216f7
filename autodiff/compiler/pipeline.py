"""The passes, in their order, from a lowered program to one that a back end can emit."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base.collecting import collector_paused
from autodiff.base.specs import Shape
from autodiff.compiler import stages
from autodiff.compiler.passes.accumulating import batch_thin_products
from autodiff.compiler.passes.algebra import (
    bypass_broadcasts,
    bypass_counts,
    cancel_conjugates,
    multiply_out_powers,
    widen_products,
)
from autodiff.compiler.passes.checks import drop_keeps, guard_unknown_shapes
from autodiff.compiler.passes.common_subexpressions import merge_common_subexpressions
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.invariants import (
    forward_unchanged_values,
    hoist_loop_invariants,
    share_invariant_histories,
)
from autodiff.compiler.passes.journaling import journal_sparse_writes
from autodiff.compiler.passes.narrowing import compute_only_picked_parts
from autodiff.compiler.passes.ownership import insert_copies
from autodiff.compiler.passes.products import fold_additions_into_products, separate_transposes
from autodiff.compiler.passes.recomputing import recompute_cheap_histories
from autodiff.compiler.passes.rows import read_rows_directly
from autodiff.compiler.passes.scanning import hoist_scanned_products
from autodiff.compiler.passes.sinking import sink_into_branches
from autodiff.compiler.passes.sizing import pin_constant_sizes, use_named_sizes
from autodiff.compiler.passes.specializing import specialize
from autodiff.compiler.passes.spreading import has_maps, spread_maps
from autodiff.compiler.passes.stacks import flatten_nested_stacks, pack_scalar_stacks
from autodiff.compiler.printing import describe
from autodiff.compiler.program import Program, is_open, walk
from autodiff.compiler.verifying import verify

_FIRST = (cancel_conjugates, multiply_out_powers, separate_transposes)
_FOR_INVARIANTS = (
    drop_dead_code,
    forward_unchanged_values,
    hoist_loop_invariants,
    forward_unchanged_values,
)
_FOR_MAPS = (
    *_FOR_INVARIANTS,
    read_rows_directly,
    hoist_scanned_products,
    share_invariant_histories,
    *_FOR_INVARIANTS,
)
_FOR_CONTROL_FLOW = (
    *_FOR_INVARIANTS,
    hoist_scanned_products,
    share_invariant_histories,
    recompute_cheap_histories,
    # What no longer comes from a stack is an invariant of the backward loop.
    forward_unchanged_values,
    hoist_loop_invariants,
    flatten_nested_stacks,
    pack_scalar_stacks,
)
_LAST = (
    bypass_counts,
    bypass_broadcasts,
    merge_common_subexpressions,
    drop_dead_code,
    compute_only_picked_parts,
    batch_thin_products,
    fold_additions_into_products,
)
_AGAIN_FOR_OPEN_SIZES = (use_named_sizes, bypass_counts, bypass_broadcasts, drop_dead_code)
"""What was moved or computed again has no names yet."""


@collector_paused()
def optimize(
    program: Program,
    feeds: Sequence[Shape],
    variables: Sequence[Shape | bool],
    *,
    in_place: bool = True,
) -> Program:
    """The program for these shapes. With `in_place` it may write to a variable's own array."""
    program = _specialized(run_pass(widen_products, program), feeds, variables)
    if has_maps(program):
        program = functools.reduce(lambda old, step: run_pass(step, old), _FOR_MAPS, program)
        program = _specialized(run_pass(spread_maps, program), feeds, variables)
    steps: tuple[Callable[[Program], Program], ...] = (*_FIRST, *_LAST)
    if any(node.blocks for node in program.block.nodes):
        again = _AGAIN_FOR_OPEN_SIZES if _has_open_sizes(program) else ()
        steps = (*_FIRST, *_FOR_CONTROL_FLOW, *_LAST, *again)
    for step in (*steps, drop_keeps, guard_unknown_shapes):
        program = run_pass(step, program)
    if in_place:
        program = run_pass(journal_sparse_writes, program)
    return run_pass(insert_copies, program)


def _specialized(program: Program, *shapes: Sequence[Any]) -> Program:
    """With all that can be known of its shapes, as numbers or as names."""
    program = run_pass(specialize, program, *shapes)
    if (sunk := run_pass(sink_into_branches, program)) is not program:
        program = run_pass(specialize, sunk, *shapes)
    if not _has_open_sizes(program):
        return program
    program = run_pass(use_named_sizes, run_pass(merge_common_subexpressions, program))
    if (pinned := run_pass(pin_constant_sizes, program)) is program:
        return program
    return run_pass(use_named_sizes, run_pass(specialize, pinned, *shapes))


def _has_open_sizes(program: Program) -> bool:
    return any(map(is_open, walk(program.block.nodes)))


def run_pass(step: Callable[..., Program], program: Program, *arguments: Any) -> Program:
    """What the pass gives, which `AUTODIFF_STAGES` sees if it is new."""
    result = step(program, *arguments)
    return program if result == program else observed(step.__name__, result)


def observed(stage: str, program: Program) -> Program:
    return stages.observe(stage, program, verify, describe)
