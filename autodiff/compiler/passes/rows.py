"""Lets a `Map` take rows from a tensor, where it reads a cotangent list that holds just those.

The gradient of a stacked result scatters its rows into a list. NumPy would fill and read that one
element at a time, which costs more than a small body does in lanes.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from autodiff.compiler.maps import bound_of, is_map
from autodiff.compiler.program import (
    Instruction,
    Node,
    Program,
    Value,
    Values,
    instruction,
    rewrite,
    walk,
    with_blocks,
)
from autodiff.graph.primitives import Primitive
from autodiff.ops.arrays.subscripts import STRIDED_SLICE, Given
from autodiff.ops.base.sources import RANGE
from autodiff.ops.lists.cotangent_lists import LIST_ADD_AT, LIST_READ_OR_ZEROS
from autodiff.ops.lists.lists import LIST_NEW


def read_rows_directly(program: Program) -> Program:
    instructions = (node for node in walk(program.block.nodes) if isinstance(node, Instruction))
    makers = {y: node for node in instructions for y in node.outputs}

    def operands(value: Value, primitive: Primitive) -> Values:
        maker = makers.get(value)
        return maker.inputs if maker and maker.primitive is primitive else ()

    def is_range(places: Value, count: int) -> bool:
        if places.constant is not None:
            return np.array_equal(places.constant, np.arange(count))
        return [x.spec.integers for x in operands(places, RANGE)] == [(0,), (count,), (1,)]

    def direct(node: Node, index: Value, count: int) -> Node:
        is_read = isinstance(node, Instruction) and node.primitive is LIST_READ_OR_ZEROS
        match operands(node.inputs[0], LIST_ADD_AT) if is_read and node.inputs[1] is index else ():
            case (empty, rows, places) if operands(empty, LIST_NEW) and is_range(places, count):
                read = instruction(STRIDED_SLICE, [rows, index], node.origin, key=(Given(0),))
                if read.outputs[0].spec == node.outputs[0].spec:
                    return replace(read, outputs=node.outputs)
        return node

    def visit(node: Node) -> Iterable[Node]:
        if not (is_map(node) and (bound := bound_of(node)) and (count := bound.spec.integers)):
            return (node,)
        nodes = tuple(direct(inner, node.iteration, count[0]) for inner in node.body.nodes)
        return (with_blocks(node, (node.test, node.body._replace(nodes=nodes))),)

    return program.with_block(rewrite(program.block, visit, {}))
