"""Knowing a `Map`, and a loop's count, among the nodes of a program."""

from __future__ import annotations

from typing import TypeGuard

from autodiff.compiler.program import Instruction, Loop, Node, Order, Value
from autodiff.ops.base.logic import LESS


def is_map(node: Node) -> TypeGuard[Loop]:
    return isinstance(node, Loop) and node.order is Order.INDEPENDENT


def bound_of(loop: Loop) -> Value | None:
    """The bound, if the loop's whole test is that its iteration lies below one."""
    match loop.test.nodes:
        case [Instruction(inputs=(index, bound), primitive=test)] if test is LESS:
            return bound if index is loop.iteration else None
    return None
