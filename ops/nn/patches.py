"""Taking every window of an image, and its transpose, which adds windows back into an image.

An image has the shape [batch, *sizes, channels], with any number of sizes. Its patches have the
shape [batch, *window counts, *window, channels]. Convolutions and poolings are built on this pair,
and each is the other's gradient.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.specs import Array, Spec, describe_shape
from autodiff.graph.batches import Batch, Blocks, on_rows
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops.grids import Grid, Lazy, Stored, uniform
from autodiff.loops.memory import Place, as_size, most
from autodiff.loops.sizing import larger
from autodiff.loops.writer import Writer
from autodiff.ops.arrays.windows import (
    Integers,
    Padding,
    each_axis,
    margins,
    placement,
    window_counts,
)
from autodiff.ops.base.conversion import as_indices
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.joining import concat

_LEAST_SIZE_FOR_THREADS = 50_000


def _infer_patches(x: Spec, window: Spec, *, fill: Any = 0, **sliding: Any) -> Spec:
    specs.same_dtype(x, among=dtypes.NUMBERS)
    count = len(sliding["strides"])
    batch, *sizes, channels = specs.with_rank(x, count + 2, "the input")
    lengths = specs.merge_shapes(specs.sizes_from(window), (None,) * count) or ()
    return x.like((batch, *window_counts(tuple(sizes), lengths, **sliding), *lengths, channels))


def padded_canvas(shape: Any, axes: Any, fill: Any, dtype: Any) -> Any:
    """An array with room for the padding, and the subscript of the image in it."""
    pairs = list(zip(shape[1:-1], axes, strict=True))
    sizes = [before + size + after for size, (before, after, _) in pairs]
    inside = [np.s_[before : before + size] for size, (before, _, _) in pairs]
    return np.full((shape[0], *sizes, shape[-1]), fill, dtype), (np.s_[:], *inside)


def windows_view(x: Array, axes: Any, window: Any, strides: Any, dilations: Any) -> Array:
    steps = np.array(x.strides[1:-1])
    return np.lib.stride_tricks.as_strided(
        x,
        (x.shape[0], *(count for _, _, count in axes), *window, x.shape[-1]),
        (x.strides[0], *(steps * strides), *(steps * dilations), x.strides[-1]),
    )


def extract_patches(
    x: Array, window: Array, *, strides: Any, dilations: Any, padding: Any, fill: Any
) -> Array:
    axes = placement(x.shape[1:-1], window.tolist(), strides, dilations, padding)
    if any(before or after for before, after, _ in axes):
        canvas, inside = padded_canvas(x.shape, axes, fill, x.dtype)
        canvas[inside] = x
        x = canvas
    return windows_view(x, axes, window.tolist(), strides, dilations)


class _Canvas:
    """The native form of an image with its padding, and of the places of patches in it."""

    def __init__(
        self,
        writer: Writer,
        image: Spec,
        patches: Spec,
        strides: Integers,
        dilations: Integers,
        padding: Padding,
    ) -> None:
        batch, *sizes, channels = image.static_shape
        counts, window = (patches.static_shape[k : k + len(sizes)] for k in (1, len(sizes) + 1))
        axes = zip(counts, each_axis(sizes, window, strides, dilations, padding), strict=True)
        padded, self._offsets = list[Any](), list[Any]([0] * len(image.static_shape))
        for axis, (count, (size, length, stride, dilation, amounts)) in enumerate(axes, 1):
            span = (length - 1) * dilation + 1
            sides = margins(
                size, (count - 1) * stride + span, amounts, lambda a, b: larger(as_size(a), b)
            )
            before, after = (n if type(n) is int else writer.bounded(n, most(span)) for n in sides)
            padded.append(before + size + after)
            self._offsets[axis] = before
        self.image, self.spec = image, image.like((batch, *padded, channels))
        self._steps = list(zip(strides, dilations, strict=True))

    def filled(self, writer: Writer, value: Any) -> Stored:
        return writer.fill(writer.allocate(self.spec), uniform(self.spec, value))

    def inside(self, canvas: Grid) -> Grid:
        def element(place: Place) -> Any:
            return canvas[[i + offset for i, offset in zip(place, self._offsets, strict=True)]]

        return Lazy(self.image, element, canvas)

    def place_of(self, place: Place) -> Place:
        count = len(self._steps)
        spatial = [
            place[1 + axis] * stride + place[1 + count + axis] * dilation
            for axis, (stride, dilation) in enumerate(self._steps)
        ]
        return [place[0], *spatial, place[-1]]


def _native_patches(
    writer: Writer, result: Spec, x: Grid, _: Grid, *, fill: Any, **sliding: Any
) -> Grid:
    layout = _Canvas(writer, x.spec.without_entries(), result, **sliding)
    if layout.spec.shape == x.shape:
        canvas = writer.reusable(x)
    else:
        # With the padding written out, no element of a patch needs a test.
        canvas = layout.filled(writer, fill)
        writer.fill(layout.inside(canvas), x)
    return Lazy(result, lambda place: canvas[layout.place_of(place)], canvas)


EXTRACT_PATCHES = Primitive(
    "ExtractPatches",
    _infer_patches,
    numpy=extract_patches,
    native=_native_patches,
    constant_inputs=(1,),
    any_size=True,
    size_inputs=(1,),
    can_fail=lambda x, window: not window.is_known,
    symbolic_inputs=(0,),
    batching=on_rows,
)
"""The padding holds `fill`."""


def _infer_sum_patches(patches: Spec, image_shape: Spec, **sliding: Any) -> Spec:
    count = len(sliding["strides"])
    given = specs.with_rank(patches, 2 * count + 2, "the patches")
    image = patches.like(specs.merge_shapes(specs.sizes_from(image_shape), (None,) * (count + 2)))
    window = Spec(dtypes.int32, (count,), given[count + 1 : -1])
    wanted = _infer_patches(image, window, **sliding).shape
    if not specs.compatible(wanted, given):
        raise ValueError(
            f"an image of shape {describe_shape(image.shape)} has patches of shape "
            f"{describe_shape(wanted)}, not {describe_shape(given)}"
        )
    return image


def sum_patches(
    patches: Array, image_shape: Array, *, strides: Any, dilations: Any, padding: Any
) -> Any:
    shape, count = image_shape.tolist(), len(strides)
    window = patches.shape[count + 1 : -1]
    axes = placement(shape[1:-1], window, strides, dilations, padding)
    if min(shape) < 0 or patches.shape != (shape[0], *(n for _, _, n in axes), *window, shape[-1]):
        raise ValueError(f"an image of shape {shape} has no patches of shape {patches.shape}")
    canvas, inside = padded_canvas(shape, axes, 0, patches.dtype)
    targets = windows_view(canvas, axes, window, strides, dilations)
    # Windows overlap, so one addition would lose terms. On each axis, fix either the window or
    # the place in it, whichever has fewer values: what is left then overlaps nowhere.
    fixed = [1 + count + k if window[k] <= axes[k][2] else 1 + k for k in range(count)]
    targets, parts = (np.moveaxis(a, fixed, range(count)) for a in (targets, patches))
    for place in np.ndindex(parts.shape[:count]):
        target = targets[place]
        target += parts[place]
    return canvas[inside]


def _add_patches(writer: Writer, canvas: Stored, layout: _Canvas, patches: Grid) -> None:
    """Windows overlap, so only the images and the channels are independent."""
    images, *windows, channels = patches.shape
    with (
        writer.tasks(images, is_worth_threads=patches.size >= _LEAST_SIZE_FOR_THREADS) as image,
        writer.loops(windows) as where,
        writer.each([channels]) as channel,
    ):
        place = [image, *where, *channel]
        total = canvas[layout.place_of(place)]
        writer.assign(total, total + patches[place])


def _native_sum_patches(
    writer: Writer, result: Spec, patches: Grid, _: Grid, **sliding: Any
) -> Grid:
    layout = _Canvas(writer, result, patches.spec, **sliding)
    canvas = layout.filled(writer, 0)
    if patches.size:
        _add_patches(writer, canvas, layout, patches)
    return canvas if canvas.shape == result.shape else layout.inside(canvas)


def _batched_sum_patches(batch: Batch, patches: Tensor, image_shape: Tensor, **_: Any) -> Blocks:
    block, sizes = batch.block(patches), batch.shared(image_shape)
    all_images = concat([sizes[:1] * cast(batch.count, sizes.dtype), sizes[1:]], 0)
    return batch.unfolded(batch.again(batch.folded(block), all_images)[0], block)


SUM_PATCHES = Primitive(
    "SumPatches",
    _infer_sum_patches,
    numpy=sum_patches,
    native=_native_sum_patches,
    constant_inputs=(1,),
    any_size=True,
    size_inputs=(1,),
    fresh=True,
    can_fail=lambda patches, image_shape: not image_shape.is_known,
    symbolic_inputs=(0,),
    batching=_batched_sum_patches,
)


def patches_of(x: Tensor, window: Sequence[Any] | Tensor, fill: Any = 0, **sliding: Any) -> Tensor:
    """`sliding` holds the strides, the dilations and the padding."""
    return EXTRACT_PATCHES(x, as_indices(window), fill=fill, **sliding)
