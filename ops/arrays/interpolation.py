"""Linear interpolation in a table."""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.dtypes import FLOATS, DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.arrays.indexing import gather
from autodiff.ops.arrays.sorting import searchsorted
from autodiff.ops.base.calling import public
from autodiff.ops.base.complex_numbers import PAIR, imag, real
from autodiff.ops.base.conversion import as_tensor, operands, peek
from autodiff.ops.base.effects import require
from autodiff.ops.base.elementwise import maximum, minimum
from autodiff.ops.base.formulas import each
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.logic import equal, is_inf, where_v2
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.math.guarded import multiply_no_nan
from autodiff.ops.math.scipy_calls import through_float64

__all__ = ["interp"]


def _infer_interp(x: Spec, knots: Spec, values: Spec, *ends: Spec, given: tuple[str, ...]) -> Spec:
    specs.same_dtype(x, knots, values, *ends, among=FLOATS)
    counts = {*specs.with_rank(knots, 1, "xp"), *specs.with_rank(values, 1, "fp")} - {None}
    if len(counts) > 1 or 0 in counts:
        raise ValueError("xp and fp must have the same length, of at least 1")
    for side, end in zip(given, ends, strict=True):
        specs.with_rank(end, 0, side)
    return x.like(x.shape)


def _on_segments(x: Tensor, knots: Tensor, values: Tensor, last: Tensor) -> Tensor:
    """The line through the knot at or before each query, so that the value at a knot is exact."""
    anchor = maximum(searchsorted(knots, x, "right") - 1, 0)
    neighbour = maximum(where_v2(anchor < last, anchor + 1, anchor - 1), 0)
    start, height, other = gather(knots, anchor), gather(values, anchor), gather(values, neighbour)
    width, offset = gather(knots, neighbour) - start, x - start
    slope = where_v2(equal(width, 0), 0, (other - height) / width)
    line = height + multiply_no_nan(slope, offset)
    return where_v2(is_inf(height) & (abs(offset) > 0), height + other, line)


def _expand_interp(
    x: Tensor, knots: Tensor, values: Tensor, *ends: Tensor, given: tuple[str, ...]
) -> Tensor:
    knots, values = with_shape(knots, (None,)), with_shape(values, (None,))
    is_sound = equal(size(knots), size(values)) & (size(knots) > 0)
    last = require(is_sound, size(knots), "xp and fp must have the same length, of at least 1") - 1
    first = minimum(last, 0)
    outside = {"left": gather(values, first), "right": gather(values, last)}
    outside |= {side: with_shape(end, ()) for side, end in zip(given, ends, strict=True)}
    queries = reshape(x, [-1])
    result = where_v2(
        queries < gather(knots, first), outside["left"], _on_segments(queries, knots, values, last)
    )
    result = where_v2(queries > gather(knots, last), outside["right"], result)
    return reshape(result, shape(x))


def _interp_form(
    sympy: Any, x: Array, knots: Array, values: Array, *ends: Array, given: tuple[str, ...]
) -> Array:
    outside = {"left": values[0], "right": values[-1]}
    outside |= {side: end.item() for side, end in zip(given, ends, strict=True)}

    def broken_line(query: Any) -> Any:
        pieces = [(outside["left"], query < knots[0]), (outside["right"], query > knots[-1])]
        for k in range(len(knots) - 1):
            slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k])
            pieces.append((values[k] + slope * (query - knots[k]), query < knots[k + 1]))
        return sympy.Piecewise(*pieces, (values[-1], True))

    return each(broken_line, x)


INTERP = Composite(
    "Interp", through_float64(_expand_interp), infer=_infer_interp, sympy=_interp_form
)


def _float_for(*values: Any) -> DType:
    """The dtype where no argument is a tensor: that of the arrays, if any holds floats."""
    arrays = [x for x in values if isinstance(x, np.ndarray | np.generic) and x.dtype.kind == "f"]
    return dtypes.as_dtype(np.result_type(*arrays)) if arrays else dtypes.float32


def _complex_for(x: Any, xp: Any, *values: Any) -> DType | None:
    """The result's dtype, if any of the values is complex. A tensor sets its precision."""
    leaves = nest.flatten([x, xp, values])
    if not any(map(_is_complex, nest.flatten(values))):
        return None
    known = [leaf.dtype.real_dtype for leaf in leaves if isinstance(leaf, TensorLike)]
    arrays = [leaf.real for leaf in leaves if isinstance(leaf, np.ndarray | np.generic)]
    return dtypes.complex_of(known[0] if known else _float_for(*arrays))


def _is_complex(value: Any) -> bool:
    return value.dtype.is_complex if isinstance(value, TensorLike) else np.iscomplexobj(value)


@public
def interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, name: str | None = None
) -> Tensor:
    """Return the broken line through the points (xp, fp) at x, as `np.interp` does.

    `xp` must not decrease. Outside it the result is `left` or `right`, by default the nearest of
    `fp`. Those three may be complex. Every argument gets a gradient.

    >>> tf.interp([0.0, 1.5, 9.0], [1, 2, 3], [4, 2, 0], right=-1).eval().tolist()
    [4.0, 3.0, -1.0]
    """
    ends = {side: end for side, end in (("left", left), ("right", right)) if end is not None}
    if (dtype := _complex_for(x, xp, fp, *ends.values())) is not None:
        x, xp = operands(x, xp, hint=dtype.real_dtype)
        values = {key: as_tensor(y, dtype) for key, y in {"fp": fp, **ends}.items()}
        parts = ({key: part(y) for key, y in values.items()} for part in (real, imag))
        return PAIR(*(interp(x, xp, name=None, **part) for part in parts), name=name)
    inputs = operands(x, xp, fp, *ends.values(), hint=_float_for(x, xp, fp))
    knots = peek(inputs[1])
    if knots is not None and knots.ndim == 1 and (knots[1:] < knots[:-1]).any():
        raise ValueError("The xp of interp must not decrease. Sort xp and fp together.")
    return INTERP(*inputs, given=tuple(ends), name=name)
