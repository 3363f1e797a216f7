"""Passes that prepare matrix products for the kernels of `loops.kernels`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autodiff.compiler.intrinsics import MATMUL_PLUS, TRANSPOSED
from autodiff.compiler.passes.dead_code import drop_dead_code
from autodiff.compiler.program import (
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    instruction,
    rewrite,
    set_directly_in,
    use_counts,
    walk,
)
from autodiff.loops.kernels.products import Sizes
from autodiff.ops.base.elementwise import ADD
from autodiff.ops.linalg.products import MATMUL


def product_depth(node: Instruction) -> int:
    """How many terms each element of a matrix product adds up."""
    return node.inputs[0].sized.static_shape[-2 if node.attributes["transpose_a"] else -1]


def _kernel_sizes(node: Node) -> Sizes | None:
    """The sizes of a product that the kernels will compute."""
    if not isinstance(node, Instruction) or node.primitive is not MATMUL:
        return None
    a, b, result = (value.sized for value in (*node.inputs, *node.outputs))
    if not (a.is_static and b.is_static and result.is_static and result.dtype.is_floating):
        return None
    rows, columns = result.static_shape[-2:]
    sizes = Sizes(rows, product_depth(node), columns)
    return sizes if sizes.suit_kernels else None


def separate_transposes(program: Program) -> Program:
    """Make transposing a right operand an instruction, which can be shared, or leave a loop."""
    if MATMUL not in program.primitives:
        return program

    def separated(node: Node, is_invariant: bool) -> list[Node]:
        sizes = _kernel_sizes(node)
        if not (sizes and isinstance(node, Instruction) and node.attributes["transpose_b"]):
            return [node]
        a, b = node.inputs
        if b.spec.rank != 2 or (sizes.is_right_largest and not is_invariant):
            return [node]
        first = instruction(TRANSPOSED, [b], node.origin)
        first.outputs[0].named = b.named and b.named.like(b.named.static_shape[::-1])
        first.is_infallible = True
        attributes = node.attributes | {"transpose_b": False}
        return [first, replace(node, inputs=(a, *first.outputs), attributes=attributes)]

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Loop):
            return separated(node, False)
        varying = set_directly_in(node)
        nodes = [m for n in node.body.nodes for m in separated(n, varying.isdisjoint(n.inputs[1:]))]
        return (replace(node, blocks=(node.test, node.body._replace(nodes=tuple(nodes)))),)

    return program.with_block(rewrite(program.block, visit, {}))


def fold_additions_into_products(program: Program) -> Program:
    """Where a product is only added to something, let it add that itself."""
    if MATMUL not in program.primitives:
        return program
    top = program.block
    uses = use_counts(top)
    blocks = [top, *(block for node in walk(top.nodes) for block in node.blocks)]
    folded: dict[Value, Instruction] = {}
    for block in blocks:
        products = {
            node.outputs[0]: node
            for node in block.nodes
            if isinstance(node, Instruction) and _kernel_sizes(node) and uses[node.outputs[0]] == 1
        }
        for node in block.nodes if products else ():
            if isinstance(node, Instruction) and node.primitive is ADD and not node.checks:
                for term, other in (node.inputs, node.inputs[::-1]):
                    if term in products and _fits(other, term, *node.outputs):
                        inputs = (*products[term].inputs, other)
                        folded[node.outputs[0]] = replace(
                            products[term],
                            inputs=inputs,
                            outputs=node.outputs,
                            primitive=MATMUL_PLUS,
                        )

    def visit(node: Node) -> Iterable[Node]:
        return (folded.get(node.outputs[0], node) if node.outputs else node,)

    return drop_dead_code(program.with_block(rewrite(top, visit, {}))) if folded else program


def _fits(plus: Value, product: Value, total: Value) -> bool:
    shape = product.sized.static_shape
    is_in_rows = plus.sized.is_static and plus.sized.static_shape[-1:] == shape[-1:]
    return is_in_rows and total.sized.shape == shape
