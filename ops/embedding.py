"""Looking up the rows of a table, which may be split into shards."""

from __future__ import annotations

from typing import Any

from autodiff.graph import dtypes
from autodiff.graph.tensor import Tensor
from autodiff.ops import sources
from autodiff.ops.calling import public
from autodiff.ops.clipping import clip_by_norm
from autodiff.ops.conversion import as_indices, operands
from autodiff.ops.effects import require
from autodiff.ops.elementwise import add_n, cast, maximum
from autodiff.ops.identities import identity
from autodiff.ops.indexing import gather
from autodiff.ops.joining import concat
from autodiff.ops.logic import where_v2
from autodiff.ops.partitioned_variables import PartitionedVariable
from autodiff.ops.partitions import dynamic_partition, dynamic_stitch
from autodiff.ops.shaping import rank, reshape, shape, size

__all__ = ["embedding_lookup"]


def _shards_of(params: Any) -> list[Tensor]:
    """A list holds shards, and so does a partitioned variable. Anything else is one table."""
    if isinstance(params, PartitionedVariable) and params._axis != 0:
        return operands(params)  # It is cut along another axis, so no shard holds a whole row.
    shards = list(params) if isinstance(params, list | PartitionedVariable) else [params]
    if params is None or not shards:
        raise ValueError("embedding_lookup needs a table, or a list of at least one shard.")
    return operands(*shards)


def _dealt_in_turn(shards: list[Tensor], ids: Tensor) -> tuple[Tensor, Tensor]:
    """The shard of each id, and its row there."""
    ids = require(ids >= 0, ids, "an id of embedding_lookup is negative")
    return ids % len(shards), ids // len(shards)


def _dealt_in_blocks(shards: list[Tensor], ids: Tensor) -> tuple[Tensor, Tensor]:
    """Each shard has a block of ids. Where they do not divide evenly, the first have one more."""
    total = add_n([shape(shard, out_type=ids.dtype)[0] for shard in shards])
    ids = require((ids >= 0) & (ids < total), ids, "an id of embedding_lookup is not in the table")
    short, extras = total // len(shards), total % len(shards)
    in_long_block = ids < extras * (short + 1)
    length = where_v2(in_long_block, short + 1, maximum(short, 1))
    evened = where_v2(in_long_block, ids, ids - extras)
    return evened // length, evened % length


_STRATEGIES = {"mod": _dealt_in_turn, "div": _dealt_in_blocks}


def _gather_from_shards(shards: list[Tensor], ids: Tensor, strategy: str) -> Tensor:
    owners, rows = _STRATEGIES[strategy](shards, cast(reshape(ids, [-1]), dtypes.int64))
    places = dynamic_partition(sources.range(size(ids)), cast(owners, dtypes.int32), len(shards))
    parts = [gather(shard, gather(rows, own)) for shard, own in zip(shards, places, strict=True)]
    found = dynamic_stitch(places, parts)
    return reshape(found, concat([shape(ids), shape(found)[1:]], 0))


@public
def embedding_lookup(
    params: Any,
    ids: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    validate_indices: bool = True,
    max_norm: Any = None,
) -> Tensor:
    """Return the row of `params` for each id, scaled down to a norm of `max_norm` if above it.

    A list holds the shards of one table. With "mod", id i is in shard i % len(params); with "div",
    each shard has a block of ids. The gradient of each shard is an `IndexedSlices`. Ids are always
    checked.

    >>> shards = [tf.constant([0, 1, 2]), tf.constant([10, 11])]
    >>> [tf.nn.embedding_lookup(shards, [1, 3], how).eval().tolist() for how in ("mod", "div")]
    [[10, 11], [1, 10]]
    """
    if partition_strategy not in _STRATEGIES:
        raise ValueError(f"partition_strategy must be 'mod' or 'div', not {partition_strategy!r}.")
    shards, ids = _shards_of(params), as_indices(ids)
    if not ids.dtype.is_integer:
        raise TypeError(f"The ids of embedding_lookup must be integers, not {ids.dtype.name}.")
    if len(shards) == 1:
        rows = gather(shards[0], ids)
    else:
        rows = _gather_from_shards(shards, ids, partition_strategy)
    if max_norm is not None:
        rows = clip_by_norm(rows, max_norm, sources.range(rank(ids), rank(rows)))
    return identity(rows, name or "embedding_lookup")
