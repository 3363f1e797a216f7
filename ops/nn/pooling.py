"""The largest element, or the mean, of each window. Padding never takes part."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.graph.batches import Batch, Blocks
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays import windows
from autodiff.ops.arrays.windows import Integers
from autodiff.ops.base import sources
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal, not_equal, where_v2
from autodiff.ops.base.shaping import reshape, shape, size, squeeze
from autodiff.ops.math.reductions import lowest, reduce_max, reduce_min, reduce_sum
from autodiff.ops.nn.patches import patches_of
from autodiff.ops.nn.softmax import wide_floats

__all__ = ["avg_pool", "avg_pool2d", "max_pool", "max_pool2d", "pool"]


class Pool:
    """The windows that the attributes of a pooling describe."""

    def __init__(
        self,
        *,
        ksize: Integers,
        strides: Integers,
        padding: str,
        explicit_paddings: Integers,
        data_format: str,
        dilations: Integers | None = None,
    ) -> None:
        self._ksize, self._strides, self._rank = ksize, strides, len(ksize)
        self._dilations = dilations or (1,) * self._rank
        self._padding = windows.padding_of(padding, explicit_paddings)
        # Patches leave their first and last axis whole. If the windows do not, as with NCHW or
        # when channels are pooled, the input gets a new axis at each end.
        ends = {ksize[0], ksize[-1], strides[0], strides[-1]}
        self._is_wrapped = data_format == "NCHW" or ends != {1}
        self._moving = slice(None) if self._is_wrapped else slice(1, -1)

    def result(self, x: Spec, among: tuple[DType, ...]) -> Spec:
        sizes = specs.with_rank(x, self._rank, "the input")
        counts = windows.window_counts(
            sizes, self._ksize, self._strides, self._dilations, self._padding
        )
        return Spec(specs.same_dtype(x, among=among), counts)

    def patches(self, x: Tensor, fill: Any) -> Tensor:
        x, padding = with_shape(x, (None,) * self._rank), self._padding
        return patches_of(
            x[None, ..., None] if self._is_wrapped else x,
            self._ksize[self._moving],
            fill,
            strides=self._strides[self._moving],
            dilations=self._dilations[self._moving],
            padding=padding if isinstance(padding, str) else padding[self._moving],
        )

    @property
    def window_axes(self) -> Integers:
        moving = len(self._ksize[self._moving])
        return tuple(range(1 + moving, 1 + 2 * moving))

    def reduce(self, reduction: Callable[..., Tensor], patches: Tensor) -> Tensor:
        reduced = reduction(patches, self.window_axes)
        return squeeze(reduced, [0, self._rank + 1]) if self._is_wrapped else reduced

    def counts(self, x: Tensor) -> Tensor:
        """The number of elements in each window, in a shape that broadcasts to the result."""
        sizes = zip(windows.sizes_of(x, self._rank), self._ksize, strict=True)
        ones = sources.ones([n if length > 1 else 1 for n, length in sizes], x.dtype)
        return self.reduce(reduce_sum, self.patches(ones, 0))


def _expand_max_pool(x: Tensor, **attributes: Any) -> Tensor:
    sliding = Pool(**attributes)
    return sliding.reduce(reduce_max, sliding.patches(x, lowest(x.dtype)))


def max_pool_winners(x: Tensor, **attributes: Any) -> Tensor:
    """For each window, the flat index in `x` of the first of its largest elements, or first NaN."""
    sliding, nowhere = Pool(**attributes), int(dtypes.int32.max)
    patches = sliding.patches(x, lowest(x.dtype))
    largest = reduce_max(patches, sliding.window_axes, keepdims=True)
    places = sliding.patches(reshape(sources.range(size(x)), shape(x)), nowhere)
    wins = equal(patches, largest) | not_equal(patches, patches)
    return sliding.reduce(reduce_min, where_v2(wins, places, nowhere))


def _expand_avg_pool(x: Tensor, **attributes: Any) -> Tensor:
    sliding, wide = Pool(**attributes), wide_floats(x)
    is_whole = attributes["padding"] == "VALID"
    counts = math.prod(attributes["ksize"]) if is_whole else sliding.counts(wide)
    return cast(sliding.reduce(reduce_sum, sliding.patches(wide, 0)) / counts, x.dtype)


def _batched_pool(batch: Batch, x: Tensor, **attributes: Any) -> Blocks:
    """The elements lie along one more axis, on which a window has a single place."""
    firsts = {"ksize": (1,), "strides": (1,), "dilations": (1,), "explicit_paddings": (0, 0)}
    longer = {key: first + attributes[key] for key, first in firsts.items() if attributes.get(key)}
    return batch.again(batch.block(x), **longer)


MAX_POOL = Composite(
    "MaxPool",
    _expand_max_pool,
    infer=lambda x, **attributes: Pool(**attributes).result(x, dtypes.REALS),
    batching=_batched_pool,
)
AVG_POOL = Composite(
    "AvgPool",
    _expand_avg_pool,
    infer=lambda x, **attributes: Pool(**attributes).result(x, dtypes.FLOATS),
    batching=_batched_pool,
)


def _attributes(ksize: Any, strides: Any, padding: Any, data_format: Any) -> dict[str, Any]:
    layout = windows.image_format(data_format)
    window = windows.for_each_axis(ksize, "ksize", layout)
    attributes = windows.padding_attributes(padding, layout)
    if any(n >= window[k // 2] for k, n in enumerate(attributes["explicit_paddings"])):
        raise ValueError(
            f"The padding {padding!r} must be smaller than the window {list(window)}, "
            "or a window would hold nothing else."
        )
    steps = windows.for_each_axis(strides, "strides", layout)
    return attributes | {"ksize": window, "strides": steps, "data_format": layout}


@public
def max_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Return the largest element of each window. In a tie, the first gets the whole gradient.

    >>> x = tf.reshape([1, 5, 2, 3], [1, 1, 4, 1])
    >>> tf.nn.max_pool(x, [1, 2], [1, 2], "VALID")[0, 0, :, 0].eval().tolist()
    [5, 3]
    """
    attributes = _attributes(ksize, strides, padding, data_format)
    return MAX_POOL(as_tensor(value), name=name, **attributes)


