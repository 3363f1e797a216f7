"""Do with sizes that only the run knows what `specializing` does with numbers.

Where their names show it, unbroadcasting and checks vanish, and a shape is asked of the first
tensor that has it. Each value is left with its named spec, for the passes that follow.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autodiff.compiler.intrinsics import GUARD
from autodiff.compiler.naming import Names
from autodiff.compiler.program import Instruction, Node, Program, Value, instruction, rewrite
from autodiff.ops.base.identities import ENSURE_SHAPE


def use_named_sizes(program: Program) -> Program:
    names, renames = Names.of(program), dict[Value, Value]()
    for value, spec in names.specs.items():
        value.named = None if spec.depth else spec._replace(entries=value.spec.entries)
    for node, checks in names.checks.items():
        node.checks, node.is_infallible = checks, node in names.infallible

    def visit(node: Node) -> Iterable[Node]:
        if not isinstance(node, Instruction) or node.checks != []:
            return (node,)
        primitive = node.primitive
        if primitive is GUARD:
            return ()
        if primitive.reads_only_shape:
            inputs = (names.first_alike.get(value, value) for value in node.inputs)
            return (replace(node, inputs=tuple(renames.get(value, value) for value in inputs)),)
        specs = (names[value] for value in (*node.outputs, *node.inputs))
        same = primitive.shortcut(*specs, **node.attributes) if primitive.shortcut else None
        if same is None or node.inputs[same].spec.shape != node.outputs[0].spec.shape:
            return (node,)
        renames[node.outputs[0]] = node.inputs[same]
        return ()

    return program.with_block(rewrite(program.block, visit, renames))


def pin_constant_sizes(program: Program) -> Program:
    """Say so where a size turns out to be a number, as that of `x[4 * i : 4 * i + 4]` may."""
    renames: dict[Value, Value] = {}

    def visit(node: Node) -> Iterable[Node]:
        yield node
        for value in node.outputs if isinstance(node, Instruction) else ():
            sizes = value.sized.shape
            shape = sizes and tuple(n if isinstance(n, int) else None for n in sizes)
            if shape != value.spec.shape and not value.spec.depth:
                yield (pinning := instruction(ENSURE_SHAPE, [value], node.origin, shape=shape))
                renames[value] = pinning.outputs[0]

    return program.with_block(rewrite(program.block, visit, renames))
