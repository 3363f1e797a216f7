"""Guess that a run is an ordinary one, so that more of it can be C.

Python cuts a slice such as `x[i : i + 4]` short at the end of its axis, so in general its size is
known only in the run. The guessed program takes it to be whole, and checks that. It also takes no
loop to end with `OutOfRangeError`. If it fails for any reason, the caller runs the original program
instead, so a guess is made only where a run can be repeated unseen.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autodiff.compiler.intrinsics import KEEP, SETTLE
from autodiff.compiler.program import Instruction, Node, Program, instruction, rewrite, walk
from autodiff.graph.op_types import Effect
from autodiff.ops.arrays.subscripts import STRIDED_SLICE, STRIDED_SLICE_ADD, Cut


def guess_ordinary_run(program: Program) -> Program:
    instructions = [node for node in walk(program.block.nodes) if isinstance(node, Instruction)]
    is_repeatable = all(node.primitive.effect is not Effect.OUTSIDE for node in instructions)
    if not (is_repeatable and (SETTLE in program.primitives or any(map(_has_span, instructions)))):
        return program

    def visit(node: Node) -> Iterable[Node]:
        if isinstance(node, Instruction) and node.primitive is SETTLE:
            return ()
        if not isinstance(node, Instruction) or not _has_span(node):
            return (node,)
        key = tuple(
            replace(entry, is_whole=True) if isinstance(entry, Cut) and entry.span else entry
            for entry in node.attributes["key"]
        )
        guessed = replace(node, attributes={"key": key})
        # The slice must run, to check itself, even if only its shape is used.
        keep = instruction(KEEP, node.outputs, node.origin)
        return (guessed, keep) if node.primitive is STRIDED_SLICE else (guessed,)

    return program.with_block(rewrite(program.block, visit, {}))


def _has_span(node: Instruction) -> bool:
    key = node.attributes["key"] if node.primitive in (STRIDED_SLICE, STRIDED_SLICE_ADD) else ()
    return any(isinstance(entry, Cut) and entry.span for entry in key)
