"""Mutable hash tables that checkpoints save, whole or in shards."""

from __future__ import annotations

import abc
import functools
import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from numbers import Integral
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec
from autodiff.checkpoints.trackable import Trackable
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of
from autodiff.graph.tensor import Graph, Operation, Tensor
from autodiff.ops.arrays.selecting import dynamic_partition, dynamic_stitch
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import convert_to_tensor, required_value
from autodiff.ops.base.effects import group
from autodiff.ops.base.elementwise import abs as absolute
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import range as range_of
from autodiff.ops.outside.callbacks import py_func
from autodiff.ops.state import state, tables
from autodiff.ops.state.persistent_map import PersistentMap
from autodiff.ops.state.tables import Column, Layout, Table

_DEFAULT_BUCKETS = 2**17


def _layout(key_dtype: DType, default: Tensor, empty_key: Any, deleted_key: Any) -> Layout:
    if not (key_dtype.is_integer or key_dtype is dtypes.string):
        raise TypeError(f"The keys of a table are integers or strings, not {key_dtype.name}.")
    empty = to_array(required_value(empty_key, "empty_key"), key_dtype)
    for what, sizes in [("empty_key", empty.shape), ("default_value", default.spec.shape)]:
        if sizes is None or len(sizes) > 1 or not all(sizes):
            raise ValueError(f"{what} must be a scalar or a vector of known size, not {sizes}.")
    keys, values = Column(key_dtype, empty.shape), Column(default.dtype, default.spec.static_shape)
    if deleted_key is None:
        return Layout(keys, values, keys.encoded(empty)[0], None)
    deleted = to_array(required_value(deleted_key, "deleted_key"), key_dtype)
    if deleted.shape != empty.shape or np.array_equal(deleted, empty):
        raise ValueError(f"deleted_key must be another key of the shape of empty_key: {deleted}.")
    return Layout(keys, values, keys.encoded(empty)[0], keys.encoded(deleted)[0])


def _empty_table(layout: Layout, buckets: int, session: Any) -> Table:
    return Table(layout, PersistentMap({}), buckets)


def _unused_stored_name(graph: Graph, name: str) -> str:
    """As in TensorFlow, name scopes play no part in it."""
    taken = {saveable.name for saveable in graph.get_collection(GraphKeys.SAVEABLE_OBJECTS)}
    numbered = (f"{name}_{k}" for k in itertools.count(1))
    return next(x for x in itertools.chain([name], numbered) if x not in taken)


class Lookup(Trackable, abc.ABC):
    """What a whole table and a sharded one have in common. Each restores the other's file."""

    name: str
    _layout: Layout
    _default: Tensor
    _stored_name: str
    _LEGACY_SAVEABLE_NAME = "table"
    """The key that a `Saver` leaves out of the names that it is given."""

    @property
    def _graph(self) -> Graph:
        return self._default.graph

    @property
    def key_dtype(self) -> DType:
        return self._layout.keys.dtype

    @property
    def value_dtype(self) -> DType:
        return self._layout.values.dtype

    @contextmanager
    def _scope(self, name: str | None, action: str) -> Iterator[None]:
        with self._graph.as_default(), self._graph.name_scope(name or f"{self.name}_{action}"):
            yield

    def _join_checkpoints(self, name: str, by_default: bool) -> None:
        self._stored_name = _unused_stored_name(self._graph, name)
        if by_default:
            saveable = self._saveable(self._stored_name)
            self._graph.add_to_collection(GraphKeys.SAVEABLE_OBJECTS, saveable)

    def _gather_saveables_for_checkpoint(self) -> Mapping[str, Any]:
        return {"table": functools.partial(self._saveable, name=self._stored_name)}

    def _saveable(self, name: str) -> SaveableObject:
        keys, values = self._stored()
        specs = [SaveSpec(keys, "", f"{name}-keys"), SaveSpec(values, "", f"{name}-values")]
        return _Saveable(self, specs, name)

    @abc.abstractmethod
    def _stored(self) -> Sequence[Tensor]:
        """The matrices of keys and of values that a checkpoint holds."""

    @abc.abstractmethod
    def _load(self, keys: Tensor, values: Tensor) -> Operation:
        """The op that replaces the contents by such matrices."""


