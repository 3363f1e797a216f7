"""Multiply all the rows that a loop scans by a matrix at once, before the loop.

`xs[i] @ w` becomes `(xs @ w)[i]`. One tall product reads `w` once, where the thin ones read it in
every iteration.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.compiler.naming import Names
from autodiff.compiler.program import (
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    constant,
    instruction,
    rewrite,
    set_directly_in,
)
from autodiff.ops.arrays.indexing import GATHER
from autodiff.ops.arrays.subscripts import STRIDED_SLICE, Cut, Given
from autodiff.ops.base.logic import LESS
from autodiff.ops.base.shaping import EXPAND_DIMS, RESHAPE, SQUEEZE
from autodiff.ops.linalg.products import MATMUL

_LEAST_ELEMENTS = 256
"""A smaller matrix stays in registers or the first cache anyway."""
_MOST_ROWS = 16
"""A taller product is as quick for each row as the whole would be."""
_MOST_GROWTH = 4
"""Of the result over the scanned tensor, so that the loop's memory stays in proportion."""


def hoist_scanned_products(program: Program) -> Program:
    if MATMUL not in program.primitives:
        return program
    names = functools.cache(lambda: Names.of(program))

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Loop):
            return (node,)
        scan = _Scan(node, names)
        body = node.body._replace(nodes=tuple(map(scan.replacement, node.body.nodes)))
        return (*scan.before, replace(node, blocks=(node.test, body))) if scan.before else (node,)

    return program.with_block(rewrite(program.block, visit, {}))


def _only_reshapes(key: Iterable[Any]) -> bool:
    return all(entry in (None, ..., Cut()) for entry in key)


class _Scan:
    def __init__(self, loop: Loop, names: Callable[[], Names]) -> None:
        self.before: list[Node] = []
        self._loop, self._names, self._varying = loop, names, set_directly_in(loop)
        inner = (n for block in loop.blocks for n in block.nodes if isinstance(n, Instruction))
        self._makers = {value: node for node in inner for value in node.outputs}

    def replacement(self, node: Node) -> Node:
        if not (isinstance(node, Instruction) and node.primitive is MATMUL):
            return node
        side = 0 if node.inputs[1] not in self._varying else 1
        rows, matrix = node.inputs[side], node.inputs[1 - side]
        read = self._row_behind(rows)
        if read is None or matrix in self._varying or not _is_thin(node, rows, matrix, side):
            return node
        table = read.inputs[0]
        if not self._visits_most_of(table):
            return node
        # On the right, a vector is multiplied by the transpose.
        flips = node.attributes["transpose_a" if side else "transpose_b"] != bool(side)
        depth = matrix.spec.static_shape[-1 if flips else 0]
        flat = self._emit(node, RESHAPE, table, _integers(-1, depth))
        product = self._emit(node, MATMUL, flat, matrix, transpose_a=False, transpose_b=flips)
        whole = self._emit(
            node, RESHAPE, product, _integers(-1, *node.outputs[0].spec.static_shape)
        )
        attributes = {"key": (Given(0),)} if read.primitive is STRIDED_SLICE else read.attributes
        inputs = (whole, *read.inputs[1:])
        return Instruction(inputs, node.outputs, read.origin, (), read.primitive, attributes)

    def _emit(self, node: Node, primitive: Any, *inputs: Value, **attributes: Any) -> Value:
        self.before.append(instruction(primitive, inputs, node.origin, **attributes))
        return self.before[-1].outputs[0]

    def _row_behind(self, value: Value) -> Instruction | None:
        """The op that takes the value, but for its shape, as one row of a tensor from outside."""
        while (node := self._makers.get(value)) and node.inputs and value.spec.is_static:
            first, *rest = (
                node.attributes["key"] or (...,) if node.primitive is STRIDED_SLICE else (0,)
            )
            is_row = first == Given(0) and _only_reshapes(rest)
            if node.primitive is GATHER:
                is_row = node.inputs[1].spec.shape == () and node.inputs[2].spec.integers == (0,)
            if is_row:
                return None if node.inputs[0] in self._varying else node
            if node.primitive not in (EXPAND_DIMS, RESHAPE, SQUEEZE) and not _only_reshapes(
                [first, *rest]
            ):
                return None
            value = node.inputs[0]
        return None

    def _visits_most_of(self, table: Value) -> bool:
        """Whether the loop counts from a small number up to the table's length, as `scan` does."""
        loop, test = self._loop, self._makers.get(self._loop.test.results[0])
        if test is None or test.primitive is not LESS or test.inputs[0] not in loop.state:
            return False
        start = loop.inputs[loop.state.index(test.inputs[0])].spec.integers
        length, limit = (table.spec.shape or (None,))[0], test.inputs[1].spec.integers
        if length is None:
            names = self._names()
            length, limit = (names[table].shape or (None,))[0], names[test.inputs[1]].entries
        return start in ((0,), (1,)) and length is not None and limit == (length,)


def _is_thin(product: Instruction, rows: Value, matrix: Value, side: int) -> bool:
    (result,) = specs = [value.spec for value in product.outputs]
    specs += rows.spec, matrix.spec
    if not (all(x.is_static and x.rank == 2 for x in specs) and result.dtype.is_inexact):
        return False
    count = result.static_shape[side]
    is_flipped = product.attributes["transpose_a"] if side == 0 else True
    is_small = 0 < result.least_size <= _MOST_GROWTH * rows.spec.least_size
    return (
        is_small
        and matrix.spec.least_size >= _LEAST_ELEMENTS
        and count <= (1 if is_flipped else _MOST_ROWS)
    )


def _integers(*numbers: int) -> Value:
    return constant(np.array(numbers, np.int64))
