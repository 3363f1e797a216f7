"""Ops that split strings into a `SparseTensor` of their pieces."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.sparse.sparse_tensor import SparseTensor

__all__ = ["string_split"]


def sparse_pieces(rows: list[list[bytes]], shape: tuple[int, ...]) -> list[Array]:
    """The components of a sparse tensor with the pieces of each string along a new last axis."""
    shape = shape or (1,)
    places = zip(np.ndindex(shape), rows, strict=True)
    indices = [(*place, k) for place, row in places for k in range(len(row))]
    return [
        np.array(indices, np.int64).reshape(-1, len(shape) + 1),
        np.array([piece for row in rows for piece in row], object),
        np.array([*shape, max(map(len, rows), default=0)], np.int64),
    ]


def split_at_any(x: Array, delimiters: Array, *, skip_empty: bool) -> list[Array]:
    marks = delimiters.item()
    as_first = bytes.maketrans(marks, marks[:1] * len(marks))

    def pieces(text: bytes) -> list[bytes]:
        if not marks or not text:
            return [text[k : k + 1] for k in range(len(text))]
        return [p for p in text.translate(as_first).split(marks[:1]) if p or not skip_empty]

    return sparse_pieces([pieces(text) for text in x.flat], x.shape)


def split_at_separator(x: Array, separator: Array, *, maxsplit: int) -> list[Array]:
    return sparse_pieces([s.split(separator.item() or None, maxsplit) for s in x.flat], x.shape)


def _infer_pieces(x: Spec, separator: Spec, **_: Any) -> list[Spec]:
    specs.same_dtype(x, separator, among=(dtypes.string,))
    specs.with_rank(separator, 0, "the separator")
    rank = None if x.rank is None else max(x.rank, 1) + 1
    return [Spec(dtypes.int64, (None, rank)), x.like((None,)), Spec(dtypes.int64, (rank,))]


def _infer_string_split(x: Spec, delimiters: Spec, *, skip_empty: bool) -> list[Spec]:
    return _infer_pieces(x.like(specs.with_rank(x, 1, "the source")), delimiters)


STRING_SPLIT = Primitive("StringSplit", _infer_string_split, numpy=split_at_any, fresh=True)
STRING_SPLIT_V2 = Primitive("StringSplitV2", _infer_pieces, numpy=split_at_separator, fresh=True)


def _split(
    primitive: Primitive, x: Any, sep: Any, result_type: str, name: str | None, **attributes: Any
) -> SparseTensor:
    if result_type != "SparseTensor":
        raise ValueError(f"The result_type must be 'SparseTensor', not {result_type!r}.")
    with name_scope(name, "StringSplit"):
        inputs = as_tensor(x, dtypes.string), as_tensor(sep, dtypes.string)
        return SparseTensor(*primitive.build(*inputs, **attributes).outputs)


@public
def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> SparseTensor:
    """Return a row of pieces for each string of a vector, cut at any byte of `sep` (a space).

    An empty `sep` gives single bytes.

    >>> pieces = tf.string_split(["a, b", "c"], ", ").eval()
    >>> pieces.indices.tolist(), pieces.values.tolist()
    ([[0, 0], [0, 1], [1, 0]], [b'a', b'b', b'c'])
    """
    sep = either("sep", sep, "delimiter", delimiter)
    marks = " " if sep is None else sep
    return _split(STRING_SPLIT, source, marks, result_type, name, skip_empty=bool(skip_empty))


@public
def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> SparseTensor:
    """Return the pieces of each string along a new last axis, as Python's `split` cuts them.

    >>> tf.strings.split(["a<>b<><>c"], "<>").eval().values.tolist()
    [b'a', b'b', b'', b'c']
    """
    x, separator = either("input", input, "source", source), "" if sep is None else sep
    count = operator.index(maxsplit)
    return _split(STRING_SPLIT_V2, x, separator, result_type, name, maxsplit=count)
