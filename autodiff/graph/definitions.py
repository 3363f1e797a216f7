"""How a type of op is built, and its place in the dependency graph."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from autodiff.graph.building import add_op
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.op_types import OpType
from autodiff.graph.tensor import Operation, Tensor

Node = Operation | Tensor
"""A node of the dependency graph. An op with one output is one node; other outputs have theirs."""


class Link(NamedTuple):
    source: Node
    target: Node
    carries_value: bool = True
    """A gradient goes back along it."""
    is_needed: bool = True
    """The target cannot run without the source."""


def node_of(tensor: Tensor) -> Node:
    op = tensor.op
    return op if len(op.outputs) == 1 and not op.definition.owns_bodies else tensor


class Definition(OpType):
    """A type of op. Calling it builds one, from tensors and attributes."""

    def __call__(self, *inputs: Tensor, name: str | None = None, **attributes: Any) -> Tensor:
        return self.build(*inputs, name=name, **attributes).outputs[0]

    def build(self, *inputs: Tensor, name: str | None = None, **attributes: Any) -> Operation:
        graph = inputs[0].op.graph if inputs else get_default_graph()
        return add_op(graph, self, inputs, attributes, name)

    def links(self, op: Operation) -> Iterator[Link]:
        """The op's edges in the dependency graph, apart from its control inputs."""
        for tensor in op.inputs:
            yield Link(node_of(tensor), op)
        if len(op.outputs) > 1:
            for tensor in op.outputs:
                yield Link(op, tensor)
