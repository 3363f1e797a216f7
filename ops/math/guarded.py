"""Products and quotients whose plain formulas would give 0 * inf, divide by 0 or overflow."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from autodiff.base.dtypes import INEXACT
from autodiff.base.specs import Array
from autodiff.graph.batches import Batch, Blocks
from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions, functions
from autodiff.loops.expressions import Number, select
from autodiff.loops.procedures import Style, procedure
from autodiff.loops.writer import Writer
from autodiff.ops.base.calling import public
from autodiff.ops.base.conversion import operands
from autodiff.ops.base.elementwise import true_operands
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.logic import equal, is_finite, logical_and, where_v2
from autodiff.ops.base.pointwise import binary, composed, pointwise
from autodiff.ops.math.transcendental import log

__all__ = ["div_no_nan", "xlogy"]


def _unless_zero(guard: Tensor, value: Tensor) -> Tensor:
    return where_v2(equal(guard, 0), 0, value)


DIV_NO_NAN = composed(
    "DivNoNan",
    INEXACT,
    lambda x, y: _unless_zero(y, x / y),
    lambda sympy, x, y: sympy.Piecewise((0, sympy.Eq(y, 0)), (x / y, True)),
)
MUL_NO_NAN = composed(
    "MulNoNan",
    INEXACT,
    lambda x, y: _unless_zero(y, x * y),
    lambda sympy, x, y: x * y,
    factors=(0, 1),
)
XLOGY = composed(
    "Xlogy",
    INEXACT,
    lambda x, y: _unless_zero(x, x * log(y)),
    lambda sympy, x, y: x * sympy.log(y),
    factors=(0,),
)


def scaled_quotient(factor: Array, x: Array, y: Array) -> Any:
    try:
        with np.errstate(over="raise", under="raise"):
            return factor * x / y
    except FloatingPointError:
        product = factor * x
        fits = np.isfinite(product) & (np.abs(product) >= np.finfo(x.dtype).tiny)
        return np.where(fits | (factor == 0) | (x == 0), product / y, factor / y * x)


@procedure(Style.VECTOR)
def _scaled_quotient(writer: Writer, factor: Number, x: Number, y: Number) -> Number:
    # If the product is out of range and the result is not, then y is on the same side of 1 as both
    # of the others, so the quotient is in range.
    product = writer.compute(factor * x)
    has_zero = expressions.equal(factor, 0) | expressions.equal(x, 0)
    fits = writer.compute(functions.is_normal(product) | has_zero)
    if x.dtype.is_complex:  # A product with 1 would not keep an infinity.
        return select(fits, product / y, factor / y * x)
    return select(fits, product, factor) / y * select(fits, 1, x)


SCALED_QUOTIENT = pointwise(
    "ScaledQuotient",
    INEXACT,
    scaled_quotient,
    _scaled_quotient,
    lambda sympy, factor, x, y: factor * x / y,
    factors=(0, 1),
)
"""factor * x / y, in whichever order neither overflows nor underflows on the way."""


def divided(scale: Tensor, x: Tensor, y: Tensor, power: int) -> Tensor:
    """scale * x / y**power, in steps, since the power alone could underflow where x is tiny too."""
    result = SCALED_QUOTIENT(scale, x, y)
    for _ in range(power - 1):
        result = result / y
    return result


XDIVY = composed(
    "Xdivy",
    INEXACT,
    lambda scale, x, y, *, power: divided(scale, x, where_v2(equal(x, 0), 1, y), power),
    lambda sympy, scale, x, y, *, power: scale * x / y**power,
    factors=(0, 1),
)
"""A cotangent times a derivative of `xlogy` in y, but for a constant factor."""


def _times_power(scale: Tensor, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """scale * x**y, and the last factor of that.

    Below y = -1 the power can be out of range where x**(y + 1) is not, so it comes in two halves.
    """
    if x.dtype.is_complex:
        power = x**y
        return scale * power, power
    is_steep = (y < -1) & is_finite(y)
    whole_half = where_v2(is_steep, (y + 1) // 2, 0)
    base = where_v2(equal(y // 1, y), x, abs(x))  # Only a whole power keeps the sign of -0.
    rest = x ** (y - whole_half)
    return where_v2(is_steep, scale * base**whole_half, scale) * rest, rest


def _expand_power_term(scale: Tensor, factor: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return _times_power(scale * factor, where_v2(equal(factor, 0), 1, x), y)[0]


def _expand_log_power_term(
    scale: Tensor, factor: Tensor, x: Tensor, y: Tensor, logs: Tensor
) -> Tensor:
    base = where_v2(equal(factor, 0), 1, x)
    term, power = _times_power(scale * factor, base, y)
    # A power that goes to 0 beats any power of the logarithm.
    return term * where_v2(equal(power, 0) | equal(factor, 0), 1, log(base) ** logs)


POWER_TERM = composed(
    "PowerTerm",
    INEXACT,
    _expand_power_term,
    lambda sympy, scale, factor, x, y: scale * factor * sympy.Pow(x, y),
    factors=(0, 1),
)
LOG_POWER_TERM = composed(
    "LogPowerTerm",
    INEXACT,
    _expand_log_power_term,
    lambda sympy, scale, factor, x, y, logs: (
        scale * factor * sympy.Pow(x, y) * sympy.log(x) ** logs
    ),
    factors=(0, 1),
)


def power_term(scale: Tensor, factor: Any, x: Tensor, y: Tensor) -> Tensor:
    """scale * factor * x**y, and 0 where the factor is: so x**2 has a third derivative of 0 at 0.

    `scale` is a cotangent. It comes in first, since the slope alone may be out of range.
    """
    return POWER_TERM(*operands(scale, factor, x, y))


def log_power_term(scale: Tensor, factor: Any, x: Tensor, y: Tensor, logs: Any) -> Tensor:
    """`power_term` times log(x)**logs. Every derivative of `pow` is a sum of such terms."""
    return LOG_POWER_TERM(*operands(scale, factor, x, y, logs))


xlogy = binary(XLOGY, "Return x * log(y), and 0 where x is 0.", "xlogy(0.0, 0.0)", "0.0")


@public
def div_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x / y, and 0 where y is 0. There both gradients are 0 too.

    >>> tf.div_no_nan(3.0, [2.0, 0.0]).eval().tolist()
    [1.5, 0.0]
    """
    return DIV_NO_NAN(*true_operands(x, y), name=name or "div_no_nan")


