"""Weight decay and dropout."""

from __future__ import annotations

from typing import Any

from autodiff.base import dtypes
from autodiff.base.shapes import Dimension, TensorShape
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import as_tensor, is_tensor
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import cast, square
from autodiff.ops.base.identities import identity, with_shape
from autodiff.ops.base.logic import where_v2
from autodiff.ops.base.shaping import shape
from autodiff.ops.math.reductions import reduce_sum
from autodiff.ops.nn.softmax import wide_floats
from autodiff.ops.random.random import random_uniform

__all__ = ["dropout", "l2_loss"]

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
