"""Rewrites that look at two instructions. Each keeps every NaN, infinity and sign of zero.

An op that is its own input, such as a product with 1, says so in its declaration's `shortcut`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from autodiff.base import dtypes
from autodiff.base.specs import Array
from autodiff.compiler.intrinsics import FIXED_POWER
from autodiff.compiler.program import (
    Instruction,
    Node,
    Program,
    Value,
    constant,
    instruction,
    is_harmless,
    rewrite,
)
from autodiff.ops.arrays.segments import UNSORTED_PROD
from autodiff.ops.base.broadcasting import BROADCAST_TO
from autodiff.ops.base.complex_numbers import CONJ
from autodiff.ops.base.elementwise import CAST, MUL, POW
from autodiff.ops.base.logic import GREATER
from autodiff.ops.base.sources import FILL
from autodiff.ops.math.reductions import PROD

_HIGHEST_FIXED_POWER = 16
"""Products lose up to half a unit in the last place for each factor."""
_MOST_ELEMENTS_COMPARED = 4096
"""A larger constant is data, and not worth a search for one repeated element."""
_PRODUCTS = (PROD, UNSORTED_PROD)


def multiply_out_powers(program: Program) -> Program:
    """Write a small constant power as products, which cost far less than `pow`."""
    if POW not in program.primitives:
        return program

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Instruction) or node.primitive is not POW:
            return (node,)
        base, exponent = node.inputs
        if exponent.constant is None or exponent.constant.ndim or exponent.constant.imag:
            return (node,)
        if (power := float(exponent.constant.real)) in (2, 3, 4):
            return _products(node, int(power))
        # On NumPy more products than those would be slower, so only C has them.
        is_simple = (2 * power).is_integer() and abs(power) <= _HIGHEST_FIXED_POWER
        if is_simple and base.spec.dtype in (dtypes.float32, dtypes.float64):
            return (replace(node, primitive=FIXED_POWER, attributes={"halves": int(2 * power)}),)
        return (node,)

    return program.with_block(rewrite(program.block, visit, {}))


def _products(node: Instruction, power: int) -> list[Node]:
    base = node.inputs[0]
    nodes = [instruction(MUL, [base, base], node.origin)]
    if power > 2:
        (square,) = nodes[0].outputs
        nodes.append(instruction(MUL, [square, base if power == 3 else square], node.origin))
    for product in nodes:
        product.outputs[0].named = base.named
        product.checks, product.is_infallible = node.checks, node.is_infallible
    return [*nodes[:-1], replace(nodes[-1], outputs=node.outputs)]


def widen_products(program: Program) -> Program:
    """Multiply narrow floats in float64. Whether a partial product overflows would otherwise
    depend on the order of the factors, which differs between the back ends."""
    if not any(primitive in program.primitives for primitive in _PRODUCTS):
        return program

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Instruction) or node.primitive not in _PRODUCTS:
            return (node,)
        x, *others = node.inputs
        if (double := dtypes.in_double(x.spec.dtype)) is x.spec.dtype:
            return (node,)
        wide = instruction(CAST, [x], node.origin, DstT=double)
        inputs = [*wide.outputs, *others]
        product = instruction(node.primitive, inputs, node.origin, **node.attributes)
        narrow = instruction(CAST, product.outputs, node.origin, DstT=x.spec.dtype)
        return wide, product, replace(narrow, outputs=node.outputs)

    return program.with_block(rewrite(program.block, visit, {}))


def cancel_conjugates(program: Program) -> Program:
    """The builder conjugates before and after a rule, so between two rules it does so twice."""
    if CONJ not in program.primitives:
        return program
    sources, renames = dict[Value, Value](), dict[Value, Value]()

    def visit(node: Node) -> Iterable[Node]:
        if isinstance(node, Instruction) and node.primitive is CONJ:
            if node.inputs[0] in sources:
                renames[node.outputs[0]] = sources[node.inputs[0]]
                return ()
            sources[node.outputs[0]] = node.inputs[0]
        return (node,)

    return program.with_block(rewrite(program.block, visit, renames))


def bypass_counts(program: Program) -> Program:
    """`cast(mask) > 0` is the mask. That is left of unbroadcasting one, where no size differs."""
    if GREATER not in program.primitives:
        return program
    masks, renames = dict[Value, Value](), dict[Value, Value]()

    def visit(node: Node) -> Iterable[Node]:
        primitive = node.primitive if isinstance(node, Instruction) else None
        if primitive is CAST and node.inputs[0].spec.dtype is dtypes.bool:
            masks[node.outputs[0]] = node.inputs[0]
        elif primitive is GREATER and node.inputs[0] in masks:
            limit = node.inputs[1].constant
            if limit is not None and limit.shape == () and limit == 0:
                renames[node.outputs[0]] = masks[node.inputs[0]]
                return ()
        return (node,)

    return program.with_block(rewrite(program.block, visit, renames))


def bypass_broadcasts(program: Program) -> Program:
    """Give an elementwise op the small tensor behind a broadcast or a fill, if its shape stays."""
    small: dict[Value, Value] = {}
    renames: dict[Value, Value] = {}

    def behind(value: Value) -> Value:
        if value.constant is not None and value not in small:
            small[value] = _repeated_element(value.constant) or value
        return small.get(value, value)

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Instruction) or not any(v.spec.shape for v in node.outputs):
            return (node,)
        is_static = all(value.spec.is_static for value in (*node.inputs, *node.outputs))
        if not (is_static or node.checks == []):
            return (node,)
        primitive = node.primitive
        if primitive is FILL and is_harmless(node):
            small[node.outputs[0]] = behind(node.inputs[1])
        elif primitive is BROADCAST_TO and is_harmless(node) and node.inputs[0].sized.is_static:
            small[node.outputs[0]] = behind(node.inputs[0])
        is_named = all(value.sized.is_static for value in (*node.inputs, *node.outputs))
        if not primitive.elementwise or len(node.inputs) < 2 or not is_named:
            return (node,)
        inputs, (output,) = list(node.inputs), node.outputs
        for position, value in enumerate(node.inputs):
            inputs[position] = behind(value)
            if not _fill(inputs, output.sized.static_shape):
                inputs[position] = value
        specs = [value.sized for value in inputs]
        same = primitive.shortcut and primitive.shortcut(output.sized, *specs, **node.attributes)
        if same is not None:
            renames[output] = inputs[same]
            return ()
        return (node if inputs == list(node.inputs) else replace(node, inputs=tuple(inputs)),)

    return program.with_block(rewrite(program.block, visit, renames))


def _fill(inputs: Sequence[Value], shape: Sequence[int]) -> bool:
    """Whether each size of the shape is that of some input, counting from the last axis."""
    sizes = {pair for x in inputs for pair in enumerate(reversed(x.sized.static_shape))}
    return sizes.issuperset(enumerate(reversed(shape)))


def _repeated_element(array: Array) -> Value | None:
    if array.dtype == object or not 1 < array.size <= _MOST_ELEMENTS_COMPARED:
        return None
    first = array[(0,) * array.ndim + (...,)]
    return constant(first) if array.tobytes() == first.tobytes() * array.size else None
