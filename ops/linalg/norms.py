"""Norms, the variance and standard deviation, and clipping by value or by norm."""

from __future__ import annotations

import functools
import math
import numbers
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import INEXACT, REALS, DType
from autodiff.base.specs import Spec
from autodiff.graph.batches import along_axes
from autodiff.graph.composites import Composite
from autodiff.graph.scopes import name_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import IndexedSlices
from autodiff.ops.base import formulas, sources
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import PAIR, conj, imag, real, scaled_parts
from autodiff.ops.base.conversion import as_indices, as_tensor, operands, peek
from autodiff.ops.base.elementwise import cast, maximum, minimum, sign, square
from autodiff.ops.base.identities import identity, stop_gradient, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal, is_finite, where_v2
from autodiff.ops.base.pointwise import composed
from autodiff.ops.base.shaping import EXPAND_DIMS, rank, reshape, size, transpose
from autodiff.ops.linalg.spectra import svd
from autodiff.ops.math import reductions
from autodiff.ops.math.reductions import MAX, SUM, reduce, reduce_mean, reduce_sum, widened
from autodiff.ops.math.transcendental import sqrt

__all__ = [
    "clip_by_average_norm",
    "clip_by_global_norm",
    "clip_by_norm",
    "clip_by_value",
    "global_norm",
    "norm",
    "reduce_std",
    "reduce_variance",
]


