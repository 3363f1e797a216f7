"""Turn a loop's sum of thin products, such as outer products, into a few thick ones.

Adding u v' to a large total costs a pass over the total for one multiplication an element. So the
factors of some iterations are set aside, and added as one product. The room for them is fixed, so
the loop's memory stays constant.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes
from autodiff.base.origins import Origin
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.passes.products import product_depth
from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    Values,
    constant,
    instruction,
    rewrite,
    use_counts,
)
from autodiff.graph.primitives import Primitive
from autodiff.ops.arrays.subscripts import STRIDED_SLICE_ADD, Given
from autodiff.ops.base.elementwise import ADD, CAST
from autodiff.ops.base.logic import EQUAL
from autodiff.ops.base.shaping import EXPAND_DIMS, RESHAPE, SQUEEZE, TRANSPOSE
from autodiff.ops.base.sources import FILL
from autodiff.ops.linalg.products import MATMUL

_RESHAPING = (EXPAND_DIMS, RESHAPE, SQUEEZE)
_DEEPEST_THIN = 4
_SHORTEST_SIDE = 32
_ITERATIONS_AT_ONCE = 32


def batch_thin_products(program: Program) -> Program:
    if MATMUL not in program.primitives:
        return program
    top = program.block
    uses = use_counts(top)

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Loop):
            return (node,)
        batching = _Batching(node)
        makers = {v: n for n in node.body.nodes if isinstance(n, Instruction) for v in n.outputs}
        for position, (total, result) in enumerate(zip(node.state, node.body.results, strict=True)):
            if (
                uses[total] == 1
                and total.spec.is_static
                and (products := thin_terms(total, result, makers, uses))
            ):
                batching.take_over(position, products)
        return *batching.before.nodes, batching.loop, *batching.after.nodes

    return drop_dead_code(program.with_block(rewrite(top, visit, {})))


def thin_terms(
    total: Value, result: Value, makers: dict[Value, Instruction], uses: Counter[Value]
) -> list[Instruction]:
    """The thin products that make `total` into `result`, if nothing else does or looks on."""
    products, pending, is_found = [], [result], False
    for value in pending:
        node = makers.get(value)
        if value is total:
            is_found = True
        elif node is None or uses[value] > 1 or value.spec.shape != total.spec.shape:
            return []
        elif node.primitive is ADD:
            pending += node.inputs
        elif _is_thin(product := _before_reshaping(node, makers, uses)):
            products.append(product)
        else:
            return []
    return products if is_found else []


def _before_reshaping(
    node: Instruction, makers: dict[Value, Instruction], uses: Counter[Value]
) -> Instruction:
    while _keeps_numbers(node) and uses[x := node.inputs[0]] == 1 and x in makers:
        node = makers[x]
    return node


def _keeps_numbers(node: Instruction) -> bool:
    """Whether it is a change of shape, or to the wider floats in which a long loop adds."""
    if node.primitive is not CAST:
        return node.primitive in _RESHAPING
    before, after = node.inputs[0].spec.dtype, node.outputs[0].spec.dtype
    return before is dtypes.float32 and after is dtypes.float64


def _is_thin(node: Instruction) -> bool:
    specs = [value.spec for value in (*node.inputs, *node.outputs)]
    if node.primitive is not MATMUL or not all(x.is_static and x.rank == 2 for x in specs):
        return False
    is_large = min(specs[2].static_shape) >= _SHORTEST_SIDE
    return specs[2].dtype.is_floating and is_large and 0 < product_depth(node) <= _DEEPEST_THIN


def _integers(value: Any) -> Value:
    return constant(np.array(value, np.int32))


class _Nodes(NamedTuple):
    nodes: list[Node]
    origin: Origin

    def emit(self, primitive: Primitive, *inputs: Value, **attributes: Any) -> Value:
        self.nodes.append(instruction(primitive, inputs, self.origin, **attributes))
        return self.nodes[-1].outputs[0]

    def empty_rooms(self, factors: Sequence[Value]) -> Values:
        """The count of iterations set aside, and a room of zeros for each factor."""
        zero = constant(np.zeros((), factors[0].spec.dtype.numpy))
        shapes = [(_ITERATIONS_AT_ONCE, *factor.spec.static_shape) for factor in factors]
        return _integers(0), *(self.emit(FILL, _integers(shape), zero) for shape in shapes)

    def added(self, total: Value, rooms: Sequence[Value]) -> Value:
        rows = [self.emit(RESHAPE, x, _integers([-1, x.spec.static_shape[-1]])) for x in rooms]
        for left, right in zip(rows[::2], rows[1::2], strict=True):
            product = self.emit(MATMUL, left, right, transpose_a=True, transpose_b=False)
            if product.spec.shape != total.spec.shape:
                product = self.emit(RESHAPE, product, _integers(total.spec.static_shape))
            if product.spec.dtype is not total.spec.dtype:
                product = self.emit(CAST, product, DstT=total.spec.dtype)
            total = self.emit(STRIDED_SLICE_ADD, total, product, key=(Ellipsis,))
        return total


class _Batching:
    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.before, self.after = _Nodes([], loop.origin), _Nodes([], loop.origin)

    def take_over(self, position: int, products: Sequence[Instruction]) -> None:
        loop, body = self.loop, _Nodes([], products[0].origin)
        factors = [
            body.emit(TRANSPOSE, x, _integers([1, 0])) if is_flipped else x
            for node in products
            for x, is_flipped in zip(
                node.inputs,
                (not node.attributes["transpose_a"], node.attributes["transpose_b"]),
                strict=True,
            )
        ]
        first = self.before.empty_rooms(factors)
        state, finals = (tuple(Value(v.spec.without_entries()) for v in first) for _ in range(2))
        total, *following = _set_aside(body, loop.state[position], state, factors)
        results, outputs = list(loop.body.results), list(loop.outputs)
        results[position], outputs[position] = total, Value(total.spec)
        self.after.added(outputs[position], finals[1:])
        self.after.nodes[-1].outputs = (loop.outputs[position],)
        self.loop = replace(
            loop,
            inputs=(*loop.inputs, *first),
            state=(*loop.state, *state),
            outputs=(*outputs, *finals),
            blocks=(loop.test, Block((*loop.body.nodes, *body.nodes), (*results, *following))),
        )


def _set_aside(body: _Nodes, total: Value, state: Values, factors: Sequence[Value]) -> Values:
    """One iteration. Gives the total and the state, which is emptied into it when it is full."""
    count, *rooms = state
    rooms = [
        body.emit(STRIDED_SLICE_ADD, room, factor, count, key=(Given(0),))
        for room, factor in zip(rooms, factors, strict=True)
    ]
    count = body.emit(ADD, count, _integers(1))
    is_full, full = body.emit(EQUAL, count, _integers(_ITERATIONS_AT_ONCE)), _Nodes([], body.origin)
    emptied = full.added(total, rooms), *full.empty_rooms(factors)
    blocks = Block(tuple(full.nodes), emptied), Block((), (total, count, *rooms))
    outputs = tuple(Value(value.spec) for value in (total, *state))
    body.nodes.append(Branch((is_full,), outputs, body.origin, blocks))
    return outputs
