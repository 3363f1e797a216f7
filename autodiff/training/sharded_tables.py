"""A hash table in shards: keys are routed by `dynamic_partition`, and answers stitched back."""

from __future__ import annotations

import zlib
from numbers import Integral
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.partitions import dynamic_partition, dynamic_stitch
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.base.elementwise import abs as absolute
from autodiff.ops.base.elementwise import add_n, cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import range as range_of
from autodiff.ops.outside.callbacks import py_func
from autodiff.ops.state import tables
from autodiff.training.hash_tables import DenseHashTable, Lookup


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
        first = internals(self.table_shards[0])
        self._layout, self._default = first.layout, first.default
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
            parts = [internals(shard).rows("items") for shard in self.table_shards]
            return [concat(list(column), 0) for column in zip(*parts, strict=True)]

    def _load(self, keys: Tensor, values: Tensor) -> Operation:
        shards = self._shards_of(keys[:, 0])
        parts = self.table_shards, self._split(keys, shards), self._split(values, shards)
        loads = zip(*parts, strict=True)
        return group([internals(shard).write(tables.IMPORT, *rows) for shard, *rows in loads])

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