def by_parts(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """For scaling by a real number. A complex factor would turn an infinite part into NaN."""
    return PAIR(function(real(x)), function(imag(x))) if x.dtype.is_complex else function(x)


def squared_magnitude(x: Tensor) -> Tensor:
    """Unlike `abs`, it is smooth at 0."""
    return square(real(x)) + square(imag(x)) if x.dtype.is_complex else square(x)


class _Measured(NamedTuple):
    """A tensor in a unit in which its powers neither overflow nor underflow."""

    unit: Tensor
    scaled: Tensor
    length: Tensor
    """The norm of `scaled`, with its axes kept."""


def _unit(largest: Tensor, ord: float) -> Tensor:
    if ord != 2:
        return where_v2((largest > 0) & is_finite(largest), largest, 1)
    # A power of two, and 1 for ordinary sizes, so the result has the plain formula's digits.
    limit, unit = (2.0**400, 2.0**700) if largest.dtype is dtypes.float64 else (2.0**40, 2.0**90)
    one = sources.ones([], largest.dtype)
    return where_v2(largest > limit, unit, where_v2(largest < 1 / limit, 1 / unit, one))


def _measured(x: Tensor, axes: Tensor, ord: float) -> _Measured:
    """For an order other than 1 and infinity, which take no powers."""
    unit = _unit(MAX(abs(x), axes, keep_dims=True), ord)
    scaled = by_parts(lambda part: part / unit, x)
    if ord == 2:
        return _Measured(unit, scaled, sqrt(SUM(squared_magnitude(scaled), axes, keep_dims=True)))
    # An even power is smooth at 0, and `abs` would hide its higher derivatives there.
    powers = (scaled if ord % 2 == 0 and not x.dtype.is_complex else abs(scaled)) ** ord
    return _Measured(unit, scaled, SUM(powers, axes, keep_dims=True) ** (1 / ord))


def _expand_norm(x: Tensor, axes: Tensor, *, ord: float, keep_dims: bool) -> Tensor:
    if ord == math.inf:
        return maximum(MAX(abs(x), axes, keep_dims=keep_dims), 0)
    if ord == 1:
        return cast(SUM(abs(widened(x)), axes, keep_dims=keep_dims), x.dtype)
    unit, _, length = _measured(widened(x), axes, ord)
    result = cast(length * unit, x.dtype.real_dtype)
    return result if keep_dims else reductions.without_kept_axes(result, axes)


def _infer_norm(x: Spec, axes: Spec, *, ord: float, keep_dims: bool) -> Spec:
    among = REALS if ord in (1, math.inf) else INEXACT
    return reductions.reduced_spec(x, axes, keep_dims, among)._replace(dtype=x.dtype.real_dtype)


def _norm_form(sympy: Any, x: Any, axes: Any, *, ord: float, keep_dims: bool, T: DType) -> Any:
    def length(*items: Any) -> Any:
        if ord == math.inf:
            return sympy.Max(*map(abs, items)) if items else 0
        power = sympy.Rational(repr(ord))
        sizes = map(abs, items) if ord % 2 or T.is_complex else items
        return sympy.Add(*(size**power for size in sizes)) ** (1 / power)

    return formulas.along(length, x, axes, keep_dims)


NORM = Composite("Norm", _expand_norm, infer=_infer_norm, sympy=_norm_form, batching=along_axes)
"""The p-norm of the elements along some axes, taken as one vector. It is real."""


def _expand_direction(x: Tensor, axes: Tensor, *, ord: float) -> Tensor:
    _, scaled, length = _measured(x, axes, ord)
    return by_parts(lambda part: part / where_v2(equal(length, 0), 1, length), scaled)


DIRECTION = Composite(
    "Direction",
    _expand_direction,
    infer=lambda x, axes, *, ord: x.like(x.shape),
    sympy=lambda sympy, x, axes, *, ord, T: formulas.each(
        lambda item, length: sympy.Piecewise((0, sympy.Eq(length, 0)), (item / length, True)),
        x,
        _norm_form(sympy, x, axes, ord=ord, keep_dims=True, T=T),
    ),
    batching=along_axes,
)
"""x over its norm, also where that overflows, and 0 at the origin."""


def _expand_polar_power(z: Tensor, *, power: float, turns: int) -> Tensor:
    unit = sign(z) if turns >= 0 else conj(sign(z))
    turned = functools.reduce(operator.mul, [unit] * abs(turns) or [sources.ones_like(z)])
    result = scaled_parts(turned, abs(z) ** power)
    return result if power > 0 else where_v2(equal(z, 0), math.nan, result)


POLAR_POWER = composed(
    "PolarPower",
    dtypes.COMPLEX,
    _expand_polar_power,
    lambda sympy, z, *, power, turns: (
        (z if turns >= 0 else sympy.conjugate(z)) ** abs(turns)
        * sympy.Abs(z) ** (sympy.Rational(repr(power)) - abs(turns))
    ),
)
"""|z|**power * sign(z)**turns. At 0 it has the derivatives of every order below `power`, which
its two factors lack."""


def _vector_order(ord: Any) -> float:
    if isinstance(ord, str) and ord == "euclidean":
        return 2.0
    if not isinstance(ord, numbers.Real) or not float(ord) > 0:
        raise ValueError(
            f"The ord of a vector norm is 'euclidean', a positive number or np.inf, not {ord!r}. "
            "For a matrix norm, give two axes."
        )
    return float(ord)


def _euclidean_norm(x: Tensor, axis: Any, keep_dims: bool | None, name: str) -> Tensor:
    """TensorFlow gives this norm, and no other, the dtype of a complex input."""
    if not x.dtype.is_complex:
        return reduce(NORM, x, axis, keep_dims, name, ord=2.0)
    return cast(reduce(NORM, x, axis, keep_dims, None, ord=2.0), x.dtype, name)


def _vector_norm(x: Tensor, ord: float, axis: Any, keep_dims: bool | None, name: str) -> Tensor:
    if ord == 2:
        return _euclidean_norm(x, axis, keep_dims, name)
    x = abs(x) if x.dtype.is_complex and ord in (1, math.inf) else x
    return reduce(NORM, x, axis, keep_dims, name, ord=ord)


def _matrix_norm(x: Tensor, ord: Any, pair: Sequence[int], keep_dims: bool, name: str) -> Tensor:
    axes = as_indices(list(pair))
    if ord in ("euclidean", "fro"):
        return _euclidean_norm(x, axes, keep_dims, name)
    if ord in (1, math.inf):
        sums = SUM(abs(x), as_indices(pair[0 if ord == 1 else 1]), keep_dims=True)
        return NORM(sums, axes, ord=math.inf, keep_dims=keep_dims, name=name)
    if ord != 2:
        raise ValueError(
            f"The ord of a matrix norm is 'euclidean', 'fro', 1, 2 or np.inf, not {ord!r}."
        )
    matrices = transpose(
        x, concat([reductions.KEPT_AXES(rank(x), axes), cast(axes, dtypes.int32)], 0)
    )
    largest = NORM(svd(matrices, compute_uv=False), as_indices(-1), ord=math.inf, keep_dims=False)
    return identity(EXPAND_DIMS(largest, axes) if keep_dims else largest, name)


@public
def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
) -> Tensor:
    """Return the norm of the vectors along one axis, the matrices along two, or all the elements.

    `ord` is "euclidean", a positive number or np.inf for vectors, and "euclidean", "fro", 1, 2 or
    np.inf for matrices. At 0 the gradient is 0, and the higher derivatives are NaN. As in
    TensorFlow, the Euclidean norm of complex numbers has their dtype, and the others are real.

    >>> tf.norm([[3.0, 4.0], [5.0, 12.0]], axis=1).eval().tolist()
    [5.0, 13.0]
    """
    is_pair = isinstance(axis, list | tuple) and len(axis) == 2 and axis[0] != axis[1]
    given = axis if is_pair else [] if axis is None else [axis]
    if not all(isinstance(one, numbers.Integral) for one in given):
        raise ValueError(f"norm's axis is None, an integer or two different ones, not {axis!r}.")
    with name_scope(name, "norm") as scope:
        if is_pair:
            return _matrix_norm(as_tensor(tensor), ord, axis, bool(keepdims), scope)
        return _vector_norm(as_tensor(tensor), _vector_order(ord), axis, keepdims, scope)


