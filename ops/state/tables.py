"""The ops of a mutable hash table.

A table is a hidden variable whose one element is a `Table`, an immutable value. A write gives the
variable a new one, so tables have the order, the snapshots and the rollback of any variable.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Shape, Spec, describe_shape
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.ops.state.persistent_map import PersistentMap
from autodiff.ops.state.state import Write

_MOST_LOAD = 0.8


class Column(NamedTuple):
    """The keys or the values of a table. A dict holds each as bytes, or as a tuple of strings."""

    dtype: DType
    shape: tuple[int, ...]

    @property
    def width(self) -> int:
        return math.prod(self.shape)

    def encoded(self, array: Array) -> list[Any]:
        rows = np.ascontiguousarray(array, self.dtype.numpy).reshape(-1, self.width)
        if self.dtype is dtypes.string:
            return list(map(tuple, rows.tolist()))
        items: list[Any] = rows.view(f"V{self.width * rows.itemsize}").ravel().tolist()
        return items

    def decoded(self, items: Iterable[Any]) -> Array:
        if self.dtype is dtypes.string:
            flat = np.fromiter(itertools.chain.from_iterable(items), object)
        else:
            flat = np.frombuffer(bytearray().join(items), self.dtype.numpy)
        return flat.reshape(-1, self.width)


class Layout(NamedTuple):
    keys: Column
    values: Column
    empty_key: Hashable
    deleted_key: Hashable | None

    def value_shape(self, keys: Shape) -> Shape:
        """The shape of the values for keys of this shape."""
        if keys is None:
            return None
        count = len(keys) - len(self.keys.shape)
        if count < 0 or not specs.compatible(keys[count:], self.keys.shape):
            raise ValueError(
                f"keys of shape {describe_shape(keys)} do not end in the table's {self.keys.shape}"
            )
        return (*keys[:count], *self.values.shape)

    def check_pairs(self, keys: Shape, values: Shape) -> None:
        if not specs.compatible(values, wanted := self.value_shape(keys)):
            raise ValueError(
                f"keys of shape {describe_shape(keys)} need values of shape "
                f"{describe_shape(wanted)}, not {describe_shape(values)}"
            )


@dataclass(frozen=True, eq=False)
class Table:
    layout: Layout
    contents: PersistentMap
    buckets: int
    """Only `export` shows them: it has TensorFlow's rows, the empty ones too."""

    def find(self, keys: Array, default: Array) -> Array:
        column, shape = self.layout.values, self.layout.value_shape(keys.shape)
        items, (missing,) = self._checked(keys), column.encoded(default)
        with self.contents.entries() as entries:
            found = column.decoded(map(entries.get, items, itertools.repeat(missing)))
        # A program that was widened for checking has a float64 default.
        return found.astype(default.dtype, copy=False).reshape(shape)  # type: ignore[arg-type]

    def size(self) -> np.int64:
        with self.contents.entries() as entries:
            return np.int64(len(entries))

    def items(self) -> list[Array]:
        with self.contents.entries() as entries:
            return [self.layout.keys.decoded(entries), self.layout.values.decoded(entries.values())]

    def export(self) -> list[Array]:
        keys, values = self.layout.keys, self.layout.values
        all_keys = np.repeat(keys.decoded([self.layout.empty_key]), self.buckets, axis=0)
        zero = b"" if values.dtype is dtypes.string else 0
        all_values = np.full((self.buckets, values.width), zero, values.dtype.numpy)
        for rows, used in zip((all_keys, all_values), self.items(), strict=True):
            rows[: len(used)] = used
        return [all_keys, all_values]

    def insert(self, keys: Array, values: Array) -> Table:
        self.layout.check_pairs(keys.shape, values.shape)
        changes = dict(zip(self._checked(keys), self.layout.values.encoded(values), strict=True))
        return self._holding(self.contents.changed(changes), self.buckets)

    def remove(self, keys: Array) -> Table:
        self.layout.value_shape(keys.shape)
        changes = dict.fromkeys(self._checked(keys))
        return self._holding(self.contents.changed(changes), self.buckets)

    def load(self, keys: Array, values: Array) -> Table:
        """The table that `items` or `export` describes, whether ours or TensorFlow's."""
        layout, rows = self.layout, keys.shape[:1]
        if (keys.shape, values.shape) != ((*rows, layout.keys.width), (*rows, layout.values.width)):
            raise ValueError(
                f"the stored keys and values have the shapes {keys.shape} and {values.shape}, but "
                f"the table's rows have {layout.keys.width} and {layout.values.width} elements"
            )
        pairs = zip(layout.keys.encoded(keys), layout.values.encoded(values), strict=True)
        reserved = layout.empty_key, layout.deleted_key
        used = [pair for pair in pairs if pair[0] not in reserved]
        if len(entries := dict(used)) < len(used):
            raise ValueError(
                "a stored key repeats, so the saved table had another empty_key or deleted_key"
            )
        buckets = max(1 << (len(keys) - 1).bit_length(), 4)
        return self._holding(PersistentMap(entries), buckets)

    def _holding(self, contents: PersistentMap, buckets: int) -> Table:
        """A table of these contents, with at least that many buckets."""
        with contents.entries() as entries:
            while len(entries) > _MOST_LOAD * buckets:
                buckets *= 2
        return Table(self.layout, contents, buckets)

    def _checked(self, keys: Array) -> list[Hashable]:
        items = self.layout.keys.encoded(keys)
        for name in ("empty_key", "deleted_key"):
            if getattr(self.layout, name) in items:
                raise ValueError(f"the table's {name} is reserved, and cannot be used as a key")
        return items


