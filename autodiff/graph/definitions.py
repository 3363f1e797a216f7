"""How a type of op is built, and its place in the dependency graph."""

from __future__ import annotations

from typing import Any

from autodiff.graph.building import add_op
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.op_types import OpType
from autodiff.graph.tensor import Operation, Tensor

Node = Operation | Tensor
"""A node of the dependency graph. An op with one output is one node; other outputs have theirs."""


def node_of(tensor: Tensor) -> Node:
    op = tensor.op
    return op if len(op.outputs) == 1 and not op.definition.owns_functions else tensor


class Definition(OpType):
    """A type of op. Calling it builds one, from tensors and attributes."""

    def __call__(self, *inputs: Tensor, name: str | None = None, **attributes: Any) -> Tensor:
        return self.build(*inputs, name=name, **attributes).outputs[0]

    def build(self, *inputs: Tensor, name: str | None = None, **attributes: Any) -> Operation:
        graph = inputs[0].op.graph if inputs else get_default_graph()
        return add_op(graph, self, inputs, attributes, name)
