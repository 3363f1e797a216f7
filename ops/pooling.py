"""The largest element, or the mean, of each window. Padding never takes part."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from autodiff.graph import dtypes, specs
from autodiff.graph.composites import Composite
from autodiff.graph.dtypes import DType
from autodiff.graph.specs import Spec
from autodiff.graph.tensor import Tensor
from autodiff.ops import sources, windows
from autodiff.ops.calling import public
from autodiff.ops.conversion import as_tensor
from autodiff.ops.elementwise import cast
from autodiff.ops.identities import with_shape
from autodiff.ops.logic import equal, not_equal, where_v2
from autodiff.ops.patches import patches_of
from autodiff.ops.reductions import lowest, reduce_max, reduce_min, reduce_sum
from autodiff.ops.shaping import reshape, shape, size, squeeze
from autodiff.ops.softmax import wide_floats
from autodiff.ops.windows import Integers

__all__ = ["avg_pool", "avg_pool2d", "max_pool", "max_pool2d"]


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
    ) -> None:
        self._ksize, self._strides = ksize, strides
        self._padding = windows.padding_of(padding, explicit_paddings)
        # Patches leave their first and last axis whole. If the windows do not, as with NCHW or
        # when channels are pooled, the input gets a new axis at each end.
        ends = {ksize[0], ksize[3], strides[0], strides[3]}
        self._is_wrapped = data_format == "NCHW" or ends != {1}
        self._moving = slice(None) if self._is_wrapped else slice(1, 3)

    def result(self, x: Spec, among: tuple[DType, ...]) -> Spec:
        sizes = specs.with_rank(x, 4, "the input")
        counts = windows.window_counts(sizes, self._ksize, self._strides, (1,) * 4, self._padding)
        return Spec(specs.same_dtype(x, among=among), counts)

    def patches(self, x: Tensor, fill: Any) -> Tensor:
        x, padding, window = with_shape(x, (None,) * 4), self._padding, self._ksize[self._moving]
        return patches_of(
            x[None, ..., None] if self._is_wrapped else x,
            window,
            fill,
            strides=self._strides[self._moving],
            dilations=(1,) * len(window),
            padding=padding if isinstance(padding, str) else padding[self._moving],
        )

    @property
    def window_axes(self) -> Integers:
        return (5, 6, 7, 8) if self._is_wrapped else (3, 4)

    def reduce(self, reduction: Callable[..., Tensor], patches: Tensor) -> Tensor:
        reduced = reduction(patches, self.window_axes)
        return squeeze(reduced, [0, 5]) if self._is_wrapped else reduced

    def counts(self, x: Tensor) -> Tensor:
        """The number of elements in each window, in a shape that broadcasts to the result."""
        sizes = zip(windows.sizes_of(x, 4), self._ksize, strict=True)
        ones = sources.ones([n if length > 1 else 1 for n, length in sizes], x.dtype)
        return self.reduce(reduce_sum, self.patches(ones, 0))


def _expand_max_pool(x: Tensor, **attributes: Any) -> Tensor:
    pool = Pool(**attributes)
    return pool.reduce(reduce_max, pool.patches(x, lowest(x.dtype)))


def max_pool_winners(x: Tensor, **attributes: Any) -> Tensor:
    """For each window, the flat index in `x` of the first of its largest elements, or first NaN."""
    pool, nowhere = Pool(**attributes), int(dtypes.int32.max)
    patches = pool.patches(x, lowest(x.dtype))
    largest = reduce_max(patches, pool.window_axes, keepdims=True)
    places = pool.patches(reshape(sources.range(size(x)), shape(x)), nowhere)
    wins = equal(patches, largest) | not_equal(patches, patches)
    return pool.reduce(reduce_min, where_v2(wins, places, nowhere))


def _expand_avg_pool(x: Tensor, **attributes: Any) -> Tensor:
    pool, wide = Pool(**attributes), wide_floats(x)
    is_whole = attributes["padding"] == "VALID"
    counts = math.prod(attributes["ksize"]) if is_whole else pool.counts(wide)
    return cast(pool.reduce(reduce_sum, pool.patches(wide, 0)) / counts, x.dtype)


MAX_POOL = Composite(
    "MaxPool",
    _expand_max_pool,
    infer=lambda x, **attributes: Pool(**attributes).result(x, dtypes.NUMBERS),
)
AVG_POOL = Composite(
    "AvgPool",
    _expand_avg_pool,
    infer=lambda x, **attributes: Pool(**attributes).result(x, dtypes.FLOATS),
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


max_pool2d = max_pool
avg_pool2d = avg_pool