def ask_table(table: Array, *arrays: Array, method: str) -> Any:
    return getattr(table.item(), method)(*arrays)


def _method(name: str, infer: Callable[..., Any]) -> Primitive:
    return Primitive(name, infer, numpy=ask_table, effect=Effect.CHECK, can_fail=True)


def _infer_find(table: Spec, keys: Spec, default: Spec, *, layout: Layout, **_: Any) -> Spec:
    return default.like(layout.value_shape(keys.shape))


def _infer_export(table: Spec, *, layout: Layout, **_: Any) -> list[Spec]:
    return [Spec(column.dtype, (None, column.width)) for column in (layout.keys, layout.values)]


FIND = _method("LookupTableFindV2", _infer_find)
SIZE = _method("LookupTableSizeV2", lambda table, **_: Spec(dtypes.int64, ()))
EXPORT = _method("LookupTableExportV2", _infer_export)
CHANGE = _method("LookupTableChange", lambda table, *_, **__: table)


def _write(name: str, method: str, check: Callable[..., Any]) -> Write:
    def infer(table: Spec, *operands: Spec, layout: Layout) -> Spec:
        check(layout, *(x.shape for x in operands))
        return table

    return Write(name, lambda *inputs, layout: CHANGE(*inputs, method=method), infer)


INSERT = _write("LookupTableInsertV2", "insert", Layout.check_pairs)
REMOVE = _write("LookupTableRemoveV2", "remove", Layout.value_shape)
IMPORT = _write("LookupTableImportV2", "load", lambda *_: None)


def checked_keys(keys: Array, *values: Array, layout: Layout) -> Array:
    layout.check_pairs(keys.shape, values[0].shape if values else None)
    return keys


def _infer_checked(keys: Spec, *values: Spec, layout: Layout) -> Spec:
    layout.check_pairs(keys.shape, values[0].shape if values else None)
    return keys.without_entries()


CHECK_KEYS = Primitive(
    "LookupTableCheckKeys", _infer_checked, numpy=checked_keys, effect=Effect.CHECK, can_fail=True
)
"""Gives the keys, if their shape fits the table and that of any values fits them."""
