"""Nested lists, tuples, named tuples and dicts, taken apart and put together again."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from collections import UserList, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from typing import Any, TypeVar

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]

_CONTAINERS = (list, tuple, dict, range, deque, UserList, Mapping, MappingView)


class Composite(ABC):
    """A leaf that holds several values, which `expand_composites` takes out."""

    @abstractmethod
    def _components(self) -> list[Any]:
        """The values."""

    @abstractmethod
    def _with_components(self, components: Sequence[Any], *others: Any) -> Any:
        """One like this around other values, which may come from `others` instead."""


C = TypeVar("C", bound=Composite)


def components(composite: Composite) -> list[Any]:
    return composite._components()  # noqa: SLF001


def with_components(composite: C, parts: Sequence[Any], *others: Any) -> C:
    like: C = composite._with_components(parts, *others)  # noqa: SLF001
    return like


@functools.lru_cache(maxsize=256)
def _is_container(kind: type) -> bool:
    return issubclass(kind, _CONTAINERS)


def is_nested(seq: Any) -> bool:
    """Return whether this is a list, tuple or mapping, rather than a leaf.

    >>> tf.nest.is_nested([1]), tf.nest.is_nested("text")
    (True, False)
    """
    return _is_container(seq.__class__)


def keys(structure: Any) -> Sequence[Any]:
    if not isinstance(structure, Mapping):
        return range(len(structure))
    try:
        return sorted(structure)
    except TypeError:
        return sorted(structure, key=repr)


def _children(structure: Any) -> list[Any]:
    is_mapping = isinstance(structure, Mapping)
    return [structure[key] for key in keys(structure)] if is_mapping else list(structure)


def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """Return the leaves in order, with a dict's sorted by key.

    With `expand_composites`, a `SparseTensor` or the like counts as the tensors that it holds.

    >>> tf.nest.flatten({"b": [1, 2], "a": 3})
    [3, 1, 2]
    """
    if not is_nested(structure):
        is_expanded = expand_composites and isinstance(structure, Composite)
        return components(structure) if is_expanded else [structure]
    return [leaf for child in _children(structure) for leaf in flatten(child, expand_composites)]


def paths(structure: Any, prefix: str = "") -> list[str]:
    """How one would index each leaf, in the order of `flatten`."""
    if not is_nested(structure):
        return [prefix]
    items = zip(keys(structure), _children(structure), strict=True)
    return [path for key, child in items for path in paths(child, f"{prefix}[{key!r}]")]


def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """Return `structure` with its leaves replaced by those of `flat_sequence`.

    >>> tf.nest.pack_sequence_as({"b": [0, 0], "a": 0}, ["x", "y", "z"])
    {'b': ['y', 'z'], 'a': 'x'}
    """
    if not is_nested(flat_sequence) or isinstance(flat_sequence, Mapping):
        raise TypeError(f"The leaves must come in a list or a tuple, not as {flat_sequence!r}.")
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} were given.")
    leaves = iter(flat_sequence)
    if not expand_composites:
        return refill(structure, leaves)
    return refill(structure, (_rebuilt(leaf, leaves) for leaf in flatten(structure)))


def _rebuilt(leaf: Any, leaves: Iterator[Any]) -> Any:
    if isinstance(leaf, Composite):
        return with_components(leaf, [next(leaves) for _ in components(leaf)])
    return next(leaves)


def refill(structure: Any, leaves: Iterator[Any]) -> Any:
    if not is_nested(structure):
        return next(leaves)
    if isinstance(structure, Mapping):
        values = {key: refill(structure[key], leaves) for key in keys(structure)}
        ordered = {key: values[key] for key in structure}
        if isinstance(structure, defaultdict):
            return defaultdict(structure.default_factory, ordered)
        return type(structure)(ordered)  # type: ignore[call-arg]
    return sequence_like(structure, [refill(child, leaves) for child in structure])


def sequence_like(structure: Any, children: list[Any]) -> Any:
    if isinstance(structure, range | MappingView):
        return children
    return type(structure)(*children) if _is_record(structure) else type(structure)(children)


def _is_record(structure: Any) -> bool:
    return isinstance(structure, tuple) and hasattr(structure, "_fields")


def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """Return the first structure with `func` applied to the leaves of all, place by place.

    >>> tf.nest.map_structure(lambda a, b: a + b, [1, (2,)], [10, (20,)])
    [11, (22,)]
    """
    if not callable(func):
        raise TypeError(f"`func` must be callable, not {func!r}.")
    if not structure:
        raise ValueError("map_structure needs at least one structure.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    leaves = zip(*(flatten(one, expand_composites) for one in structure), strict=True)
    return pack_sequence_as(structure[0], [func(*group) for group in leaves], expand_composites)


def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise ValueError if the nesting differs, and TypeError if the containers' types do.

    >>> tf.nest.assert_same_structure([1, (2, 3)], ["a", ("b", "c")])
    """
    _compare(nest1, nest2, check_types, "")
    if expand_composites:
        for path, a, b in zip(paths(nest1), flatten(nest1), flatten(nest2), strict=True):
            if (isinstance(a, Composite) or isinstance(b, Composite)) and type(a) is not type(b):
                raise ValueError(f"The structures differ at {path or 'the top'}: {a!r} and {b!r}.")


def _compare(a: Any, b: Any, check_types: bool, path: str) -> None:
    if not is_nested(a) and not is_nested(b):
        return
    difference = f"The structures differ at {path or 'the top'}: {_outline(a)} and {_outline(b)}."
    if not is_nested(a) or not is_nested(b):
        raise ValueError(difference)
    if check_types and _kind(a) != _kind(b):
        raise TypeError(difference)
    if list(keys(a)) != list(keys(b)):
        raise ValueError(difference)
    for key, one, other in zip(keys(a), _children(a), _children(b), strict=True):
        _compare(one, other, check_types, f"{path}[{key!r}]")


def _kind(structure: Any) -> Any:
    if isinstance(structure, Mapping | list):
        return list if isinstance(structure, list) else Mapping
    return (type(structure).__name__, getattr(structure, "_fields", None))


def _outline(structure: Any) -> str:
    if isinstance(structure, Mapping):
        return f"a dict with the keys {list(keys(structure))}"
    if is_nested(structure):
        return f"a {type(structure).__name__} of {len(structure)}"
    return "a single value"