@public
def avg_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    name: str | None = None,
) -> Tensor:
    """Return the mean of each window, over those of its elements that are not padding.

    >>> x = tf.reshape([1.0, 5.0, 2.0], [1, 1, 3, 1])
    >>> tf.nn.avg_pool(x, [1, 2], [1, 2], "SAME")[0, 0, :, 0].eval().tolist()
    [3.0, 2.0]
    """
    attributes = _attributes(ksize, strides, padding, data_format)
    return AVG_POOL(as_tensor(value), name=name, **attributes)


_FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def _for_each_axis(value: Any, what: str, layout: str, spatial: int) -> Integers:
    if value is not None and len(value) != spatial:
        raise ValueError(
            f"{what} must have {spatial} elements, as window_shape has, not {value!r}."
        )
    return windows.for_each_axis(value, what, layout, spatial)


@public
def pool(
    input: Any,
    window_shape: Any,
    pooling_type: str,
    padding: str,
    dilation_rate: Any = None,
    strides: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Return the "MAX" or the "AVG" of each window, over one, two or three spatial axes.

    >>> x = tf.reshape([1, 5, 2, 3], [1, 4, 1])
    >>> tf.nn.pool(x, [2], "MAX", "VALID", dilation_rate=[2])[0, :, 0].eval().tolist()
    [2, 5]
    """
    if pooling_type not in ("AVG", "MAX"):
        raise ValueError(f"pooling_type must be 'AVG' or 'MAX', not {pooling_type!r}.")
    if padding not in ("SAME", "VALID"):
        raise ValueError(f"padding must be 'SAME' or 'VALID', not {padding!r}.")
    if not hasattr(window_shape, "__len__") or (spatial := len(window_shape)) not in _FORMATS:
        raise ValueError(f"window_shape must list 1, 2 or 3 sizes, not {window_shape!r}.")
    layout = windows.image_format(data_format, _FORMATS[spatial])
    rates = either("dilation_rate", dilation_rate, "dilations", dilations)
    rates = _for_each_axis(rates, "dilation_rate", layout, spatial)
    if padding == "SAME" and max(rates) > 1:
        raise ValueError("A dilated window could hold nothing but padding. Use padding='VALID'.")
    return (MAX_POOL if pooling_type == "MAX" else AVG_POOL)(
        as_tensor(input),
        ksize=_for_each_axis(window_shape, "window_shape", layout, spatial),
        strides=_for_each_axis(strides, "strides", layout, spatial),
        dilations=rates,
        data_format=layout,
        name=name,
        **windows.padding_attributes(padding, layout, spatial),
    )


max_pool2d = max_pool
avg_pool2d = avg_pool
