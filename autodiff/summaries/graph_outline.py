"""A graph as TensorBoard draws it: a `GraphDef` of names, types, edges and shapes only."""

from __future__ import annotations

from autodiff.base.protobuf import wire_field
from autodiff.base.specs import Shape
from autodiff.graph.tensor import Graph, Operation


def outline(graph: Graph) -> bytes:
    return b"".join(wire_field(1, _node(op)) for op in graph.get_operations())


def _node(op: Operation) -> bytes:
    inputs = [x.name.removesuffix(":0") for x in op.inputs]
    inputs += [f"^{control.name}" for control in op.control_inputs]
    texts = [(1, op.name), (2, op.type), *((3, name) for name in inputs)]
    shapes = b"".join(wire_field(7, _shape(x.spec.shape)) for x in op.outputs)
    attribute = wire_field(1, b"_output_shapes") + wire_field(2, wire_field(1, shapes))
    return b"".join(wire_field(n, text.encode()) for n, text in texts) + wire_field(5, attribute)


def _shape(shape: Shape) -> bytes:
    if shape is None:
        return wire_field(3, 1)
    sizes = [-1 if size is None else int(size) for size in shape]
    return b"".join(wire_field(2, wire_field(1, size)) for size in sizes)
