"""From a `Saver`'s `var_list` to saveable objects, and the rules that their names must keep."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set, ValuesView
from typing import Any

from autodiff.checkpoints import adapters
from autodiff.checkpoints.adapters import (
    VARIABLE_KEY,
    KeyMismatchError,
    VariableSaveable,
    handle_in,
)
from autodiff.checkpoints.formats.slices import overlapping, parse_slice
from autodiff.checkpoints.objects import Node, walk
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec
from autodiff.checkpoints.sources import listed
from autodiff.checkpoints.state_file import LOG
from autodiff.checkpoints.trackable import Trackable, is_partitioned, slots_of

_LISTS = (list, tuple, Set, ValuesView, Iterator)


class SaveList:
    """What a `Saver` stores. Its trackables are asked for their saveables anew at each use."""

    def __init__(self, var_list: Any) -> None:
        self.fixed: list[SaveableObject] = []
        self.trackables: list[tuple[str | None, Trackable]] = []
        self._names: dict[int, str | None] = {}
        if isinstance(var_list, Mapping):
            for name, item in var_list.items():
                if not isinstance(name, str):
                    raise TypeError(f"The names of what to save must be strings, not {name!r}.")
                self._add_named(name, item)
        elif isinstance(var_list, _LISTS):
            for item in _flattened(var_list):
                self._add(None, item)
        else:
            raise TypeError(f"Variables to save must come in a dict or a list, not {var_list!r}.")

    def _add_named(self, name: str, item: Any) -> None:
        if not isinstance(item, _LISTS):
            self._add(name, item)
            return
        wholes = set()
        for part in _flattened(item):
            if isinstance(part, SaveableObject | Trackable):
                self._add(name, part)
                continue
            for saveable in adapters.named_as_built(_checked(part)):
                if not (slice_spec := saveable.specs[0].slice_spec):
                    raise ValueError(f"Slices must all be slices, but '{name}' lists {part!r}.")
                wholes.add(saveable.name)
                self.fixed.append(VariableSaveable(saveable.op, slice_spec, name))
        if len(wholes) > 1:
            raise ValueError(
                f"Slices must all be from the same tensor, but '{name}' lists slices of "
                f"{sorted(wholes)}."
            )

    def _add(self, name: str | None, item: Any) -> None:
        if not isinstance(item, SaveableObject | Trackable):
            if name is None:
                self.fixed += adapters.named_as_built(_checked(item))
            else:
                self.fixed += adapters.variable_saveables(_checked(item), name)
        elif id(item) not in self._names:
            self._names[id(item)] = name
            if isinstance(item, SaveableObject):
                self.fixed.append(item)
            else:
                self.trackables.append((name, item))
        elif self._names[id(item)] != name:
            raise _two_names(self._names[id(item)], name)

    def saveables(self, saved_names: Set[str] | None = None) -> list[SaveableObject]:
        """With `saved_names`, a trackable that has other keys than those is an error."""
        saveables = list(self.fixed)
        seen = {id(saveable.op) for saveable in saveables}
        for name, trackable in self.trackables:
            first = len(saveables)
            for saveable in _reached_from(trackable, name):
                # Objects share variables, and one that they all reach is stored once.
                if not isinstance(saveable, VariableSaveable) or id(saveable.op) not in seen:
                    seen.add(id(saveable.op))
                    saveables.append(saveable)
            keys = keys_of(saveables[first:])
            if saved_names is not None and not keys <= saved_names:
                near = [key for key in saved_names if key.startswith(name or "")]
                raise KeyMismatchError.of(repr(name or trackable), keys, near or saved_names)
        if saved_names is not None:
            self._warn_of_spare_keys(saved_names - keys_of(saveables))
        return saveables

    def _warn_of_spare_keys(self, spare: Set[str]) -> None:
        """No error: by its name alone, "model_step" may be a key of "model" or another tensor."""
        for name, trackable in self.trackables if spare else ():
            for node in walk(trackable):
                prefix = _prefix(node, _path(node, name)) if node.has_hooks else ""
                if prefix and (keys := sorted(key for key in spare if key.startswith(prefix))):
                    LOG.warning(
                        "The checkpoint has %s, which the object %r does not take. If they were "
                        "saved from it, that part of its state is not restored.",
                        listed(keys),
                        prefix,
                    )


def keys_of(saveables: Iterable[SaveableObject]) -> set[str]:
    return {spec.name for saveable in saveables for spec in saveable.specs}


def _flattened(nested: Any) -> Iterator[Any]:
    for item in nested:
        if isinstance(item, (*_LISTS, Mapping)) and not isinstance(
            item, Trackable | SaveableObject
        ):
            yield from _flattened(item.values() if isinstance(item, Mapping) else item)
        else:
            yield item


def _checked(item: Any) -> Any:
    if handle_in(item) is None and not is_partitioned(item):
        raise TypeError(
            f"Cannot save {item!r}: it is not a variable, a SaveableObject or a Trackable."
        )
    return item


def _reached_from(root: Trackable, name: str | None) -> Iterator[SaveableObject]:
    """The state of a trackable and its children: under `name` and a path, or as built."""
    for node in walk(root):
        if node.has_hooks or (node.is_variable and ".OPTIMIZER_SLOT" not in node.path):
            yield from saveables_by_name(node, _path(node, name))
        for _, _, slot in slots_of(node.value):
            yield from adapters.named_as_built(slot)


def _path(node: Node, root_name: str | None) -> str | None:
    return f"{root_name}/{node.path}" if root_name is not None and node.path else root_name


def _prefix(node: Node, name: str | None) -> str:
    own = getattr(node.value, "name", None)
    return name if name is not None else own if isinstance(own, str) else ""


def saveables_by_name(node: Node, name: str | None) -> list[SaveableObject]:
    """What a `Saver` stores for one object: under `name`, or else under the object's own names."""
    if node.is_variable and name is not None:
        return adapters.variable_saveables(node.value, name)
    if node.is_variable:
        return [saveable for part in node.variables for saveable in adapters.named_as_built(part)]
    prefix = _prefix(node, name)

    def name_for(key: str) -> str:
        is_whole = key in (VARIABLE_KEY, getattr(node.value, "_LEGACY_SAVEABLE_NAME", None))
        return key if not prefix else prefix if is_whole else f"{prefix}_{key}"

    return adapters.own_saveables(node.value, prefix, name_for, prefer_own_names=name is None)


