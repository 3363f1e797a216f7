"""Ops whose result is a serialised `Summary`, the record that TensorBoard shows.

Each kernel writes a list of values. A value is a tag, in field 1, and one more field that holds a
number (2), an image (4), a histogram (5) or a tensor (8, with its plugin's name in 9).
"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.protobuf import wire_field, wire_fields
from autodiff.base.specs import Array, Spec
from autodiff.graph.building import open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.primitives import Primitive
from autodiff.graph.scopes import GraphKeys, name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, as_tensors, as_text

__all__ = ["histogram", "image", "merge", "merge_all", "scalar", "text"]

_SUMMARY = Spec(dtypes.string, ())


def summary_value(tag: bytes, *fields: bytes) -> bytes:
    return wire_field(1, wire_field(1, tag) + b"".join(fields))


def _summary(
    primitive: Primitive, name: Any, value: Any, collections: Any, family: Any, **attributes: Any
) -> Tensor:
    """Build the op under a scope whose name, which is unique, is also the tag."""
    parts = [] if family is None else [as_text(family, "family")]
    parts.append(as_text(name, "name"))
    cleaned = [re.sub(r"[^-/.\w]", "_", part, flags=re.ASCII).lstrip("/") for part in parts]
    with name_scope("/".join(cleaned) or primitive.name) as scope:
        tag = "/".join([*cleaned[:-1], scope.rstrip("/")]).encode()
        summary = primitive(as_tensor(value), tag=tag, name=scope, **attributes)
    keys = GraphKeys.SUMMARIES if collections is None else collections
    summary.graph.add_to_collections(keys, summary)
    return summary


def scalar_summary(x: Array, *, tag: bytes) -> bytes:
    return summary_value(tag, wire_field(2, np.float32(x)))


def _infer_scalar(x: Spec, *, tag: bytes) -> Spec:
    specs.same_dtype(x, among=dtypes.REALS)
    specs.with_rank(x, 0, "the value")
    return _SUMMARY


SCALAR_SUMMARY = Primitive("ScalarSummary", _infer_scalar, numpy=scalar_summary, fresh=True)


@public
def scalar(name: str, tensor: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """Return a summary of one number. `family` is put before the tag, to group it in TensorBoard.

    >>> tf.Summary.FromString(tf.summary.scalar("loss", 0.5).eval())
    Summary(value=[Value(tag='loss', simple_value=0.5)])
    """
    return _summary(SCALAR_SUMMARY, name, tensor, collections, family)


def histogram_summary(x: Array, *, tag: bytes) -> bytes:
    values = np.ravel(x).astype(np.float64)
    if not np.isfinite(values).all():
        raise ValueError(f"the histogram '{tag.decode()}' was given NaN or infinity")
    # TensorFlow's buckets: each is a tenth wider than the last, from 1e-12 to 1e20, on both sides.
    largest = np.finfo(np.float64).max
    positive = np.append(np.cumprod(np.append(1e-12, np.full(773, 1.1))), largest)
    limits = np.concatenate([-positive[::-1], [0.0], positive])
    counts = np.bincount(np.searchsorted(limits[:-1], values, "right"), minlength=limits.size)
    # A run of empty buckets is given as its last.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    extremes = [values.min(initial=largest), values.max(initial=-largest)]
    totals = [*extremes, values.size, values.sum(), np.square(values).sum()]
    fields = [wire_field(number, float(total)) for number, total in enumerate(totals, 1) if total]
    fields.append(wire_field(6, limits[kept].astype("<f8").tobytes()))
    fields.append(wire_field(7, counts[kept].astype("<f8").tobytes()))
    return summary_value(tag, wire_field(5, b"".join(fields)))


def _infer_histogram(x: Spec, *, tag: bytes) -> Spec:
    specs.same_dtype(x, among=dtypes.REALS)
    return _SUMMARY


HISTOGRAM_SUMMARY = Primitive(
    "HistogramSummary", _infer_histogram, numpy=histogram_summary, fresh=True, can_fail=True
)


@public
def histogram(name: str, values: Any, collections: Any = None, family: str | None = None) -> Tensor:
    """Return a summary of how the values are spread. NaN or infinity raises in the run.

    >>> summary = tf.Summary.FromString(tf.summary.histogram("weights", [1, 2, 6]).eval())
    >>> summary.value[0].histo.num, summary.value[0].histo.max
    (3.0, 6.0)
    """
    return _summary(HISTOGRAM_SUMMARY, name, values, collections, family)


def image_summary(images: Array, *, tag: bytes, max_images: int) -> bytes:
    return b"".join(
        summary_value(
            tag + (b"/image/%d" % index if max_images > 1 else b"/image"),
            wire_field(4, image_message(pixels)),
        )
        for index, pixels in enumerate(images[:max_images])
    )


def _infer_image(images: Spec, *, tag: bytes, max_images: int) -> Spec:
    specs.same_dtype(images, among=dtypes.REALS)
    _, height, width, channels = specs.with_rank(images, 4, "the batch of images")
    if channels not in (None, 1, 3, 4) or 0 in (height, width):
        raise ValueError("an image needs at least one pixel, and 1, 3 or 4 channels")
    if max_images < 1:
        raise ValueError(f"max_outputs must be at least 1, not {max_images}")
    return _SUMMARY


IMAGE_SUMMARY = Primitive("ImageSummary", _infer_image, numpy=image_summary, fresh=True)


@public
def image(
    name: str, tensor: Any, max_outputs: int = 3, collections: Any = None, family: str | None = None
) -> Tensor:
    """Return a summary of the first images of a `[batch, height, width, channels]` tensor.

    uint8 is shown as it is. Any other image is scaled to fill the range, with 0 as black, or as
    grey if it has a negative value.

    >>> summary = tf.summary.image("digits", tf.ones([5, 8, 8, 1]), max_outputs=2)
    >>> [value.tag for value in tf.Summary.FromString(summary.eval()).value]
    ['digits/image/0', 'digits/image/1']
    """
    count = operator.index(max_outputs)
    return _summary(IMAGE_SUMMARY, name, tensor, collections, family, max_images=count)


def text_summary(x: Array, *, tag: bytes) -> bytes:
    shape = b"".join(wire_field(2, wire_field(1, size)) for size in np.shape(x))
    strings = b"".join(wire_field(8, item) for item in np.asarray(x, object).flat)
    tensor = wire_field(1, 7) + wire_field(2, shape) + strings  # The dtype 7 is string.
    plugin = wire_field(1, wire_field(1, b"text"))
    return summary_value(tag, wire_field(8, tensor), wire_field(9, plugin))


def _infer_text(x: Spec, *, tag: bytes) -> Spec:
    if x.dtype is not dtypes.string:
        raise ValueError(f"the text must be strings, not {x.dtype.name}; use tf.as_string")
    return _SUMMARY


TEXT_SUMMARY = Primitive("TensorSummaryV2", _infer_text, numpy=text_summary, fresh=True)


@public
def text(name: str, tensor: Any, collections: Any = None) -> Tensor:
    """Return a summary of strings, which TensorBoard shows as Markdown, or as a table of it.

    >>> b"**done**" in tf.summary.text("notes", "**done**").eval()
    True
    """
    return _summary(TEXT_SUMMARY, name, tensor, collections, None)


def summary_tags(summary: bytes) -> list[bytes]:
    try:
        values = [dict(wire_fields(value)) for number, value in wire_fields(summary) if number == 1]
    except (TypeError, ValueError):
        raise ValueError(f"{summary[:40]!r} is not a summary") from None
    return [value[1] for value in values if value.get(1)]


def merged_summaries(*arrays: Array) -> bytes:
    summaries = [summary for array in arrays for summary in np.asarray(array, object).flat]
    seen = set()
    for summary in summaries:
        for tag in summary_tags(summary):
            if tag in seen:
                raise ValueError(f"two of the summaries have the tag {tag!r}")
            seen.add(tag)
    # Protocol buffers merge by concatenation.
    return b"".join(summaries)


def _infer_merge(*inputs: Spec) -> Spec:
    if not inputs:
        raise ValueError("it needs at least one summary")
    specs.same_dtype(_SUMMARY, *inputs)
    return _SUMMARY


MERGE_SUMMARY = Primitive(
    "MergeSummary", _infer_merge, numpy=merged_summaries, fresh=True, can_fail=True
)


@public
def merge(inputs: Iterable[Any], collections: Any = None, name: str | None = None) -> Tensor:
    """Return one summary with the values of all of these. A repeated tag raises in the run.

    >>> both = tf.summary.merge([tf.summary.scalar("a", 1), tf.summary.scalar("b", 2)])
    >>> [value.tag for value in tf.Summary.FromString(both.eval()).value]
    ['a', 'b']
    """
    with name_scope(name, "Merge"):
        summary = MERGE_SUMMARY(*as_tensors(inputs, "inputs", dtypes.string), name=name)
    summary.graph.add_to_collections(collections or (), summary)
    return summary


def merge_all(
    key: Any = GraphKeys.SUMMARIES, scope: str | None = None, name: str | None = None
) -> Tensor | None:
    """Return the merge of a collection's summaries, or None if there are none.

    One that was built in a loop's body or a branch has no value outside it, and is left out there.

    >>> _ = tf.summary.scalar("outside", 1), tf.map_fn(
    ...     lambda x: tf.summary.scalar("inside", x), tf.ones(2), tf.string)
    >>> [value.tag for value in tf.Summary.FromString(tf.summary.merge_all().eval()).value]
    ['outside']
    """
    graph = get_default_graph()
    visible = open_function(graph).visible()
    summaries = [
        summary
        for summary in graph.get_collection(key, scope)
        if not isinstance(summary, Tensor) or summary.op.body in visible
    ]
    return merge(summaries, name=name) if summaries else None


def image_message(image: Array) -> bytes:
    pixels = image if image.dtype == np.uint8 else scaled_pixels(image)
    values = [*pixels.shape, png_file(pixels)]
    return b"".join(wire_field(number, value) for number, value in enumerate(values, 1))


def scaled_pixels(image: Array) -> Array:
    """Fill the range of a byte. A pixel with NaN or infinity in any channel is red, or white."""
    values = image.astype(np.float64)
    is_finite = np.isfinite(values).all(axis=-1, keepdims=True)
    values = np.where(is_finite, values, 0)
    zero, span = (128, 127) if values.min() < 0 else (0, 255)
    largest = np.abs(values).max()
    scaled = zero + (values / largest * span if largest >= 1e-6 else np.zeros_like(values))
    return np.where(is_finite, scaled, [255, 0, 0, 255][: image.shape[-1]]).astype(np.uint8)


def png_file(pixels: Array) -> bytes:
    import struct
    import zlib

    height, width, channels = pixels.shape
    colour_type = {1: 0, 3: 2, 4: 6}[channels]
    # Each row starts with the number of its filter, and 0 is none.
    rows = np.pad(pixels.reshape(height, -1), [(0, 0), (1, 0)])
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, colour_type, 0, 0, 0),
        b"IDAT" + zlib.compress(rows.tobytes()),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )
