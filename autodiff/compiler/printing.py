"""A program as text for people. A value that is changed in place is written with a `!`, and
the name of a size that only the run knows begins with `n`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.compiler.program import (
    Block,
    Branch,
    Instruction,
    Loop,
    Node,
    Order,
    Program,
    Value,
    Values,
)
from autodiff.loops.expressions import Register
from autodiff.loops.memory import Index, Size

_MOST_ELEMENTS_SHOWN = 6
_INDENT = "    "


def describe(program: Program) -> str:
    return Listing(program).text


class Listing:
    """The text of a program, and the names that its values have there."""

    def __init__(self, program: Program) -> None:
        self._mutable = program.mutable
        self._numbers: dict[Value, int] = {}
        self._sizes: dict[Register, int] = {}
        lines = [f"program({self._declared(program.parameters)}):"]
        lines += (f"{_INDENT}# {self.name(v)} is {name!r}" for name, v, _ in program.variables)
        lines += self._block(program.block, "return")
        lines += (f"{_INDENT}# {n!r} gets {self.name(v)}" for n, v in program.final_values.items())
        self.text = "\n".join(lines)

    def name(self, value: Value) -> str:
        if value.is_stand_in or (value.spec.blank and not value.spec.depth):
            return "_"
        if (array := value.constant) is not None:
            is_short = array.size <= _MOST_ELEMENTS_SHOWN
            return repr(array.tolist()) if is_short else f"<{self._type(value.spec)}>"
        number = self._numbers.setdefault(value, len(self._numbers))
        return f"v{number}!" if value in self._mutable else f"v{number}"

    def _type(self, spec: Spec) -> str:
        sizes = ["..."] if spec.shape is None else list(map(self._size, spec.shape))
        tensor = f"{spec.dtype.name}[{', '.join(sizes)}]" if sizes else spec.dtype.name
        return "list of " * spec.depth + tensor

    def _size(self, size: Size | None) -> str:
        if not isinstance(size, Index):
            return "?" if size is None else str(size)
        return size.text(lambda register: f"n{self._sizes.setdefault(register, len(self._sizes))}")

    def _used(self, values: Values) -> str:
        return ", ".join(map(self.name, values))

    def _declared(self, values: Values) -> str:
        return ", ".join(f"{self.name(value)}: {self._type(value.sized)}" for value in values)

    def _block(self, block: Block, closing: str) -> Iterator[str]:
        yield from (_INDENT + line for node in block.nodes for line in self._node(node))
        yield f"{_INDENT}{closing} {self._used(block.results)}".rstrip()

    def _node(self, node: Node) -> Iterator[str]:
        if isinstance(node, Instruction):
            attributes = (f"{key}={_attribute(value)}" for key, value in node.attributes.items())
            call = ", ".join([*map(self.name, node.inputs), *attributes])
            yield f"{_target(self._declared(node.outputs))}{node.primitive.name}({call})"
            return
        target = _target(self._used(node.outputs))
        if isinstance(node, Loop):
            pairs = zip(node.state, node.inputs, strict=False)  # A broken program must print too.
            state = ", ".join(f"{self._declared((v,))} = {self.name(first)}" for v, first in pairs)
            order = "" if node.order is Order.IN_TURN else f" {node.order.name.lower()}"
            yield f"{target}loop({state}){order.replace('_', ' ')}:"
            closings = ["break unless", "continue with"]
        else:
            kind = type(node).__name__.lower()
            yield f"{target}{kind}({self._used(node.inputs)}):"
            closings = ["give"] * len(node.blocks)
        for position, (block, closing) in enumerate(zip(node.blocks, closings, strict=False)):
            if position and isinstance(node, Branch):
                yield "else:"
            yield from self._block(block, closing)


def _target(values: str) -> str:
    return f"{values} = " if values else ""


def _attribute(value: Any) -> str:
    if isinstance(value, DType):
        return value.name
    return f"<{type(value).__name__}>" if callable(value) else repr(value)
