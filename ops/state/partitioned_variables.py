"""A variable that is kept as several shards, and acts as one tensor."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Graph, Operation, Tensor, TensorLike
from autodiff.ops.arrays.slicing import split
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.base.identities import ensure_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.state.variables import SaveSliceInfo, Variable

__all__ = ["PartitionedVariable"]


def layout(name: str, shape: Sequence[int], partitions: Sequence[int]) -> list[SaveSliceInfo]:
    """The place of each shard. Where an axis does not divide evenly, the first have one more."""

    def cut(size: int, count: int) -> list[tuple[int, int]]:
        short, extras = divmod(size, count)
        starts = [k * short + min(k, extras) for k in range(count + 1)]
        return [(start, stop - start) for start, stop in itertools.pairwise(starts)]

    return [
        SaveSliceInfo(name, shape, [start for start, _ in spans], [size for _, size in spans])
        for spans in itertools.product(*map(cut, shape, partitions))
    ]


def _on_each_shard(write: Callable[..., Any]) -> Callable[..., list[Any]]:
    def method(
        self: PartitionedVariable,
        value: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> list[Any]:
        """Return a write for each shard. `value` is the whole, or a list of each shard's part."""
        return [
            write(shard, part, name=name and f"{name}_{k}", read_value=read_value)
            for k, (shard, part) in enumerate(zip(self, self._parts(value), strict=True))
        ]

    method.__name__ = write.__name__
    return method


class PartitionedVariable(TensorLike):
    """Shards along one axis. Ops see them joined, and iterating gives each shard's `Variable`.

    >>> table = tf.get_variable("table", [5, 2], partitioner=tf.fixed_size_partitioner(2))
    >>> [(shard.name, shard.shape.as_list()) for shard in table]
    [('table/part_0:0', [3, 2]), ('table/part_1:0', [2, 2])]
    >>> print((table + 1).shape)
    (5, 2)
    """

    dtype: DType
    shape: TensorShape

    def __init__(
        self,
        name: str,
        shape: Any,
        dtype: Any,
        variable_list: Sequence[Variable],
        partitions: Sequence[int],
    ) -> None:
        self.name, self.shape, self.dtype = name, TensorShape(shape), dtypes.as_dtype(dtype)
        self._partitions = list(partitions)
        self._axis = split_axis(self._partitions, self.shape)
        places = {shard: shard._save_slice_info for shard in variable_list}
        offsets = {shard: place.var_offset for shard, place in places.items() if place}
        if len(offsets) != len(variable_list) or len(offsets) != self._partitions[self._axis]:
            raise ValueError(
                f"The partitions {self._partitions} of {name} need as many variables, each with "
                f"a SaveSliceInfo, not {variable_list!r}."
            )
        self._variable_list = sorted(offsets, key=offsets.__getitem__)

    @property
    def graph(self) -> Graph:
        return self._variable_list[0].graph

    @property
    def trainable(self) -> bool:
        return self._variable_list[0].trainable

    @property
    def initializer(self) -> Operation:
        return group([shard.initializer for shard in self])

    def __iter__(self) -> Iterator[Variable]:  # type: ignore[override]
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)

    def _get_variable_list(self) -> list[Variable]:
        return self._variable_list

    def _get_partitions(self) -> list[int]:
        return self._partitions

    def _as_tensor(self) -> Tensor:
        """Return a snapshot of the whole value."""
        return concat(self._variable_list, self._axis, name=f"{self.name}/ConcatPartitions/")

    read_value = value = _as_tensor

    assign = _on_each_shard(Variable.assign)
    assign_add = _on_each_shard(Variable.assign_add)
    assign_sub = _on_each_shard(Variable.assign_sub)

    def _parts(self, value: Any) -> Sequence[Any]:
        with name_scope(None, "Partition", [self]):
            if isinstance(value, list) and len(value) == len(self):
                value = [convert_to_tensor(part, self.dtype) for part in value]
                # A row of the whole has one axis fewer than a shard.
                if all(part.shape.rank in (None, self.shape.rank) for part in value):
                    return list(value)
            whole = ensure_shape(convert_to_tensor(value, self.dtype), self.shape)
            return split(whole, [shard.shape.as_list()[self._axis] for shard in self], self._axis)

    def __repr__(self) -> str:
        return (
            f"<tf.PartitionedVariable '{self.name}' shape={self.shape} dtype={self.dtype.name} "
            f"shards={len(self)}>"
        )


def cut_axis(variable: PartitionedVariable) -> int:
    return variable._axis  # noqa: SLF001


def split_axis(partitions: Any, shape: TensorShape) -> int:
    """The one axis along which `partitions`, a count of shards for each axis, cuts."""
    if not isinstance(partitions, list | tuple) or len(partitions) != shape.rank:
        raise ValueError(
            f"A partitioner must give a count for each axis of {shape}, not {partitions!r}."
        )
    if not all(hasattr(count, "__index__") and count >= 1 for count in partitions):
        raise ValueError(f"The counts of shards must be positive integers, not {partitions}.")
    axes = [axis for axis, count in enumerate(partitions) if count > 1]
    if len(axes) > 1:
        raise ValueError(f"A variable is cut along one axis only, not into {partitions}.")
    if axes and partitions[axes[0]] > shape.as_list()[axes[0]]:
        raise ValueError(f"The shape {shape} is too small for the partitions {partitions}.")
    return axes[0] if axes else 0
