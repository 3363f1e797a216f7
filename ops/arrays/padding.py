"""Borders around a tensor, of one value or mirrored."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import Batch, Blocks, by_expansion
from autodiff.graph.composites import Composite
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.loops.expressions import select
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.memory import Index, Place, Size, as_index, as_size, most
from autodiff.loops.names import LARGEST
from autodiff.loops.sizing import larger
from autodiff.loops.writer import Writer
from autodiff.ops.base import sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape

__all__ = ["pad"]

_LEAST_SIZE_TO_SPARE = 2048
"""Under a smaller input, C writes the border's value too, in one loop with the border."""


def _padded_spec(x: Spec, paddings: Spec) -> Spec:
    specs.same_dtype(paddings, among=dtypes.INDICES)
    if not specs.compatible(paddings.shape, (x.rank, 2)):
        raise ValueError("paddings must hold one pair, before and after, for each axis")
    rank = paddings.shape[0] if x.rank is None and paddings.shape else x.rank
    if rank is None:
        return x.like(None)
    widths = paddings.entries or (None,) * (2 * rank)
    if any(width is not None and width < 0 for width in widths):
        raise ValueError("paddings must not be negative")
    axes = zip(x.shape or (None,) * rank, widths[::2], widths[1::2], strict=True)
    return x.like(tuple(None if None in parts else sum(specs.least_shape(parts)) for parts in axes))


def _infer_pad(x: Spec, paddings: Spec, value: Spec) -> Spec:
    specs.same_dtype(x, value)
    specs.with_rank(value, 0, "constant_values")
    return _padded_spec(x, paddings)


def checked_paddings(paddings: Array) -> Any:
    if paddings.min(initial=0) < 0:
        raise ValueError("paddings must not be negative")
    return paddings.tolist()


def pad_with_value(x: Array, paddings: Array, value: Array) -> Array:
    axes = list(zip(x.shape, checked_paddings(paddings), strict=True))
    result = np.full([before + n + after for n, (before, after) in axes], value, x.dtype)
    inside: list[Any] = [np.s_[before : before + n] for n, (before, _) in axes]
    result[(*inside, ...)] = x
    return result


def _widths_before(writer: Writer, paddings: Grid) -> list[Size]:
    known = (paddings.spec.entries or (None,) * paddings.size)[::2]
    return [
        writer.bounded(paddings[k, 0], LARGEST) if n is None else n for k, n in enumerate(known)
    ]


def _native_pad(writer: Writer, result: Spec, x: Grid, paddings: Grid, value: Grid) -> Grid:
    border = writer.reusable(value)
    output, starts = writer.allocate(result), _widths_before(writer, paddings)

    def box(corner: Place, shape: Sequence[Any]) -> Grid:
        spec = result.like(tuple(map(as_size, shape)))  # type: ignore[arg-type]
        return Lazy(spec, lambda p: output[[i + n for i, n in zip(p, corner, strict=True)]])

    borders: list[Grid] = [output] if most(x.size) < _LEAST_SIZE_TO_SPARE else []
    for axis in range(0 if borders else len(starts)):
        end = starts[axis] + x.shape[axis]
        for start, width in (0, starts[axis]), (end, output.shape[axis] - end):
            corner = [*starts[:axis], start, *[0] * (len(starts) - axis - 1)]
            borders.append(box(corner, [*x.shape[:axis], width, *output.shape[axis + 1 :]]))
    for part in borders:
        writer.fill(part, Lazy(part.spec, lambda _: border[()], border))
    writer.fill(box(starts, x.shape), x)
    return output


def _no_border(result: Spec, x: Spec, paddings: Spec, *_: Spec, **__: Any) -> int | None:
    return 0 if x.is_static and paddings.integers == (0, 0) * len(x.static_shape) else None


def _block_paddings(batch: Batch, paddings: Tensor) -> Tensor:
    return concat([sources.zeros([1, 2], paddings.dtype), batch.shared(paddings)], 0)


def _padded_by_choice(x: Tensor, paddings: Tensor, value: Tensor) -> Tensor:
    """The same, from ops that take a different value for each element."""
    is_inside = PAD(sources.fill(shape(x), True), paddings)
    return where_v2(is_inside, PAD(x, paddings), value)


def _batched_pad(batch: Batch, x: Tensor, paddings: Tensor, value: Tensor) -> Blocks:
    if batch.varies(value):
        return batch.through(_padded_by_choice, x, paddings, value)
    return batch.again(batch.block(x), _block_paddings(batch, paddings), batch.shared(value))