def _parts(x: Tensor) -> list[Tensor]:
    return [real(x), imag(x)] if x.dtype.is_complex else [x]


def _stored(t: Any) -> Any:
    return t.values if isinstance(t, IndexedSlices) else t


def stored_values(t_list: Any) -> list[Tensor]:
    """The tensors of a list, with the values of each `IndexedSlices`, and without the Nones."""
    if not isinstance(t_list, Sequence) or isinstance(t_list, str | bytes):
        raise TypeError(f"t_list must be a list or a tuple of tensors, not {t_list!r}.")
    values = [_stored(t) for t in t_list if t is not None]
    if any(getattr(x, "dtype", None) in dtypes.COMPLEX for x in values):
        return list(map(as_tensor, values))
    return operands(*values)


@public
def global_norm(t_list: Any, name: str | None = None) -> Tensor:
    """Return the Euclidean norm of all the elements of a list of tensors. None is skipped.

    It is real, and the tensors may mix real and complex numbers of one precision.

    >>> print(tf.global_norm([tf.constant([3.0]), None, tf.constant(4.0)]).eval())
    5.0
    """
    with name_scope(name, "global_norm") as scope:
        # A norm of norms would have a kink wherever one tensor is zero, as new biases are.
        reals = [part for t in stored_values(t_list) for part in _parts(t)]
        parts = [reshape(t, [-1]) for t in reals] or [sources.zeros([0])]
        return reduce(NORM, concat(parts, 0), None, False, scope, ord=2.0)


def _count(x: Tensor, axis: Any) -> Tensor:
    return reductions.reduced_count(x, reduce_sum(x, axis), x.dtype)


def deviations(x: Tensor, axis: Any) -> Tensor:
    """x less its mean. The mean is rounded, so a second pass takes out what that leaves."""
    rough = x - stop_gradient(reduce_sum(x / _count(x, axis), axis, keepdims=True))
    return rough - reduce_mean(rough, axis, keepdims=True)


def _wide_floats(x: Tensor, what: str) -> Tensor:
    if not x.dtype.is_inexact:
        raise TypeError(
            f"{what} takes floats or complex numbers, not {x!r}. Convert it with tf.cast."
        )
    return widened(x)