class DenseHashTable(Lookup):
    """A map that a session keeps between runs. It starts empty, and needs no initializer.

    Keys have the shape of `empty_key` and values that of `default_value`: a scalar or a vector.
    Neither `empty_key` nor `deleted_key` may be used as a key. `experimental_is_anonymous` is a
    hint, which changes nothing.

    >>> table = tf.lookup.experimental.DenseHashTable(tf.string, tf.int64, -1, "", "$")
    >>> table.insert(["a", "b"], [1, 2]).run()
    >>> print(table.lookup(["b", "z"]).eval())
    [ 2 -1]
    """

    resource_handle: Tensor

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any,
        initial_num_buckets: int | None = None,
        name: str | None = "MutableDenseHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        buckets = _DEFAULT_BUCKETS if initial_num_buckets is None else initial_num_buckets
        if not isinstance(buckets, Integral) or buckets < 4 or buckets & (buckets - 1):
            raise ValueError(f"initial_num_buckets must be a power of 2 from 4, not {buckets!r}.")
        graph = graph_of([default_value, empty_key, deleted_key]) or get_default_graph()
        name = name or "MutableDenseHashTable"
        with at_top(graph):
            self._default = convert_to_tensor(default_value, value_dtype)
            self._layout = _layout(
                dtypes.as_dtype(key_dtype), self._default, empty_key, deleted_key
            )
            make = functools.partial(_empty_table, self._layout, int(buckets))
            self.resource_handle = state.resource(make, name)
            self.name = self.resource_handle.op.name.rpartition("/")[2]
            self._join_checkpoints(name, checkpoint)

    def lookup(self, keys: Any, name: str | None = None) -> Tensor:
        """Return the value of each key, or the default where the table lacks it."""
        with self._scope(name, "lookup_table_find"):
            keys = convert_to_tensor(keys, self.key_dtype)
            table = state.read(self.resource_handle)
            return tables.FIND(table, keys, self._default, method="find", layout=self._layout)

    __getitem__ = lookup

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation:
        """Return an op that gives the keys these values. Of equal keys, the last one counts."""
        with self._scope(name, "lookup_table_insert"):
            return self._write(tables.INSERT, keys, values)

    insert_or_assign = insert

    def remove(self, keys: Any, name: str | None = None) -> Operation:
        """Return an op that takes out those of the keys that are there."""
        with self._scope(name, "lookup_table_remove"):
            if isinstance(keys, Tensor) and keys.dtype is not self.key_dtype:
                raise TypeError(f"The table's keys are {self.key_dtype.name}, not {keys!r}.")
            return self._write(tables.REMOVE, keys)

    erase = remove

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of keys."""
        with self._scope(name, "Size"):
            return tables.SIZE(state.read(self.resource_handle), method="size")

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """Return matrices of keys and values. A spare row has `empty_key` and a value of zero."""
        with self._scope(name, "lookup_table_export_values"):
            return self._rows("export")

    _stored = export

    def _load(self, keys: Tensor, values: Tensor) -> Operation:
        return self._write(tables.IMPORT, keys, values)

    def _rows(self, method: str) -> tuple[Tensor, Tensor]:
        table = state.read(self.resource_handle)
        keys, values = tables.EXPORT.build(table, method=method, layout=self._layout).outputs
        return keys, values

    def _write(self, definition: state.Write, *operands: Any) -> Operation:
        tensors = map(convert_to_tensor, operands, (self.key_dtype, self.value_dtype))
        handle = self.resource_handle
        return state.write(definition, handle, *tensors, name=None, layout=self._layout).op


class _Saveable(SaveableObject):
    def restore(self, restored_tensors: Sequence[Any], restored_shapes: Any) -> Any:
        with self.op._scope(None, "table_restore"):  # noqa: SLF001
            return self.op._load(*restored_tensors)  # noqa: SLF001


class MutableDenseHashTable(DenseHashTable):
    """`DenseHashTable` with the signature of `contrib.lookup`, where `deleted_key` came later.

    >>> table = tf.contrib.lookup.MutableDenseHashTable(tf.int64, tf.float32, 0.5, empty_key=-1)
    >>> print(table.lookup([7]).eval())
    [0.5]
    """

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any = None,
        initial_num_buckets: int | None = None,
        shared_name: str | None = None,
        name: str | None = "MutableDenseHashTable",
        checkpoint: bool = True,
    ) -> None:
        if shared_name:
            raise ValueError("Tables are not shared by name. Use the one table object instead.")
        reserved = empty_key, deleted_key
        super().__init__(
            key_dtype, value_dtype, default_value, *reserved, initial_num_buckets, name, checkpoint
        )


def _checksums(texts: Array) -> Array:
    return np.array([zlib.crc32(text) for text in texts], np.int64)


class ShardedHashTable(Lookup):
    """A hash table in several parts. A key goes to the part `abs(key) % num_shards`.

    A vector key goes by its first element, and a string by its CRC-32.

    >>> table = tf.lookup.ShardedHashTable(tf.int64, tf.int64, -1, empty_key=0, num_shards=2)
    >>> table.insert([11, 12, 13], [1, 2, 3]).run()
    >>> print(table.lookup([13, 14, 12]).eval(), table.table_shards[1].size().eval())
    [ 3 -1  2] 2
    """

    table_shards: list[DenseHashTable]

    def __init__(
        self,
        key_dtype: Any,
        value_dtype: Any,
        default_value: Any,
        empty_key: Any,
        deleted_key: Any = None,
        num_shards: int = 1,
        checkpoint: bool = True,
        name: str | None = "ShardedMutableHashTable",
    ) -> None:
        if not isinstance(num_shards, Integral) or num_shards < 1:
            raise ValueError(f"num_shards must be a positive integer, not {num_shards!r}.")
        graph = graph_of([default_value, empty_key, deleted_key]) or get_default_graph()
        name, arguments = name or "ShardedMutableHashTable", (default_value, empty_key, deleted_key)
        with graph.as_default(), graph.name_scope(name) as scope:
            self.name = scope.rstrip("/").rpartition("/")[2]
            self.table_shards = [
                DenseHashTable(
                    key_dtype,
                    value_dtype,
                    *arguments,
                    name=f"{name}-{k + 1}-of-{num_shards}",
                    checkpoint=False,
                )
                for k in range(num_shards)
            ]
        first = self.table_shards[0]
        self._layout, self._default = first._layout, first._default  # noqa: SLF001
        with at_top(graph):
            self._join_checkpoints(name, checkpoint)

    def lookup(self, keys: Any, name: str | None = None) -> Tensor:
        """Return the value of each key in the order asked, or the default where it is missing."""
        with self._scope(name, "lookup"):
            keys = self._checked(keys)
            rows, shards = self._routed(keys)
            found = map(DenseHashTable.lookup, self.table_shards, self._split(rows, shards))
            values = dynamic_stitch(self._split(range_of(size(shards)), shards), list(found))
            leading = shape(keys)[:-1] if self._layout.keys.shape else shape(keys)
            sizes = concat([leading, np.array(self._layout.values.shape, np.int32)], 0)
            return with_shape(reshape(values, sizes), self._layout.value_shape(keys.spec.shape))

    __getitem__ = lookup

    def insert(self, keys: Any, values: Any, name: str | None = None) -> Operation:
        """Return an op that gives the keys these values. Of equal keys, the last one counts."""
        with self._scope(name, "insert"):
            values = convert_to_tensor(values, self.value_dtype)
            rows, shards = self._routed(self._checked(keys, values))
            values = reshape(values, [-1, *self._layout.values.shape])
            parts = self._split(rows, shards), self._split(values, shards)
            return group(list(map(DenseHashTable.insert, self.table_shards, *parts)))

    insert_or_assign = insert

    def remove(self, keys: Any, name: str | None = None) -> Operation:
        """Return an op that takes out those of the keys that are there."""
        with self._scope(name, "remove"):
            parts = self._split(*self._routed(self._checked(keys)))
            return group(list(map(DenseHashTable.remove, self.table_shards, parts)))

    erase = remove

    def size(self, name: str | None = None) -> Tensor:
        """Return the number of keys in all the shards."""
        with self._scope(name, "size"):
            return add_n([shard.size() for shard in self.table_shards])

    def export_sharded(self, name: str | None = None) -> tuple[list[Tensor], list[Tensor]]:
        """Return a list of each shard's exported keys, and a list of its values."""
        with self._scope(name, "export"):
            exports = [shard.export() for shard in self.table_shards]
        return [keys for keys, _ in exports], [values for _, values in exports]

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """Return the exports of the shards, one after another."""
        with self._scope(name, "export"):
            keys, values = self.export_sharded()
            return concat(keys, 0), concat(values, 0)

    def _stored(self) -> list[Tensor]:
        """The keys in use, as one table, so that any number of shards can take them back."""
        with self._scope(None, "items"):
            parts = [shard._rows("items") for shard in self.table_shards]  # noqa: SLF001
            return [concat(list(column), 0) for column in zip(*parts, strict=True)]

    def _load(self, keys: Tensor, values: Tensor) -> Operation:
        shards = self._shards_of(keys[:, 0])
        parts = self._split(keys, shards), self._split(values, shards)
        return group(list(map(DenseHashTable._load, self.table_shards, *parts)))  # noqa: SLF001

    def _checked(self, keys: Any, *values: Tensor) -> Tensor:
        """Routing flattens keys and values, which would hide a wrong shape from the shards."""
        return tables.CHECK_KEYS(
            convert_to_tensor(keys, self.key_dtype), *values, layout=self._layout
        )

    def _routed(self, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The keys along one axis, and the shard of each."""
        rows = reshape(keys, [-1, *self._layout.keys.shape])
        return rows, self._shards_of(rows[:, 0] if self._layout.keys.shape else rows)

    def _shards_of(self, first: Tensor) -> Tensor:
        if self.key_dtype is dtypes.string:
            first = with_shape(py_func(_checksums, [first], dtypes.int64, stateful=False), (None,))
        return cast(absolute(cast(first, dtypes.int64)) % len(self.table_shards), dtypes.int32)

    def _split(self, rows: Tensor, shards: Tensor) -> list[Tensor]:
        return dynamic_partition(rows, shards, len(self.table_shards))
