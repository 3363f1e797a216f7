"""Nested fetches and feeds, taken apart into tensors and ops, and results nested to match."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import nest
from autodiff.graph.bundles import Bundle, when_fed, when_fetched
from autodiff.graph.tensor import Graph, Operation, Tensor
from autodiff.ops.state.partitioned_variables import PartitionedVariable, cut_axis


class _Leaf:
    """How one fetch takes its result from the run's values. It holds no tensor, so it pickles."""

    def __init__(self, count: int, assemble: Callable[[list[Any]], Any] | None = None) -> None:
        self._count = count
        self._assemble = assemble

    def result(self, values: Iterator[Any]) -> Any:
        if self._assemble is not None:
            return self._assemble([next(values) for _ in range(self._count)])
        return next(values) if self._count else None


_TENSOR, _OP = _Leaf(1), _Leaf(0)


class Layout:
    """The nesting of some fetches."""

    def __init__(self, structure: Any, leaves: list[_Leaf]) -> None:
        self._leaves = leaves
        self._structure = nest.refill(structure, iter([None] * len(leaves)))
        self._is_flat_list = (
            type(structure) is list
            and len(structure) == len(leaves)
            and all(
                leaf is _TENSOR and item is None
                for leaf, item in zip(leaves, self._structure, strict=True)
            )
        )

    def nested(self, values: list[Any]) -> Any:
        if self._is_flat_list:
            return values
        remaining = iter(values)
        if self._structure is None:
            return self._leaves[0].result(remaining)
        return nest.refill(self._structure, (leaf.result(remaining) for leaf in self._leaves))


class Fetches(NamedTuple):
    elements: tuple[Tensor | Operation, ...]
    layout: Layout


_PLAIN_LEAVES: dict[type, _Leaf] = {Tensor: _TENSOR, Operation: _OP}


@functools.lru_cache(maxsize=256)
def _plain_layout(is_list: bool, *kinds: type) -> Layout:
    return Layout([None] * len(kinds) if is_list else None, [_PLAIN_LEAVES[kind] for kind in kinds])


def flatten_fetches(graph: Graph, fetches: Any) -> Fetches:
    """Most runs fetch a tensor, an op or a list of those, which need no taking apart."""
    is_list = type(fetches) is list
    items = tuple(fetches) if is_list else (fetches,)
    for item in items:
        if type(item) not in _PLAIN_LEAVES or item.graph is not graph:
            return _flatten_nested(graph, fetches)
    return Fetches(items, _plain_layout(is_list, *map(type, items)))


def _flatten_nested(graph: Graph, fetches: Any) -> Fetches:
    elements: list[Tensor | Operation] = []
    leaves = []
    for fetch in nest.flatten(fetches):
        if type(fetch) is not Tensor and isinstance(fetch, Bundle):
            elements += [_element(graph, part, "fetch") for part in nest.components(fetch)]
            leaves.append(_Leaf(len(nest.components(fetch)), when_fetched(fetch)))
        elif type(fetch) is not Tensor and isinstance(fetch, PartitionedVariable):
            elements += [_element(graph, shard, "fetch") for shard in fetch]
            join = functools.partial(np.concatenate, axis=cut_axis(fetch))
            leaves.append(_Leaf(len(fetch), join))
        else:
            elements.append(_element(graph, fetch, "fetch"))
            leaves.append(_TENSOR if isinstance(elements[-1], Tensor) else _OP)
    return Fetches(tuple(elements), Layout(fetches, leaves))


def _element(graph: Graph, item: Any, verb: str) -> Tensor | Operation:
    try:
        return graph.as_graph_element(item)
    except (KeyError, TypeError, ValueError) as error:
        is_type_error = isinstance(error, TypeError) or verb == "feed"
        hint = " `gradients` gives None for an x that y does not depend on." if item is None else ""
        message = f"Cannot {verb} {item!r}: {error.args[0]}{hint}"
        raise (TypeError if is_type_error else ValueError)(message) from None


def fed_tensor(graph: Graph, key: Any) -> Tensor:
    element = _element(graph, key, "feed")
    if not isinstance(element, Tensor):
        raise TypeError(
            f"Cannot feed {key!r}: it is an op. Its first tensor is '{element.name}:0'."
        )
    return element


def flatten_feeds(graph: Graph, pairs: Iterable[tuple[Any, Any]]) -> dict[Tensor, Any]:
    """A key is a tensor, a variable, a name, a bundle, or a tuple of those."""
    feeds: dict[Tensor, Any] = {}
    for key, value in pairs:
        if type(key) is Tensor and key.op.graph is graph:
            feeds[key] = value
        elif isinstance(key, Bundle):
            feeds |= flatten_feeds(
                graph, zip(nest.components(key), when_fed(key, value), strict=True)
            )
        elif isinstance(key, tuple | list):
            if len(key) != len(value):
                raise ValueError(
                    f"Cannot feed {len(value)} values for the {len(key)} tensors {key}."
                )
            feeds |= flatten_feeds(graph, zip(key, value, strict=True))
        else:
            feeds[fed_tensor(graph, key)] = value
    return feeds
