"""Compute only the picked part of an elementwise result: `sin(xs * w)[i]` as `sin(xs[i] * w)`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.compiler.passes.common_subexpressions import merge_common_subexpressions
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.program import (
    Block,
    Instruction,
    Node,
    Program,
    Value,
    constant,
    instruction,
    is_harmless,
    rewrite,
    use_counts,
    walk,
)
from autodiff.graph.primitives import Primitive
from autodiff.graph.selections import operands_of, steps_behind_picks
from autodiff.ops.base.broadcasting import BROADCAST_TO
from autodiff.ops.base.shaping import SHAPE


def compute_only_picked_parts(program: Program) -> Program:
    if not any(primitive.selects for primitive in program.primitives):
        return program
    uses, top = use_counts(program.block), program.block
    blocks = [top, *(block for node in walk(top.nodes) for block in node.blocks)]
    found = {
        pick.outputs: nodes
        for block in blocks
        for pick, steps in _picks(block, uses).items()
        if (nodes := _on_parts(pick, steps))
    }
    if not found:
        return program

    def visit(node: Node) -> Iterable[Node]:
        return found.get(node.outputs, (node,))

    return drop_dead_code(merge_common_subexpressions(program.with_block(rewrite(top, visit, {}))))


def _picks(block: Block, uses: Counter[Value]) -> dict[Instruction, list[Instruction]]:
    steps = [node for node in block.nodes if isinstance(node, Instruction)]
    single = [x for x in steps if len(x.outputs) == 1 and x.outputs[0].sized.is_static]
    picks = {node for node in single if node.primitive.selects}
    elementwise = {node for node in single if node.primitive.elementwise and is_harmless(node)}
    own = Counter(value for node in steps for value in node.inputs)
    whole = (value for value, count in own.items() if count < uses[value])
    return steps_behind_picks(steps, picks, elementwise, whole, lambda value: value.usual_size)


def _on_parts(pick: Instruction, steps: list[Instruction]) -> list[Node]:
    """What takes the place of the pick, or nothing if no operand tells the shape of the whole."""
    (y, *places), nodes = pick.inputs, list[Node]()

    def emit(primitive: Primitive, *inputs: Value, **attributes: Any) -> Value:
        nodes.append(instruction(primitive, inputs, pick.origin, **attributes))
        return nodes[-1].outputs[0]

    def again(node: Instruction, *inputs: Value) -> Value:
        nodes.append(instruction(node.primitive, inputs, node.origin, **node.attributes))
        return nodes[-1].outputs[0]

    assert pick.primitive.selects
    whole_axes = pick.primitive.selects(*(x.spec for x in pick.inputs), **pick.attributes)
    parts = {x: x for x in operands_of(steps)}
    cut = [x for x in parts if len(x.spec.shape or ()) > whole_axes]
    full = [x for x in cut if x.sized.shape == y.sized.shape]
    if y.spec.is_static and cut:
        sizes = constant(np.array(y.spec.shape, np.int64))
    elif full:
        sizes = emit(SHAPE, full[0], out_type=dtypes.int64)
    else:
        return []
    for x in cut:
        parts[x] = again(pick, x if x in full else emit(BROADCAST_TO, x, sizes), *places)
    for node in steps:
        parts[node.outputs[0]] = again(node, *(parts[x] for x in node.inputs))
    return [*nodes[:-1], replace(nodes[-1], outputs=pick.outputs)]
