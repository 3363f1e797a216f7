"""Looking up the rows of a table, which may be split into shards."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.counting import shaped_alike
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.segments import segment_sum
from autodiff.ops.arrays.selecting import dynamic_partition, dynamic_stitch
from autodiff.ops.base import sources
from autodiff.ops.base.broadcasting import align_leading
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj
from autodiff.ops.base.conversion import as_indices, operands
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import add_n, cast, maximum
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, where_v2
from autodiff.ops.base.shaping import rank, reshape, shape, size
from autodiff.ops.linalg.norms import clip_by_norm
from autodiff.ops.math.guarded import div_no_nan
from autodiff.ops.math.reductions import widened
from autodiff.ops.math.transcendental import sqrt
from autodiff.ops.sparse.sparse_tensor import SparseTensor
from autodiff.ops.state.partitioned_variables import PartitionedVariable, cut_axis

__all__ = ["embedding_lookup", "embedding_lookup_sparse"]


def _shards_of(params: Any) -> list[Tensor]:
    """A list holds shards, and so does a partitioned variable. Anything else is one table."""
    if isinstance(params, PartitionedVariable) and cut_axis(params) != 0:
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


def _weights_of(sp_ids: SparseTensor, sp_weights: Any, dtype: dtypes.DType) -> Tensor:
    if sp_weights is None:
        return sources.ones_like(sp_ids.values, dtype)
    if not isinstance(sp_weights, SparseTensor):
        raise TypeError(f"sp_weights must be a SparseTensor or None, not {sp_weights!r}.")
    message = "sp_weights must have the indices of sp_ids"
    weights = shaped_alike(sp_weights.values, sp_ids.values, message)
    is_alike = equal(shaped_alike(sp_weights.indices, sp_ids.indices, message), sp_ids.indices)
    return cast(require(is_alike, weights, message), dtype)


def _combined(rows: Tensor, weights: Tensor, bags: Tensor, combiner: str) -> Tensor:
    total = segment_sum(rows * align_leading(weights, rows), bags)
    if combiner == "sum":
        return total
    if combiner == "mean":
        return div_no_nan(total, align_leading(segment_sum(weights, bags), total))
    norms = sqrt(segment_sum(weights * conj(weights), bags))
    return div_no_nan(total, align_leading(norms, total))


@public
def embedding_lookup_sparse(
    params: Any,
    sp_ids: Any,
    sp_weights: Any,
    partition_strategy: str = "mod",
    name: str | None = None,
    combiner: str | None = None,
    max_norm: Any = None,
    allow_fast_lookup: bool = False,
) -> Tensor:
    """Return, for each row of `sp_ids`, the weighted sum of the embeddings of its ids.

    The combiner "mean", the default, divides it by the sum of the weights, "sqrtn" by their norm,
    and "sum" by nothing. A row with no ids gives zeros. The result ends at the last row with an id.

    >>> ids = tf.SparseTensor([[0, 0], [0, 1], [1, 0]], [0, 2, 1], [2, 2])
    >>> tf.nn.embedding_lookup_sparse(tf.constant([1.0, 5.0, 3.0]), ids, None).eval().tolist()
    [2.0, 5.0]
    """
    if combiner not in (None, "mean", "sqrtn", "sum"):
        raise ValueError(f"combiner must be 'mean', 'sqrtn' or 'sum', not {combiner!r}.")
    if not isinstance(sp_ids, SparseTensor):
        raise TypeError(f"sp_ids must be a SparseTensor, not {sp_ids!r}.")
    with name_scope(name, "embedding_lookup_sparse") as scope:
        ids = with_shape(sp_ids.values, (None,))
        rows = embedding_lookup(params, ids, partition_strategy, max_norm=max_norm)
        wide = widened(rows)
        weights = _weights_of(sp_ids, sp_weights, wide.dtype)
        combined = _combined(wide, weights, sp_ids.indices[:, 0], combiner or "mean")
        return identity(cast(combined, rows.dtype), scope)
