"""A call to Python from the middle of a program, to look at values or to replace them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from autodiff.base.origins import Origin
from autodiff.base.specs import Spec
from autodiff.compiler.program import Block, Instruction, Loop, Node, Value, Values, instruction
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive

Results = Callable[[Sequence[Spec]], Sequence[Spec]]
"""From the specs of a tap's inputs to those of its results."""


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


def like_first(count: int) -> Results:
    return lambda inputs: inputs[:count]


def tap(
    call: Callable[..., Any], inputs: Iterable[Value], origin: Origin, results: int = 0
) -> Instruction:
    """A tap whose results have the specs of its first inputs."""
    return instruction(TAP, inputs, origin, call=call, results=like_first(results))


def instrumented(
    block: Block, visit: Callable[[Node, Values], Iterable[Node]], iterations: Values = ()
) -> Block:
    """Replace each node by what `visit` gives for it and the iterations of the loops around it."""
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