def _two_names(first: str | None, second: str | None) -> ValueError:
    return ValueError(
        f"The same saveable will be restored with two names: '{first}' and '{second}'."
    )


def check_names(saveables: Iterable[SaveableObject]) -> None:
    """Refuse a variable under two names, and a name for more than one tensor or its slices."""
    names: dict[Any, str] = {}
    specs: dict[str, list[SaveSpec]] = defaultdict(list)
    for saveable in saveables:
        handle = handle_in(saveable.op)
        if handle is not None and names.setdefault(handle.op, saveable.name) != saveable.name:
            raise _two_names(names[handle.op], saveable.name)
        for spec in saveable.specs:
            if not isinstance(spec, SaveSpec):
                raise TypeError(f"The specs of '{saveable.name}' must be SaveSpecs, not {spec!r}.")
            specs[spec.name].append(spec)
    for name, group in specs.items():
        _check_one_tensor(name, group)


def _check_one_tensor(name: str, specs: list[SaveSpec]) -> None:
    slices = [place for spec in specs if (place := parse_slice(spec.slice_spec, name))]
    if len(specs) == 1:
        return
    if not slices:
        raise ValueError(f"At least two variables have the same name: {name}")
    if len(slices) < len(specs):
        raise ValueError(f"Mixing slices and non-slices with the same name: {name}")
    wholes = {place.whole for place in slices}
    dtypes = {spec.dtype.name for spec in specs if spec.dtype}
    if len(wholes) > 1 or len(dtypes) > 1:
        raise ValueError(
            f"Slices must all be from the same tensor, but those of '{name}' have wholes of "
            f"shapes {sorted(wholes)} and dtypes {sorted(dtypes)}."
        )
    if pair := overlapping([place.region for place in slices]):
        raise ValueError(f"The slices {pair[0]} and {pair[1]} with the same name '{name}' overlap.")