@public
def reduce_variance(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the mean squared distance from the mean, over the given axes or over all.

    >>> print(tf.reduce_variance([1.0, 5.0]).eval())
    4.0
    """
    with name_scope(name, "reduce_variance") as scope:
        x = as_tensor(input_tensor)
        squares = squared_magnitude(deviations(_wide_floats(x, "reduce_variance"), axis))
        return identity(cast(reduce_mean(squares, axis, keepdims), x.dtype.real_dtype), scope)


@public
def reduce_std(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """Return the root of the variance. Where that is 0, its derivatives are those of `norm` at 0.

    >>> print(tf.reduce_std([1.0, 1.0, 5.0, 5.0]).eval())
    2.0
    """
    with name_scope(name, "reduce_std") as scope:
        x = as_tensor(input_tensor)
        wide = _wide_floats(x, "reduce_std")
        count = real(_count(wide, axis))
        shares = by_parts(lambda part: part / sqrt(count), deviations(wide, axis))
        length = reduce(NORM, shares, axis, keepdims, None, ord=2.0)
        return identity(cast(where_v2(count > 0, length, math.nan), x.dtype.real_dtype), scope)


LEADS = Composite(
    "LeadsNorm", lambda part: part > 0.75, sympy=lambda sympy, part: sympy.false, elementwise=True
)
"""Whether an element's part in a norm is most of it. That decides only how a derivative rounds, so
a formula takes one side throughout."""


def _in_place_of(t: Any, values: Tensor, clipped: Tensor) -> Any:
    """The clipped values in the form of `t`, whose shape the limits must not have enlarged."""
    if not specs.compatible(values.spec.shape, clipped.spec.shape):
        raise ValueError(
            f"The limits must broadcast to the shape {values.shape} of what they clip, "
            f"but give it the shape {clipped.shape}."
        )
    if isinstance(t, IndexedSlices):
        return IndexedSlices(clipped, t.indices, t.dense_shape)
    return clipped


def _shrunk(values: Tensor, norm: Tensor, limit: Any) -> Tensor:
    """The values scaled to a norm of `limit` where `norm` is above it, and unchanged elsewhere."""
    limit = maximum(as_tensor(limit, norm.dtype), 0)
    # `where` keeps the kink that the norm has at 0 out of every derivative.
    is_within = norm < limit
    divisor = where_v2(is_within | equal(norm, 0), 1, norm)
    return by_parts(lambda part: part / divisor * where_v2(is_within, 1, limit), values)


def _clipped_by_norm(x: Tensor, limit: Tensor, axes: Any, name: str) -> Tensor:
    """A float16 tensor may well have a norm that float16 cannot hold."""
    wide = widened(x)
    norm = reduce(NORM, wide, axes, axes is not None, None, ord=2.0)
    limit = maximum(limit, 0)
    direction = where_v2(equal(norm, 0), 0, DIRECTION(wide, norm.op.inputs[1], ord=2.0))
    shrunk = by_parts(lambda part: part * limit, direction)
    return identity(cast(where_v2(norm < limit, wide, shrunk), x.dtype), name)


@public
def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """Return `t` with each element brought between the limits. At a limit the slope is still 1.

    >>> tf.clip_by_value([-2, 0, 5], -1, 1).eval().tolist()
    [-1, 0, 1]
    """
    with name_scope(name, "clip_by_value") as scope:
        values, low, high = operands(_stored(t), clip_value_min, clip_value_max)
        least, most = peek(low), peek(high)
        limited = minimum(values, high)
        if least is None or most is None or not (least < most).all():
            # Between equal limits the result does not move with `t`, although `t` ties with both.
            limited = where_v2(equal(low, high) & equal(values, high), high, limited)
        return _in_place_of(t, values, maximum(limited, low, scope))


@public
def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """Return `t`, scaled down where its Euclidean norm over `axes` is above `clip_norm`.

    >>> tf.clip_by_norm([[0.0, 4.0], [0.0, 1.0]], 2, axes=[1]).eval().tolist()
    [[0.0, 2.0], [0.0, 1.0]]
    """
    with name_scope(name, "clip_by_norm") as scope:
        values = as_tensor(_stored(t))
        limit = widened(as_tensor(clip_norm, values.dtype.real_dtype))
        return _in_place_of(t, values, _clipped_by_norm(values, limit, axes, scope))


@public
def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """Return `t`, scaled down if its norm over its number of elements is above `clip_norm`.

    >>> tf.clip_by_average_norm([0.0, 8.0], 1).eval().tolist()
    [0.0, 2.0]
    """
    with name_scope(name, "clip_by_average_norm") as scope:
        x = as_tensor(t)
        each = widened(as_tensor(clip_norm, x.dtype.real_dtype))
        return _clipped_by_norm(x, each * cast(size(x), each.dtype), None, scope)


@public
def clip_by_global_norm(
    t_list: Any, clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Tensor]:
    """Return the tensors, all scaled down if their `global_norm` is too large, and that norm.

    None stays None. If the norm is not finite, every element becomes NaN.

    >>> clipped, norm = tf.clip_by_global_norm([tf.constant([0.0, 4.0]), None], 2)
    >>> clipped[0].eval().tolist(), clipped[1], float(norm.eval())
    ([0.0, 2.0], None, 4.0)
    """
    stored = stored_values(t_list)
    if use_norm is None:
        norm = global_norm(stored, name)
    else:
        norm = with_shape(as_tensor(use_norm, stored[0].dtype.real_dtype if stored else None), ())
    with name_scope(name, "clip_by_global_norm"):
        # An infinite norm would turn the finite elements into zeros, which look like an answer.
        divisor = norm + stop_gradient(norm - norm)
        remaining = iter(stored)
        clipped = []
        for t in t_list:
            if t is not None:
                values = next(remaining)
                t = _in_place_of(t, values, _shrunk(values, divisor, clip_norm))
            clipped.append(t)
        return clipped, norm
