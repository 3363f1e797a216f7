"""The graph of objects under a root: their paths, and its encoding as TensorFlow stores it."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from autodiff.base.protobuf import wire_field
from autodiff.checkpoints import adapters
from autodiff.checkpoints.adapters import VARIABLE_KEY, VariableSaveable, escaped
from autodiff.checkpoints.saveable import SaveableObject
from autodiff.checkpoints.trackable import (
    Trackable,
    holds_trackable,
    is_container,
    is_partitioned,
    is_trackable,
    slots_of,
    stores_itself,
)
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.tensor import Graph

ATTRIBUTES = "/.ATTRIBUTES/"


@dataclasses.dataclass
class Node:
    """An object, with the shortest path to it. Other nodes are named by their place in the walk."""

    value: Any
    path: str
    children: dict[str, int] = dataclasses.field(default_factory=dict)
    slots: dict[tuple[int, str], int] = dataclasses.field(default_factory=dict)
    """From a primary variable and a slot's name, to the slot."""

    @property
    def is_variable(self) -> bool:
        return not isinstance(self.value, Trackable) and not is_container(self.value)

    @property
    def variables(self) -> list[Any]:
        """The variable, or each of its shards."""
        if isinstance(self.value, _SlotShards):
            return [variable for variable, _ in self.value.shards]
        if not self.is_variable:
            return []
        return list(self.value) if is_partitioned(self.value) else [self.value]

    @property
    def has_hooks(self) -> bool:
        return isinstance(self.value, Trackable) and stores_itself(self.value)

    def saveables(self, prefix: str) -> list[SaveableObject]:
        """What the object itself stores, under keys that start with `prefix`."""
        if isinstance(self.value, _SlotShards):
            return [VariableSaveable(*shard, prefix + VARIABLE_KEY) for shard in self.value.shards]
        if self.is_variable:
            return adapters.variable_saveables(self.value, prefix + VARIABLE_KEY)
        if self.has_hooks:
            return adapters.own_saveables(self.value, prefix, lambda key: prefix + escaped(key))
        return []


class _SlotShards:
    """The slots of a partitioned variable's shards, each with its slice spec. They are one node."""

    def __init__(self) -> None:
        self.shards: list[tuple[Any, str]] = []


def walk(root: Any) -> list[Node]:
    """Every object that `root` leads to, breadth first, and then the slots of their variables."""
    nodes, places = [Node(root, "")], {id(root): 0}
    for node in nodes:
        for name, child in _children(node).items():
            if id(child) not in places:
                places[id(child)] = len(nodes)
                step = escaped(name)
                nodes.append(Node(child, step if node is nodes[0] else f"{node.path}/{step}"))
            node.children[name] = places[id(child)]
    _add_slots(nodes, places)
    return nodes


def graph_under(root: Any) -> Graph:
    """The graph of the variables or tables that `root` leads to, or else the default graph."""
    graphs = (getattr(node.value, "graph", None) for node in walk(root))
    return next((graph for graph in graphs if isinstance(graph, Graph)), get_default_graph())


def _children(node: Node) -> dict[str, Any]:
    value = node.value
    items: list[tuple[Any, Any]] = []
    if isinstance(value, Trackable):
        items = list(value._trackable_children().items())
    elif isinstance(value, Mapping):
        items = list(value.items())
    elif isinstance(value, Set):
        if holds_trackable(value):
            raise ValueError(f"'{node.path}' is a set, which has no order to save by. Use a list.")
    elif is_container(value):
        items = [*zip(getattr(value, "_fields", ()), value, strict=False)]
        items += [(str(index), item) for index, item in enumerate(value)]
    children = {name: item for name, item in items if is_trackable(item) or holds_trackable(item)}
    for name in children:
        if not isinstance(name, str):
            raise ValueError(
                f"'{node.path}' holds something to save under the key {name!r}. "
                "The keys of such a dict must be strings."
            )
    return children


def _add_slots(nodes: list[Node], places: dict[int, int]) -> None:
    wholes = {
        id(shard): place
        for place, node in enumerate(nodes)
        if is_partitioned(node.value)
        for shard in node.value
    }
    for owner in list(nodes):
        for name, primary, slot in slots_of(owner.value):
            place = wholes.get(id(primary), places.get(id(primary)))
            if place is None:
                continue
            path = f"{nodes[place].path}/.OPTIMIZER_SLOT/{owner.path}/{escaped(name)}"
            if id(primary) in wholes:
                if owner.slots.setdefault((place, name), len(nodes)) == len(nodes):
                    nodes.append(Node(_SlotShards(), path))
                shard = slot, (slot._save_slice_info or primary._save_slice_info).spec
                nodes[owner.slots[place, name]].value.shards.append(shard)
            else:
                owner.slots[place, name] = places.setdefault(id(slot), len(nodes))
                if places[id(slot)] == len(nodes):
                    nodes.append(Node(slot, path))


def encode_graph(nodes: Sequence[Node], saveables: Sequence[Sequence[SaveableObject]]) -> bytes:
    """The protocol buffer that `parse_object_graph` reads, given each node's saveables."""
    return _record((1, _node(node, own)) for node, own in zip(nodes, saveables, strict=True))


def _node(node: Node, saveables: Sequence[SaveableObject]) -> bytes:
    built_as = getattr(node.value, "name", "").removesuffix(":0") if node.is_variable else ""
    keys = dict.fromkeys(spec.name for saveable in saveables for spec in saveable.specs)
    rows: list[tuple[int, Sequence[int | str]]] = [
        *((1, (place, name)) for name, place in node.children.items()),
        *((2, (key.rpartition(ATTRIBUTES)[2], built_as, key)) for key in keys),
        *((3, (primary, name, slot)) for (primary, name), slot in node.slots.items()),
    ]
    return _record((number, _record(enumerate(row, 1))) for number, row in rows)


def _record(fields: Iterable[tuple[int, int | str | bytes]]) -> bytes:
    return b"".join(wire_field(n, x.encode() if isinstance(x, str) else x) for n, x in fields)
