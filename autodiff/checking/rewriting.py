"""What a check changes in a program: it adds taps, and it widens the floats.

A tap is a call to Python from the middle of a program, to look at values or to replace them. The
float64 twin of a program has the same steps, constants and random bits, with less rounding.
Here a complex number counts as a float, and its twin is a complex128.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.origins import Origin
from autodiff.base.real_views import in_double
from autodiff.base.specs import Spec
from autodiff.compiler.intrinsics import GUARD
from autodiff.compiler.program import (
    Block,
    Instruction,
    Loop,
    Node,
    Program,
    Value,
    Values,
    constant,
    instruction,
    walk,
)
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive

Results = Callable[[Sequence[Spec]], Sequence[Spec]]
"""From the specs of a tap's inputs to those of its results."""
Visit = Callable[[Node, Values], Iterable[Node]]
"""From a node and the iterations of the loops around it to the nodes that replace it."""


class _Unlisted(Primitive):
    """It is in no graph that a user sees, so it stays out of the table of op types."""

    def __post_init__(self) -> None:
        self.rule_name = self.name


def _infer(*inputs: Spec, call: Any, results: Results) -> list[Spec]:
    return [spec.without_entries() for spec in results(inputs)]


def _spell(*inputs: Spec, **_: Any) -> str:
    return "{call}(" + ", ".join(f"{{{k}}}" for k in range(len(inputs))) + ")"


TAP = _Unlisted("Tap", _infer, numpy="", spell=_spell, effect=Effect.OUTSIDE, can_fail=True)
"""Gives `call(*inputs)`. The call must copy what it keeps, since arrays are updated in place."""


def is_float_array(value: Value) -> bool:
    return value.spec.dtype.is_inexact and not value.spec.depth


def like_first(count: int) -> Results:
    return lambda inputs: inputs[:count]


def tap(
    call: Callable[..., Any], inputs: Iterable[Value], origin: Origin, results: int = 0
) -> Instruction:
    """A tap whose results have the specs of its first inputs."""
    return instruction(TAP, inputs, origin, call=call, results=like_first(results))


def instrumented(block: Block, visit: Visit, iterations: Values = ()) -> Block:
    nodes: list[Node] = []
    for node in block.nodes:
        if node.blocks:
            inside = (*iterations, node.iteration) if isinstance(node, Loop) else iterations
            node = replace(node, blocks=tuple(instrumented(b, visit, inside) for b in node.blocks))
        nodes.extend(visit(node, iterations))
    return Block(tuple(nodes), block.results)


def describe_iterations(iterations: Sequence[int]) -> str:
    """Words to end a phrase with, for iterations that are listed from the outside in."""
    text = ", inside ".join(f"iteration {k}" for k in iterations[::-1])
    return text and f" at {text}"


def wide_spec(spec: Spec) -> Spec:
    return spec._replace(dtype=dtypes.in_double(spec.dtype))


def wide_attribute(value: Any) -> Any:
    if isinstance(value, DType):
        return dtypes.in_double(value)
    return tuple(map(wide_attribute, value)) if type(value) is tuple else value


def narrowest_float(program: Program) -> DType:
    values = [*program.feeds, *(v for node in walk(program.block.nodes) for v in node.outputs)]
    floats = {value.spec.dtype.real_dtype for value in values if value.spec.dtype.is_inexact}
    return min(floats, key=lambda dtype: dtype.size, default=dtypes.float64)


def widened(program: Program) -> Program:
    """The program with every float a float64. Its variables must be among its feeds."""

    @functools.cache
    def value(old: Value) -> Value:
        if wide_spec(old.spec) == old.spec:
            return old
        if old.constant is None:
            return Value(wide_spec(old.spec))
        return constant(in_double(old.constant))

    def values(olds: Iterable[Value]) -> Values:
        return tuple(map(value, olds))

    def node(old: Node) -> Node:
        changes: dict[str, Any] = {"blocks": tuple(map(block, old.blocks))}
        if isinstance(old, Loop):
            changes["state"] = values(old.state)
        if isinstance(old, Instruction):
            changes["attributes"] = {k: wide_attribute(v) for k, v in old.attributes.items()}
        return replace(old, inputs=values(old.inputs), outputs=values(old.outputs), **changes)

    def block(old: Block) -> Block:
        # A guard's rule knows the old dtypes, and the shapes have passed it in the original.
        kept = [n for n in old.nodes if not (isinstance(n, Instruction) and n.primitive is GUARD)]
        return Block(tuple(map(node, kept)), values(old.results))

    return replace(program, feeds=values(program.feeds), block=block(program.block))
