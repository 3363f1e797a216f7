"""Ops that make, join, split and measure strings. A string tensor is an array of `bytes`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.batches import Batch, Blocks, along_axes, on_last_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.conversion import as_indices, as_tensor, as_tensors, as_text
from autodiff.ops.base.shaping import reversed_axes, shape
from autodiff.ops.math.reductions import reduced_spec
from autodiff.ops.outside.printing import STRING_FORMAT
from autodiff.ops.sparse.sparse_tensor import SparseTensor

__all__ = ["as_string", "reduce_join", "string_join", "string_split"]

STRING = (dtypes.string,)


def numbers_as_text(
    x: Array, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Array:
    items = np.ravel(x).tolist()
    if x.dtype.kind == "b":
        items = [b"true" if item else b"false" for item in items]
    of_floats = "e" if scientific else "g" if shortest else "f"
    letter = {"f": of_floats, "c": of_floats, "i": "d", "u": "d"}
    sizes = f"{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}"
    form = f"%{fill}{sizes}{letter.get(x.dtype.kind, 's')}".encode()
    if x.dtype.kind == "c":
        form, items = b"(%s,%s)" % (form, form), [(z.real, z.imag) for z in items]
    return np.array([form % item for item in items], object).reshape(x.shape)


def _infer_as_string(
    x: Spec, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str
) -> Spec:
    if not x.dtype.is_inexact and (precision >= 0 or scientific or shortest):
        raise ValueError(f"precision, scientific and shortest are for floats, not {x.dtype.name}")
    if scientific and shortest:
        raise ValueError("scientific and shortest exclude each other")
    allowed = " 0+-#" if x.dtype.is_numeric else " -"
    if len(fill) > 1 or fill not in allowed:
        raise ValueError(f"the fill for {x.dtype.name} is one of {list(allowed)}, not {fill!r}")
    return Spec(dtypes.string, x.shape)


AS_STRING = Primitive(
    "AsString", _infer_as_string, numpy=numbers_as_text, fresh=True, batching=on_last_axes
)


@public
def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Return each element as text, as C's printf writes it. `fill` is one of printf's flags.

    >>> tf.as_string([1.5, -20], precision=1, width=5, fill="0").eval().tolist()
    [b'001.5', b'-20.0']
    """
    return AS_STRING(
        as_tensor(input),
        precision=operator.index(precision),
        scientific=bool(scientific),
        shortest=bool(shortest),
        width=operator.index(width),
        fill=as_text(fill, "fill"),
        name=name,
    )


def joined_strings(*arrays: Array, separator: bytes) -> Array:
    columns = np.broadcast_arrays(*arrays)
    rows = zip(*(column.flat for column in columns), strict=True)
    joined = [separator.join(row) for row in rows] if arrays else [b""]
    return np.array(joined, object).reshape(columns[0].shape if arrays else ())


def _infer_string_join(*inputs: Spec, separator: bytes) -> Spec:
    specs.same_dtype(Spec(dtypes.string, ()), *inputs)
    shaped = [x.shape for x in inputs if x.shape]
    shape: Shape = None if shaped or any(x.shape is None for x in inputs) else ()
    for sizes in shaped:
        shape = specs.merge_shapes(shape, sizes)
    return Spec(dtypes.string, shape)


def _batched_join(batch: Batch, *inputs: Tensor, **_: bytes) -> Blocks:
    """A scalar is joined to every string of the others, but a block of scalars would not be."""
    rank = batch.results[0].rank or 0
    sizes = shape(batch.block(next(x for x in inputs if x.spec.rank == rank)))
    return batch.again(
        *(
            batch.block(x) if x.spec.rank else broadcast_to(batch.aligned(x, rank), sizes)
            for x in inputs
        )
    )


STRING_JOIN = Primitive(
    "StringJoin", _infer_string_join, numpy=joined_strings, fresh=True, batching=_batched_join
)


