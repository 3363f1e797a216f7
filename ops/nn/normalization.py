"""What keeps training in check: normalization, weight decay and dropout."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes, specs
from autodiff.base.shapes import Dimension, TensorShape
from autodiff.base.specs import Spec
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.windows import sizes_of
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import conj
from autodiff.ops.base.conversion import as_tensor, is_tensor, required_integer, required_value
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, maximum, square
from autodiff.ops.base.identities import identity, stop_gradient, with_shape
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import reshape, shape
from autodiff.ops.linalg.norms import by_parts, deviations, squared_magnitude
from autodiff.ops.math.reductions import reduce_max, reduce_mean, reduce_sum
from autodiff.ops.math.transcendental import rsqrt, sqrt
from autodiff.ops.nn.patches import patches_of
from autodiff.ops.nn.softmax import wide_floats
from autodiff.ops.random.random import random_uniform

__all__ = [
    "batch_normalization",
    "dropout",
    "l2_loss",
    "l2_normalize",
    "local_response_normalization",
    "lrn",
    "moments",
]


FREE_SCALE = Composite("FreeScale", lambda x: x, sympy=lambda sympy, x: 0 * x + 1)
"""A scale that changes only how a result rounds, so that a formula can do without it."""


@public
def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None) -> Tensor:
    """Return x / sqrt(max(sum(|x|²), epsilon)), with the sum over the given axes, or over all.

    >>> tf.nn.l2_normalize([0.0, -1e30]).eval().tolist()
    [0.0, -1.0]
    """
    x = as_tensor(x)
    wide = x if x.dtype.is_complex else wide_floats(x)
    least = cast(as_tensor(epsilon, wide.dtype.real_dtype), wide.dtype.real_dtype)
    # The result is the same for any scale, and this one keeps the squares from overflowing.
    largest = reduce_max(abs(wide), axis, keepdims=True)
    scale = FREE_SCALE(maximum(stop_gradient(sqrt(least)), largest))
    scaled = by_parts(lambda part: part / scale, wide)
    total = maximum(
        reduce_sum(squared_magnitude(scaled), axis, keepdims=True), least / scale / scale
    )
    direction = by_parts(lambda part: part / sqrt(total), scaled)
    return identity(cast(direction, x.dtype), name or "l2_normalize")


@public
def moments(
    x: Any, axes: Any, shift: Any = None, name: str | None = None, keepdims: bool | None = None
) -> tuple[Tensor, Tensor]:
    """Return the mean and the variance over the given axes.

    `shift` is only a hint: the variance is always taken about the mean, which loses no digits.

    >>> [float(m.eval()) for m in tf.nn.moments([1.0, 3.0], [0])]
    [2.0, 1.0]
    """
    x = as_tensor(x)
    wide = wide_floats(x) if x.dtype.is_floating else x
    apart = deviations(wide, axes) if x.dtype.is_floating else x - reduce_mean(x, axes, True)
    squares = apart * conj(apart) if x.dtype.is_complex else square(apart)
    mean, variance = (reduce_mean(y, axes, keepdims) for y in (wide, squares))
    # These names are TensorFlow's, since checkpoints hold moving averages under them.
    first, second = ("mean", "variance") if keepdims else ("Squeeze", "Squeeze")
    with name_scope(name, "moments"):
        return identity(cast(mean, x.dtype), first), identity(cast(variance, x.dtype), second)


@public
def batch_normalization(
    x: Any,
    mean: Any,
    variance: Any,
    offset: Any,
    scale: Any,
    variance_epsilon: Any,
    name: str | None = None,
) -> Tensor:
    """Return scale * (x - mean) / sqrt(variance + variance_epsilon) + offset, in the dtype of x.

    `offset` and `scale` may be None.

    >>> tf.nn.batch_normalization([1.0, 5.0], 3.0, 4.0, 10.0, None, 0.0).eval().tolist()
    [9.0, 11.0]
    """
    x = as_tensor(x)
    given = [y for y in (mean, variance, offset, scale, variance_epsilon) if is_tensor(y)]
    dtype = max((y.dtype for y in (wide_floats(x), *given)), key=lambda dtype: dtype.size)

    def converted(value: Any) -> Tensor:
        return cast(wide_floats(as_tensor(value, dtype)), dtype)

    factor = rsqrt(converted(variance) + converted(variance_epsilon))
    if scale is not None:
        factor = factor * converted(scale)
    result = (converted(x) - converted(mean)) * factor
    if offset is not None:
        result = result + converted(offset)
    return identity(cast(result, x.dtype), name or "batchnorm")


def _infer_lrn(x: Spec, *, depth_radius: int, **_: float) -> Spec:
    if depth_radius < 0:
        raise ValueError(f"depth_radius must not be negative, but is {depth_radius}")
    return Spec(specs.same_dtype(x, among=dtypes.FLOATS), specs.with_rank(x, 4, "the input"))


def _expand_lrn(x: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float) -> Tensor:
    wide = wide_floats(x)
    batch, height, width, channels = sizes = sizes_of(x, 4)
    squares = reshape(square(wide), [batch * height * width, channels, 1])
    nearby = patches_of(
        squares, [2 * depth_radius + 1], strides=(1,), dilations=(1,), padding="SAME"
    )
    return cast(wide * (bias + alpha * reshape(reduce_sum(nearby, 2), sizes)) ** -beta, x.dtype)


LRN = Composite("LRN", _expand_lrn, infer=_infer_lrn)


@public
def lrn(
    input: Any,
    depth_radius: int = 5,
    bias: float = 1,
    alpha: float = 1,
    beta: float = 0.5,
    name: str | None = None,
) -> Tensor:
    """Return x / (bias + alpha * s)**beta, where s sums the squares of the nearby channels.

    Those are the channels within `depth_radius` of the element's own, on the last of four axes.

    >>> tf.nn.lrn([[[[1.0, 1.0]]]], bias=2).eval().tolist()
    [[[[0.5, 0.5]]]]
    """
    return LRN(
        as_tensor(input),
        depth_radius=required_integer(depth_radius, "depth_radius"),
        bias=float(required_value(bias, "bias")),
        alpha=float(required_value(alpha, "alpha")),
        beta=float(required_value(beta, "beta")),
        name=name,
    )


local_response_normalization = lrn


L2_LOSS = Composite("L2Loss", lambda x: cast(0.5 * reduce_sum(square(wide_floats(x))), x.dtype))


@public
def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Return half the sum of the squares.

    >>> print(tf.nn.l2_loss([3.0, 4.0]).eval())
    12.5
    """
    return L2_LOSS(as_tensor(t), name=name)


