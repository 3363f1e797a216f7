"""Which of a program's objects goes with which object of a checkpoint."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from autodiff.checkpoints.adapters import KeyMismatchError
from autodiff.checkpoints.formats.object_graph import ObjectNode
from autodiff.checkpoints.naming import keys_of, saveables_by_name
from autodiff.checkpoints.objects import ATTRIBUTES, Node
from autodiff.checkpoints.saveable import SaveableObject
from autodiff.checkpoints.sources import Source

_OPTIONAL = "OBJECT_CONFIG_JSON"
"""Keras wrote a description of each layer under this key, which no restore reads."""


class Match(NamedTuple):
    saveables: list[SaveableObject]
    restored: list[Node]
    unrestored: list[Node]
    """The objects that have state, and find none in the checkpoint."""
    unused: list[str]
    """The checkpoint's keys that no object takes."""


def match(nodes: Sequence[Node], source: Source, call_hooks: bool = True) -> Match:
    """Without `call_hooks`, only variables are matched."""
    saved = source.object_graph
    pairs = _pairs(nodes, saved) if saved else {}
    prefixes, keys = _stored_keys(source)
    result = Match([], [], [], [])
    for place, node in enumerate(nodes):
        if not (node.is_variable or (call_hooks and node.has_hooks)):
            continue
        if saved is None:
            saveables = saveables_by_name(node, None)
            is_found = all(key in source.entries for key in keys_of(saveables))
        else:
            partner = pairs.get(place, -1)
            saveables = node.saveables(prefixes.get(partner, node.path + ATTRIBUTES))
            is_found = partner in keys
            if is_found and keys_of(saveables) != keys[partner]:
                raise KeyMismatchError.of(f"'{node.path}'", keys_of(saveables), keys[partner])
        if saveables and is_found:
            result.restored.append(node)
            result.saveables.extend(saveables)
        elif saveables:
            result.unrestored.append(node)
    result.unused.extend(sorted(set[str]().union(*keys.values()) - keys_of(result.saveables)))
    return result


def _pairs(nodes: Sequence[Node], saved: Sequence[ObjectNode]) -> dict[int, int]:
    """Follow both graphs from their roots along the same names, so that any path will do."""
    pairs, order = {0: 0}, [0]
    for place in order:
        for child in saved[pairs[place]].children:
            ours = nodes[place].children.get(child.local_name)
            if ours is not None and ours not in pairs:
                pairs[ours] = child.node_id
                order.append(ours)
    for place in order:
        slots = {
            (primary, name): slot for primary, name, slot in saved[pairs[place]].slot_variables
        }
        for (primary, name), slot in nodes[place].slots.items():
            if (key := (pairs.get(primary, -1), name)) in slots:
                pairs.setdefault(slot, slots[key])
    return pairs


def _stored_keys(source: Source) -> tuple[dict[int, str], dict[int, set[str]]]:
    """For each saved object that has tensors, how their keys start, and the keys.

    TensorFlow's graph lists a saveable of several tensors once, under the start of their keys.
    """
    under: dict[str, set[str]] = defaultdict(set)
    for key in source.entries:
        under[_prefix(key)].add(key)
    prefixes, keys = {}, {}
    for place, node in enumerate(source.object_graph or ()):
        listed = {attribute.checkpoint_key for attribute in node.attributes}
        if prefix := max(map(_prefix, listed), default=""):
            prefixes[place] = prefix
        found = {key for key in listed if key in source.entries}
        found |= under[prefix] if prefix else set()
        if found := found - {prefix + _OPTIONAL}:
            keys[place] = found
    return prefixes, keys


def _prefix(key: str) -> str:
    path, separator, _ = key.partition(ATTRIBUTES)
    return separator and path + separator
