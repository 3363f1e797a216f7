"""Move into a branch what settles the rank of its result.

C cannot hold a tensor of unknown rank, such as a `py_func` gives. If that leaves a branch, all of
the branch runs in Python, and so does its other side, which may be the usual one.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autodiff.compiler.intrinsics import GUARD
from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Node,
    Program,
    Value,
    keep_positions,
    rewrite,
    use_counts,
    walk,
    with_blocks,
    with_inputs,
)

_MOST_SUNK = 8
"""Each is written twice."""


def sink_into_branches(program: Program) -> Program:
    branches = (node for node in walk(program.block.nodes) if isinstance(node, Branch))
    if not any(_is_unranked(value) for node in branches for value in node.outputs):
        return program
    uses = use_counts(program.block)

    def visit(node: Node) -> Iterable[Node]:
        blocks = tuple(block._replace(nodes=sunk(block.nodes)) for block in node.blocks)
        return (with_blocks(node, blocks),)

    def sunk(nodes: Iterable[Node]) -> tuple[Node, ...]:
        staying, room = list[Node](), 0
        for node in nodes:
            if not (room and _may_sink(node) and any(map(_is_unranked, staying[-1].outputs))):
                staying.append(node)
                room = _MOST_SUNK if isinstance(node, Branch) else 0
                continue
            uses.subtract(value for value in node.inputs if value in staying[-1].outputs)
            joined, room = _with_node(staying[-1], node), room - 1
            staying[-1] = keep_positions(
                joined, [k for k, x in enumerate(joined.outputs) if uses[x]]
            )
        return tuple(staying)

    return program.with_block(rewrite(program.block, visit, {}))


def _is_unranked(value: Value) -> bool:
    return value.spec.shape is None and not value.spec.depth


def _may_sink(node: Node) -> bool:
    if not isinstance(node, Instruction):
        return False
    is_plain = node.is_pure or node.primitive is GUARD
    return is_plain and not any(value.spec.depth for value in (*node.inputs, *node.outputs))


def _with_node(branch: Node, node: Node) -> Node:
    def side(block: Block) -> Block:
        inner = with_inputs(node, dict(zip(branch.outputs, block.results, strict=True)))
        inner = replace(inner, outputs=tuple(Value(value.spec) for value in node.outputs))
        return Block((*block.nodes, inner), (*block.results, *inner.outputs))

    return replace(
        branch, outputs=(*branch.outputs, *node.outputs), blocks=tuple(map(side, branch.blocks))
    )