@public
def string_join(inputs: Any, separator: Any = "", name: str | None = None) -> Tensor:
    """Return the list's tensors joined element by element. Each has one shape, or is a scalar.

    >>> tf.string_join(["row", ["1", "2"]], "-").eval().tolist()
    [b'row-1', b'row-2']
    """
    tensors = as_tensors(inputs, "inputs", dtypes.string)
    return STRING_JOIN(*tensors, separator=_as_bytes(separator), name=name)


def _as_bytes(separator: Any) -> bytes:
    if isinstance(separator, bytes):
        return bytes(separator)
    return as_text(separator, "separator").encode()


def joined_along(x: Array, axes: Array, *, keep_dims: bool, separator: bytes) -> Array:
    # The axis named first is joined first, so it varies fastest.
    inner = np.lib.array_utils.normalize_axis_tuple(np.ravel(axes).tolist(), x.ndim)[::-1]
    outer = [axis for axis in range(x.ndim) if axis not in inner]
    counts = [int(np.prod([x.shape[axis] for axis in group])) for group in (outer, inner)]
    rows = np.transpose(x, [*outer, *inner]).reshape(counts).tolist()
    kept = range(x.ndim) if keep_dims else outer
    shape = [1 if axis in inner else x.shape[axis] for axis in kept]
    return np.array([separator.join(row) for row in rows], object).reshape(shape)


REDUCE_JOIN = Primitive(
    "ReduceJoin",
    lambda x, axes, *, keep_dims, separator: reduced_spec(x, axes, keep_dims, STRING),
    numpy=joined_along,
    fresh=True,
    can_fail=True,
    batching=along_axes,
)


@public
def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: Any = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    """Return the strings joined along each axis in turn; with no axis, all in row-major order.

    >>> tf.reduce_join([["a", "b"], ["c", "d"]], separator=" ").eval()
    b'a b c d'
    """
    x = as_tensor(inputs, dtypes.string)
    axis = either("axis", axis, "reduction_indices", reduction_indices)
    return REDUCE_JOIN(
        x,
        reversed_axes(x) if axis is None else as_indices(axis),
        keep_dims=bool(either("keepdims", keepdims, "keep_dims", keep_dims)),
        separator=_as_bytes(separator),
        name=name,
    )


def string_lengths(x: Array, *, unit: str) -> Array:
    # In UTF-8, every byte starts a character but those of the form 10xxxxxx.
    uncounted = bytes(range(0x80, 0xC0)) if unit == "UTF8_CHAR" else b""
    return np.array([len(s.translate(None, uncounted)) for s in x.flat], np.int32).reshape(x.shape)


def _infer_length(x: Spec, *, unit: str) -> Spec:
    specs.same_dtype(x, among=STRING)
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f"the unit must be 'BYTE' or 'UTF8_CHAR', not {unit!r}")
    return Spec(dtypes.int32, x.shape)


STRING_LENGTH = Primitive(
    "StringLength", _infer_length, numpy=string_lengths, fresh=True, batching=on_last_axes
)


@public
def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Return the length of each string, in bytes or, with "UTF8_CHAR", in characters.

    >>> tf.strings.length(["café", ""]).eval().tolist()
    [5, 0]
    """
    return STRING_LENGTH(as_tensor(input, dtypes.string), unit=as_text(unit, "unit"), name=name)


@public
def format(
    template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None
) -> Tensor:
    """Return the template with a tensor, as `print` shows it, at each placeholder.

    >>> tf.strings.format("x = {}", tf.range(9), summarize=2).eval()
    b'x = [0 1 ... 7 8]'
    """
    is_several = isinstance(inputs, list | tuple)
    return STRING_FORMAT(
        *as_tensors(inputs if is_several else [inputs], "inputs"),
        template=as_text(template, "template"),
        placeholder=as_text(placeholder, "placeholder"),
        summarize=operator.index(summarize),
        name=name,
    )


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
