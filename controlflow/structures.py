"""Users' nested values, taken apart into tensors for a loop or a branch and put together again."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.origins import user_line
from autodiff.graph.bundles import Bundle
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base.casts import checked_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.shaping import reshape

Leaf = Tensor | Bundle | None


def as_leaf(value: Any, like: Leaf = None) -> Leaf:
    """A tensor or a bundle. Python numbers and row indices take the dtypes of `like`."""
    if isinstance(value, IndexedSlices) and isinstance(like, IndexedSlices):
        return _with_indices_of(value, like)
    if value is None or (isinstance(value, Bundle) and not isinstance(like, Tensor)):
        return value
    if isinstance(value, Bundle) and not hasattr(value, "_as_tensor"):
        return value
    try:
        return as_tensor(value, like.dtype if isinstance(like, Tensor) else None)
    except TypeError:
        return as_tensor(value)


def _with_indices_of(rows: IndexedSlices, like: IndexedSlices) -> IndexedSlices:
    if describe(rows) == describe(like):
        return rows
    sizes = rows.dense_shape
    if sizes is not None and like.dense_shape is not None:
        sizes = checked_cast(sizes, like.dense_shape.dtype)
    return IndexedSlices(rows.values, checked_cast(rows.indices, like.indices.dtype), sizes)


def tensors_of(leaves: Sequence[Leaf]) -> list[Tensor]:
    return [tensor for leaf in leaves for tensor in _parts(leaf)]


def _parts(leaf: Leaf) -> list[Tensor]:
    return [] if leaf is None else nest.components(leaf) if isinstance(leaf, Bundle) else [leaf]


def rebuilt(structure: Any, tensors: Sequence[Tensor], *alternatives: Sequence[Leaf]) -> Any:
    """`structure` around new tensors. Each alternative is a list of leaves that they may be."""
    remaining = iter(tensors)
    leaves: list[Any] = []
    for first, *others in zip(*alternatives, strict=True):
        parts = [next(remaining) for _ in _parts(first)]
        if isinstance(first, Bundle):
            leaves.append(nest.with_components(first, parts, *others))
        else:
            leaves.append(parts[0] if parts else None)
    return nest.pack_sequence_as(structure, leaves)


def describe(leaf: Leaf) -> str:
    """A leaf's kind and dtypes, which is what two leaves must share to stand for each other."""
    kinds = ", ".join(part.dtype.name for part in _parts(leaf))
    return "None" if leaf is None else f"{type(leaf).__name__} of {kinds}"


def check_same_structure(expected: Any, given: Any, demand: str) -> None:
    try:
        nest.assert_same_structure(expected, given, check_types=False)
    except ValueError as error:
        raise ValueError(f"{demand}. {error}\n  at {user_line()}") from None


def as_predicate(value: Any, what: str) -> Tensor:
    try:
        predicate = as_tensor(value, dtypes.bool)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{what} must be a bool scalar: {error}\n  at {user_line()}") from None
    if not predicate.dtype.is_bool:
        raise TypeError(f"{what} must be bool, not {predicate!r}\n  at {user_line()}")
    if predicate.spec.rank and predicate.spec.size == 1:
        return reshape(predicate, [])
    if predicate.spec.rank:
        raise ValueError(
            f"{what} must be a scalar, not {predicate!r}. Use tf.reduce_any or tf.reduce_all, "
            f"or tf.where to choose element by element.\n  at {user_line()}"
        )
    return with_shape(predicate, ())