PAD_V2 = Primitive(
    "PadV2",
    _infer_pad,
    numpy=pad_with_value,
    native=_native_pad,
    constant_inputs=(1,),
    any_size=True,
    size_inputs=(1,),
    shortcut=_no_border,
    moves=(0,),
    fresh=True,
    can_fail=lambda x, paddings, value: not paddings.is_known,
    symbolic_inputs=(0, 2),
    batching=_batched_pad,
)

PAD = Composite(
    "Pad",
    lambda x, paddings: PAD_V2(x, paddings, sources.zeros([], x.dtype)),
    batching=by_expansion,
)


def check_mirror_widths(shape: Any, widths: Any, mode: str) -> None:
    for axis, (n, width) in enumerate(zip(shape, widths, strict=True)):
        if n is not None and width and width > (n - 1 if mode == "REFLECT" else n):
            raise ValueError(f"{mode} cannot pad axis {axis}, of size {n}, by {width}")


def _infer_mirror_pad(x: Spec, paddings: Spec, *, mode: str) -> Spec:
    result = _padded_spec(x, paddings)
    if x.shape is not None and (widths := paddings.integers):
        check_mirror_widths(x.shape, map(larger, widths[::2], widths[1::2]), mode)
    return result


def pad_with_mirror(x: Array, paddings: Array, *, mode: str) -> Any:
    widths = checked_paddings(paddings)
    check_mirror_widths(x.shape, map(max, widths), mode)
    return np.pad(x, widths, "reflect" if mode == "REFLECT" else "symmetric") if widths else x


def _native_mirror_pad(writer: Writer, result: Spec, x: Grid, paddings: Grid, *, mode: str) -> Grid:
    source, edge = writer.reusable(x), 1 if mode == "SYMMETRIC" else 0
    starts = _widths_before(writer, paddings)

    def mirrored(i: Index, last: Size) -> Index:
        return writer.index(select(i < 0, -i - edge, select(i > last, 2 * last + edge - i, i)))

    def element(place: Place) -> Any:
        axes = zip(place, starts, x.shape, result.static_shape, strict=True)
        return source[
            [
                i if n == padded else mirrored(as_index(i) - before, n - 1)
                for i, before, n, padded in axes
            ]
        ]

    return writer.computed(result, element, source)


MIRROR_PAD = Primitive(
    "MirrorPad",
    _infer_mirror_pad,
    numpy=pad_with_mirror,
    native=_native_mirror_pad,
    constant_inputs=(1,),
    any_size=True,
    size_inputs=(1,),
    shortcut=_no_border,
    can_fail=lambda x, paddings: not (x.is_static and paddings.is_known),
    symbolic_inputs=(0,),
    batching=lambda batch, x, paddings, **_: batch.again(
        batch.block(x), _block_paddings(batch, paddings)
    ),
)


def _is_plain_zero(value: Any) -> bool:
    return not graph_of([value]) and np.ndim(value) == 0 and value == 0 and not np.signbit(value)


@public
def pad(
    tensor: Any,
    paddings: Any,
    mode: str = "CONSTANT",
    name: str | None = None,
    constant_values: Any = 0,
) -> Tensor:
    """Return the tensor with `paddings[k]` elements before and after it along each axis k.

    "REFLECT" mirrors it about its edge, and "SYMMETRIC" repeats the edge too.

    >>> [tf.pad([1, 2, 3], [[2, 0]], mode).eval().tolist() for mode in ("CONSTANT", "REFLECT")]
    [[0, 0, 1, 2, 3], [3, 2, 1, 2, 3]]
    """
    if not isinstance(mode, str) or mode.upper() not in ("CONSTANT", "REFLECT", "SYMMETRIC"):
        raise ValueError(f"mode must be 'CONSTANT', 'REFLECT' or 'SYMMETRIC', not {mode!r}.")
    if isinstance(paddings, list | tuple) and not paddings:
        paddings = np.zeros((0, 2), np.int32)
    x, paddings = as_tensor(tensor), as_indices(paddings)
    is_zero = constant_values is None or _is_plain_zero(constant_values)
    if mode.upper() != "CONSTANT":
        if not is_zero:
            raise ValueError(f"constant_values has no meaning in the mode {mode!r}.")
        return MIRROR_PAD(x, paddings, mode=mode.upper(), name=name)
    if is_zero:
        return PAD(x, paddings, name=name)
    return PAD_V2(x, paddings, as_tensor(constant_values, x.dtype), name=name)
