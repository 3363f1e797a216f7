"""Passes that add and remove the instructions which compute nothing."""

from __future__ import annotations

from collections.abc import Iterable

from autodiff.compiler.intrinsics import GUARD, KEEP, ShapeRule
from autodiff.compiler.program import Instruction, Node, Program, rewrite
from autodiff.graph.primitives import Primitive


def without(program: Program, primitive: Primitive) -> Program:
    def visit(node: Node) -> Iterable[Node]:
        return () if isinstance(node, Instruction) and node.primitive is primitive else (node,)

    is_there = primitive in program.primitives
    return program.with_block(rewrite(program.block, visit, {})) if is_there else program


def drop_keeps(program: Program) -> Program:
    """Once no more dead code will be dropped, nothing needs keeping alive."""
    return without(program, KEEP)


def guard_unknown_shapes(program: Program) -> Program:
    """Apply an op's shape rule in the run, where the compiler could not.

    Elementwise ops need none, since their rule is NumPy's.
    """

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Instruction) or not _needs_guard(node):
            return (node,)
        rule = ShapeRule(node.primitive, node.attributes)
        return Instruction(node.inputs, (), node.origin, (), GUARD, {"rule": rule}), node

    return program.with_block(rewrite(program.block, visit, {}))


def _needs_guard(node: Instruction) -> bool:
    primitive, specs = node.primitive, (value.spec for value in node.inputs)
    return (
        node.is_pure
        and node.checks != []
        and not (primitive.elementwise or primitive.reads_only_shape)
        and not any(value.spec.depth for value in node.inputs)
        and not all(spec.is_static for spec in specs)
    )