@public
def multiply_no_nan(x: Any, y: Any, name: str | None = None) -> Tensor:
    """Return x * y, and 0 where y is 0, even if x is infinite or NaN.

    >>> tf.math.multiply_no_nan([3.0, np.inf], [2.0, 0.0]).eval().tolist()
    [6.0, 0.0]
    """
    x, y = operands(x, y)
    # What made x infinite or NaN has no finite slope either, so those elements are left out.
    guarded = where_v2(equal(y, 0) & ~is_finite(x), stop_gradient(x), x)
    return MUL_NO_NAN(guarded, y, name=name or "multiply_no_nan")


def _expand_masked(
    product: Tensor, left: Tensor, left_used: Tensor, right: Tensor, right_used: Tensor
) -> Tensor:
    marks = [used for used in (left_used, right_used) if used.spec.entries != (True,)]
    return where_v2(functools.reduce(logical_and, marks), product, 0) if marks else product


def _masked_form(
    sympy: Any, product: Any, left: Any, left_used: Any, right: Any, right_used: Any
) -> Any:
    is_unused = any(sympy.sympify(used) is sympy.false for used in (left_used, right_used))
    return sympy.S.Zero if is_unused else product


def _batched_masked(batch: Batch, product: Tensor, *others: Tensor) -> Blocks:
    """The result has the shape of the product, so that must be a block whichever input varies."""
    rank = product.spec.rank or 0
    return batch.again(batch.block(product), *(batch.aligned(x, rank) for x in others))


MASKED_PRODUCT = Composite(
    "MaskedProduct",
    _expand_masked,
    infer=lambda product, *_: product.like(product.shape),
    sympy=_masked_form,
    elementwise=True,
    batching=_batched_masked,
)
"""Its first input, which is `left * right` in any arrangement, with 0 where a factor is not used.

A factor that is not used is zero. Unlike `where`, this op keeps its slope by that factor. The two
factors are inputs only for the sake of its rule, so a run does not compute them.
"""
