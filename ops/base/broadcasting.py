"""Repeating a tensor to fill a shape, and lining one up so that it broadcasts along chosen axes."""

from __future__ import annotations

from typing import Any

from autodiff.base import specs
from autodiff.base.specs import Spec, describe_shape
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid, Lazy
from autodiff.loops.writer import Writer
from autodiff.ops.base import shaping
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.base.shaping import rank

__all__ = ["broadcast_to"]


def _infer_broadcast_to(x: Spec, target: Spec) -> Spec:
    sizes = specs.sizes_from(target)
    if sizes is None or x.shape is None:
        return x.like(sizes)
    try:
        padded = (1,) * (len(sizes) - len(x.shape)) + x.shape
        return x.like(specs.merge_shapes(sizes, tuple(None if n == 1 else n for n in padded)))
    except ValueError:
        raise ValueError(
            f"shape {describe_shape(x.shape)} does not broadcast to {describe_shape(sizes)}"
        ) from None


def _native_broadcast_to(writer: Writer, result: Spec, x: Grid, _: Grid) -> Grid:
    source = writer.stretched(writer.reusable(x), result.static_shape)
    return Lazy(result, source.broadcast, source)


BROADCAST_TO = shaping.rearrangement(
    "BroadcastTo",
    _infer_broadcast_to,
    batching=lambda batch, x, target: batch.again(
        batch.aligned(x, batch.results[0].rank), batch.prefixed(batch.count, target)
    ),
    numpy="np.broadcast_to({0}, {1})",
    spell=shaping.spelled("np.broadcast_to({0}, {result_shape})"),
    native=_native_broadcast_to,
    shortcut=shaping.fits_target_shortcut,
    any_size=True,
    size_inputs=(1,),
)


@public
def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """Return the tensor repeated, by NumPy's rules, to fill `shape`.

    >>> tf.broadcast_to([1, 2], [2, 2]).eval().tolist()
    [[1, 2], [1, 2]]
    """
    return BROADCAST_TO(as_tensor(input), as_indices(shape), name=name)


def _infer_align(x: Spec, wanted: Spec) -> Spec:
    if x.shape is None or wanted.integers is None:
        return x.like(None)
    return x.like(x.shape + (1,) * (wanted.integers[0] - len(x.shape)))


ALIGN_LEADING = Primitive(
    "AlignLeading",
    _infer_align,
    batching=lambda batch, x, wanted: batch.again(batch.block(x), batch.shared(wanted) + 1),
    numpy="{0}.reshape({0}.shape + (1,) * ({1} - {0}.ndim))",
    native=shaping.reshaped,
    constant_inputs=(1,),
    shortcut=shaping.same_shape_shortcut,
    symbolic_inputs=(0,),
    any_size=True,
)


def align_leading(x: Tensor, other: Tensor) -> Tensor:
    """`x` with axes of size 1 appended, so that it broadcasts along the first axes of `other`."""
    return ALIGN_LEADING(x, rank(other))


def align_with_axis(vector: Tensor, other: Tensor, axis: int) -> Tensor:
    """The vector with axes of size 1 appended, so that it runs along one axis of `other`."""
    return ALIGN_LEADING(vector, as_indices(-axis) if axis < 0 else rank(other) - axis)
