"""Nested lists, tuples, named tuples and dicts, taken apart and put together again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

__all__ = ["assert_same_structure", "flatten", "is_nested", "map_structure", "pack_sequence_as"]


def is_nested(seq: Any) -> bool:
    """Return whether this is a list, tuple or mapping, rather than a leaf.

    >>> tf.nest.is_nested([1]), tf.nest.is_nested("text")
    (True, False)
    """
    return isinstance(seq, list | tuple | dict | Mapping)


def keys(structure: Any) -> Sequence[Any]:
    if not isinstance(structure, Mapping):
        return range(len(structure))
    try:
        return sorted(structure)
    except TypeError:
        return sorted(structure, key=repr)


def flatten(structure: Any) -> list[Any]:
    """Return the leaves in order, with a dict's sorted by key.

    >>> tf.nest.flatten({"b": [1, 2], "a": 3})
    [3, 1, 2]
    """
    if not is_nested(structure):
        return [structure]
    return [leaf for key in keys(structure) for leaf in flatten(structure[key])]


def paths(structure: Any, prefix: str = "") -> list[str]:
    """How one would index each leaf, in the order of `flatten`."""
    if not is_nested(structure):
        return [prefix]
    return [p for key in keys(structure) for p in paths(structure[key], f"{prefix}[{key!r}]")]


def pack_sequence_as(structure: Any, flat_sequence: Sequence[Any]) -> Any:
    """Return `structure` with its leaves replaced by those of `flat_sequence`.

    >>> tf.nest.pack_sequence_as({"b": [0, 0], "a": 0}, "xyz")
    {'b': ['y', 'z'], 'a': 'x'}
    """
    count = len(flatten(structure))
    if count != len(flat_sequence):
        raise ValueError(f"The structure has {count} leaves, but {len(flat_sequence)} were given.")
    return refill(structure, iter(flat_sequence))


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
    return type(structure)(*children) if _is_record(structure) else type(structure)(children)


def _is_record(structure: Any) -> bool:
    return isinstance(structure, tuple) and hasattr(structure, "_fields")


def map_structure(func: Callable[..., Any], *structure: Any, check_types: bool = True) -> Any:
    """Return the first structure with `func` applied to the leaves of all, place by place.

    >>> tf.nest.map_structure(lambda a, b: a + b, [1, (2,)], [10, (20,)])
    [11, (22,)]
    """
    if not structure:
        raise ValueError("map_structure needs at least one structure.")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types)
    leaves = zip(*map(flatten, structure), strict=True)
    return refill(structure[0], iter([func(*group) for group in leaves]))


def assert_same_structure(nest1: Any, nest2: Any, check_types: bool = True) -> None:
    """Raise ValueError if the nesting differs, and TypeError if the containers' types do.

    >>> tf.nest.assert_same_structure([1, (2, 3)], ["a", ("b", "c")])
    """
    _compare(nest1, nest2, check_types, "")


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
    for key in keys(a):
        _compare(a[key], b[key], check_types, f"{path}[{key!r}]")


def _kind(structure: Any) -> Any:
    if isinstance(structure, Mapping):
        return Mapping
    return (type(structure).__name__, getattr(structure, "_fields", None))


def _outline(structure: Any) -> str:
    if isinstance(structure, Mapping):
        return f"a dict with the keys {list(keys(structure))}"
    if is_nested(structure):
        return f"a {type(structure).__name__} of {len(structure)}"
    return "a single value"
