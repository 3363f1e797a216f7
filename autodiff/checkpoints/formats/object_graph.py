"""Reads the graph of objects that TensorFlow's `Checkpoint` stores beside their tensors."""

from __future__ import annotations

from typing import NamedTuple

from autodiff.checkpoints.formats.wire import Malformed, Message, damage_in

OBJECT_GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


class Child(NamedTuple):
    node_id: int
    local_name: str


class Attribute(NamedTuple):
    """A tensor of an object. `full_name` is the name of its variable, where it has one."""

    name: str
    full_name: str
    checkpoint_key: str


class SlotReference(NamedTuple):
    """What an optimizer keeps under `slot_name` for one variable."""

    original_variable_node_id: int
    slot_name: str
    slot_variable_node_id: int


class ObjectNode(NamedTuple):
    children: tuple[Child, ...]
    attributes: tuple[Attribute, ...]
    slot_variables: tuple[SlotReference, ...]


def parse_object_graph(data: bytes) -> list[ObjectNode]:
    """Return the nodes of the string under `OBJECT_GRAPH_KEY`. The first is the root.

    A node's id is its place in the list. Every id is in range, but children may form cycles.
    """
    with damage_in("The checkpoint's graph of objects"):
        nodes = [_node(message) for message in Message(data).messages(1)]
        if not nodes:
            raise Malformed("it has no root")
        children = [child.node_id for node in nodes for child in node.children]
        slots = [slot for node in nodes for slot in node.slot_variables]
        variables = [x for original, _, slot in slots for x in (original, slot)]
        if max(children + variables, default=0) >= len(nodes):
            raise Malformed("it refers to an object that it does not hold")
        return nodes


def _node(node: Message) -> ObjectNode:
    return ObjectNode(
        tuple(Child(child.natural(1), child.text(2)) for child in node.messages(1)),
        tuple(Attribute(item.text(1), item.text(2), item.text(3)) for item in node.messages(2)),
        tuple(
            SlotReference(slot.natural(1), slot.text(2), slot.natural(3))
            for slot in node.messages(3)
        ),
    )