def _share_to_keep(keep_prob: Any, rate: Any, dtype: dtypes.DType) -> Any:
    """A number or a scalar tensor in (0, 1]."""
    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout takes either keep_prob or rate, which is 1 - keep_prob.")
    given = rate if keep_prob is None else keep_prob
    message = "keep_prob must be in (0, 1]" if rate is None else "rate must be in [0, 1)"
    tensor = as_tensor(given, dtype)
    if tensor.spec.rank not in (None, 0):
        raise ValueError(f"For dropout, {message}, and a scalar, but has shape {tensor.shape}.")
    number = cast(with_shape(tensor, ()), dtype) if is_tensor(given) else float(given)
    keep = number if rate is None else 1 - number
    if isinstance(keep, Tensor):
        return require((keep > 0) & (keep <= 1), keep, message)
    if not 0 < keep <= 1:
        raise ValueError(f"For dropout, {message}, but is {given}.")
    return keep


def _noise_sizes(x: Tensor, noise_shape: Any) -> Any:
    if not isinstance(noise_shape, list | tuple | TensorShape):
        return noise_shape
    sizes = [size.value if isinstance(size, Dimension) else size for size in noise_shape]
    return [shape(x)[k - len(sizes)] if size is None else size for k, size in enumerate(sizes)]


@public
def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """Return x / keep_prob, with each element set to 0 with probability `rate`, or 1 - keep_prob.

    Elements that `noise_shape` broadcasts over are dropped together. None in it is the size of x.

    >>> sorted(set(tf.nn.dropout(tf.ones([100]), rate=0.5, seed=1).eval().tolist()))
    [0.0, 2.0]
    """
    x = as_tensor(x)
    if not x.dtype.is_floating:
        raise ValueError(f"dropout scales its input, so it takes floats, not {x.dtype.name}.")
    wide = wide_floats(x)
    keep = _share_to_keep(keep_prob, rate, wide.dtype)
    if isinstance(keep, float) and keep == 1:
        return identity(x, name or "dropout")
    sizes = shape(x) if noise_shape is None else _noise_sizes(x, noise_shape)
    is_kept = random_uniform(sizes, dtype=wide.dtype, seed=seed) < keep
    if noise_shape is not None:
        is_kept = broadcast_to(is_kept, shape(x))
    return where_v2(is_kept, cast(wide / keep, x.dtype), 0, name=name or "dropout")
