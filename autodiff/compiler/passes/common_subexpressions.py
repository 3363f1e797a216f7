"""Compute once what two pure instructions would both compute."""

from __future__ import annotations

from typing import Any

from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Program,
    Value,
    Values,
    with_blocks,
    with_inputs,
)
from autodiff.gradients.replay import BARRIER
from autodiff.ops.lists.lists import LIST_NEW

_ALWAYS_NEW = (LIST_NEW, BARRIER)
"""Two new lists are each about to be filled, so one would only be copied."""


def merge_common_subexpressions(program: Program) -> Program:
    available: dict[Any, Values] = {}
    renames: dict[Value, Value] = {}

    def forget_after(count: int) -> None:
        while len(available) > count:
            available.popitem()

    def merged(block: Block) -> Block:
        nodes = []
        for node in block.nodes:
            node = with_inputs(node, renames)
            if isinstance(node, Instruction) and node.is_pure and node.primitive not in _ALWAYS_NEW:
                key = node.primitive, node.inputs, *node.attributes.items()
                if key in available:
                    renames.update(zip(node.outputs, available[key], strict=True))
                    continue
                available[key] = node.outputs
            elif node.blocks:
                count, blocks = len(available), []
                for inner in node.blocks:
                    blocks.append(merged(inner))
                    if not isinstance(node, Loop):  # A loop's body sees the values of its test.
                        forget_after(count)
                forget_after(count)
                node = with_blocks(node, tuple(blocks))
            nodes.append(node)
        return Block(tuple(nodes), tuple(renames.get(value, value) for value in block.results))

    return program.with_block(merged(program.block))
