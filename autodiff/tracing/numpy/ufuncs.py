"""Elementwise ufuncs. NumPy itself says in which dtypes each computes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.graph.tensor import Tensor
from autodiff.ops.base import complex_numbers, elementwise, logic
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import stop_gradient
from autodiff.ops.base.joining import stack
from autodiff.ops.base.logic import is_nan, where_v2
from autodiff.ops.base.sources import zeros_like
from autodiff.ops.math import division, rounding, transcendental
from autodiff.ops.math.reductions import reduce_logsumexp, reduce_sum
from autodiff.ops.math.special import lgamma
from autodiff.tracing.dispatch import implements
from autodiff.tracing.numpy.operands import (
    BOOL,
    broadcast,
    converted,
    delivered,
    operand_type,
    tensor,
    unsupported,
)
from autodiff.tracing.trace import current
from autodiff.tracing.views import demand_broadcast

Form = Callable[..., Any]


def elementwise_rule(ufunc: np.ufunc, form: Form) -> None:
    """`form` takes tensors of the dtypes that the ufunc computes in."""
    FORMS[ufunc] = form
    implements(ufunc)(functools.partial(_call, ufunc))


FORMS: dict[np.ufunc, Form] = {}


def computed(
    ufunc: np.ufunc, inputs: Any, dtype: Any = None, casting: Any = "same_kind"
) -> list[Tensor]:
    kinds = [*map(operand_type, inputs), *[None] * ufunc.nout]
    signature = (*[None] * ufunc.nin, *[None if dtype is None else np.dtype(dtype)] * ufunc.nout)
    options: dict[str, Any] = {} if dtype is None else {"signature": signature}
    loop = ufunc.resolve_dtypes(tuple(kinds), casting=casting, **options)
    operands = list(map(tensor, inputs, loop))
    demand_broadcast(*operands)
    found = FORMS[ufunc](*operands)
    return list(map(converted, found if ufunc.nout > 1 else [found], loop[ufunc.nin :]))


def _call(
    ufunc: np.ufunc,
    *args: Any,
    out: Any = None,
    where: Any = True,
    dtype: Any = None,
    casting: Any = "same_kind",
    order: Any = "K",
    subok: bool = True,
) -> Any:
    unsupported(order=order != "K")
    inputs = args[: ufunc.nin]
    outs = args[ufunc.nin :] or (
        out if type(out) is tuple else [None if out is ... else out] * ufunc.nout
    )
    results = []
    for y, target in zip(computed(ufunc, inputs, dtype, casting), outs, strict=True):
        if where is not True:
            if operand_type(where) != BOOL:
                raise TypeError("where= must be boolean")
            y = where_v2(
                tensor(where),
                *(
                    (y, zeros_like(y))
                    if target is None
                    else (converted(y, target.dtype), target.tensor)
                ),
            )
        results.append(delivered(y, target, *inputs, casting=casting))
    return tuple(results) if ufunc.nout > 1 else results[0]


def _by_kind(of_numbers: Form, of_booleans: Form) -> Form:
    return lambda x, *others: (of_booleans if x.dtype.is_bool else of_numbers)(x, *others)


def _of_floats(form: Form, otherwise: Form = lambda x: x) -> Form:
    return lambda x: form(x) if x.dtype.is_inexact else otherwise(x)


def _test(form: Form, join: Form, *, of_integers: bool) -> Form:
    def test(x: Tensor) -> Any:
        if x.dtype.is_complex:
            return join(form(complex_numbers.real(x)), form(complex_numbers.imag(x)))
        return form(x) if x.dtype.is_floating else logic.equal(x, x) == of_integers

    return test


def _logical(form: Form) -> Form:
    return lambda *given: form(*(converted(x, BOOL) for x in given))


def _ordering(form: Form) -> Form:
    return _by_kind(form, lambda x, y: form(cast(x, "int32"), cast(y, "int32")))


def _is_negative(x: Tensor) -> Tensor:
    """Also for -0.0."""
    x = stop_gradient(x)
    return (x < 0) | (1 / x < 0)


def truncated(x: Tensor) -> Tensor:
    return where_v2(x < 0, rounding.ceil(x), rounding.floor(x))


def _log_add_exp(x: Tensor, y: Tensor) -> Tensor:
    return reduce_logsumexp(stack(broadcast(x, y)), 0)


def _ignoring_nan(form: Form) -> Form:
    return lambda x, y: (
        where_v2(is_nan(y), x, where_v2(is_nan(x), y, form(x, y)))
        if x.dtype.is_floating
        else form(x, y)
    )


def _cube_root(x: Tensor) -> Tensor:
    """A step of Newton's method makes up for a third not being a float."""
    sign = where_v2(x < 0, -1 + zeros_like(x), 1)
    root = (sign * x) ** (1 / 3)
    error = stop_gradient((root - sign * x / (root * root)) / 3)
    return sign * (root - where_v2(logic.is_finite(error), error, 0))


def _copy_sign(x: Tensor, y: Tensor) -> Tensor:
    return where_v2(_is_negative(x) ^ _is_negative(y), -x, x)


def _heaviside(x: Tensor, at_zero: Tensor) -> Tensor:
    step = where_v2(is_nan(x), stop_gradient(x), cast(x > 0, x.dtype))
    return where_v2(logic.equal(x, 0), at_zero, step)


def _split(x: Tensor) -> tuple[Tensor, Tensor]:
    whole = truncated(x)
    return where_v2(logic.is_inf(x), zeros_like(x), x - whole), whole


def _log_to_base(base: float) -> Form:
    """A whole result is exact, since `int(np.log2(n))` counts on that."""

    def form(x: Tensor) -> Tensor:
        log = transcendental.log(x) / math.log(base)
        if x.dtype.is_complex:
            return log
        whole = rounding.rint(log)
        return log + stop_gradient(
            where_v2(logic.equal(base**whole, x) & logic.is_finite(log), whole - log, 0)
        )

    return form


def gamma_sign(x: Tensor) -> Tensor:
    is_negative = (x < 0) & logic.not_equal(rounding.floor(x) % 2, 0)
    return where_v2(is_negative, -1 + zeros_like(x), 1)


def gamma(x: Tensor) -> Tensor:
    is_pole = (x < 0) & logic.equal(rounding.floor(x), x)
    return where_v2(
        is_pole, math.nan + zeros_like(x), gamma_sign(x) * transcendental.exp(lgamma(x))
    )


def _division(form: Form) -> Form:
    """Of integers by 0, NumPy gives 0."""

    def divided(x: Tensor, y: Tensor) -> Any:
        if x.dtype.is_inexact or all(y.spec.integers or [0]):
            return form(x, y)
        return where_v2(logic.equal(y, 0), 0, form(x, where_v2(logic.equal(y, 0), 1, y)))

    return divided


def _on_bits(form: Form) -> Form:
    """No op works on the bits of integers, so each is taken out by a division."""

    def joined(x: Tensor, y: Tensor) -> Any:
        if x.dtype.is_bool:
            return form(x, y)
        weights = (np.ones(1, np.uint64) << np.arange(8 * x.dtype.size, dtype=np.uint64)).astype(
            x.dtype.numpy
        )
        bits = (
            logic.not_equal(z[..., None] // weights % 2, 0) & (weights > 0)
            | ((z[..., None] < 0) & (weights < 0))
            for z in (x, y)
        )
        return reduce_sum(cast(form(*bits), x.dtype) * weights, -1)

    return joined


def _shifted(form: Form) -> Form:
    def shift(x: Tensor, places: Tensor) -> Any:
        if not (known := places.spec.integers) or not all(
            0 <= n < 8 * x.dtype.size - 1 for n in known
        ):
            raise TypeError("the number of places must be a small constant")
        return form(x, 2**places)

    return shift


_LN2 = math.log(2)
_BY_NAME: dict[str, Form] = {
    "add": _by_kind(elementwise.add, logic.logical_or),
    "subtract": elementwise.subtract,
    "multiply": _by_kind(elementwise.multiply, logic.logical_and),
    "divide": elementwise.truediv,
    "floor_divide": _division(division.floordiv),
    "remainder": _division(division.mod),
    "fmod": _division(division.truncatemod),
    "divmod": lambda x, y: (FORMS[np.floor_divide](x, y), FORMS[np.remainder](x, y)),
    "power": lambda x, y: x**y if x.dtype.is_inexact else current().keep(x**y),
    "float_power": elementwise.pow,
    "negative": elementwise.negative,
    "positive": lambda x: x,
    "absolute": _by_kind(elementwise.abs, lambda x: x),
    "fabs": elementwise.abs,
    "sign": elementwise.sign,
    "square": elementwise.square,
    "reciprocal": elementwise.reciprocal,
    "conjugate": complex_numbers.conj,
    "maximum": _by_kind(elementwise.maximum, logic.logical_or),
    "minimum": _by_kind(elementwise.minimum, logic.logical_and),
    "fmax": _ignoring_nan(elementwise.maximum),
    "fmin": _ignoring_nan(elementwise.minimum),
    **{name: getattr(transcendental, name) for name in ("sqrt", "exp", "expm1", "log", "log1p")},
    **{
        name: getattr(transcendental, name)
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **{
        f"arc{name}": getattr(transcendental, f"a{name}")
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2")
    },
    "hypot": transcendental.HYPOT,
    "cbrt": _cube_root,
    "exp2": lambda x: 2**x,
    "log2": _log_to_base(2),
    "log10": _log_to_base(10),
    "logaddexp": _log_add_exp,
    "logaddexp2": lambda x, y: _log_add_exp(x * _LN2, y * _LN2) / _LN2,
    "ldexp": lambda x, n: x * 2 ** cast(n // 2, x.dtype) * 2 ** cast(n - n // 2, x.dtype),
    **dict.fromkeys(["deg2rad", "radians"], lambda x: x * (math.pi / 180)),
    **dict.fromkeys(["rad2deg", "degrees"], lambda x: x * (180 / math.pi)),
    "floor": _of_floats(rounding.floor),
    "ceil": _of_floats(rounding.ceil),
    "trunc": _of_floats(truncated),
    "rint": rounding.rint,
    "modf": _split,
    "copysign": _copy_sign,
    "signbit": _is_negative,
    "heaviside": _heaviside,
    "equal": logic.equal,
    "not_equal": logic.not_equal,
    **{
        name: _ordering(getattr(logic, name))
        for name in ("less", "less_equal", "greater", "greater_equal")
    },
    **{
        f"logical_{name}": _logical(getattr(logic, f"logical_{name}"))
        for name in ("and", "or", "xor", "not")
    },
    **{
        f"bitwise_{name}": _on_bits(getattr(logic, f"logical_{name}"))
        for name in ("and", "or", "xor")
    },
    "invert": _by_kind(lambda x: -1 - x, logic.logical_not),
    "left_shift": _shifted(elementwise.multiply),
    "right_shift": _shifted(division.floordiv),
    "isnan": _test(is_nan, logic.logical_or, of_integers=False),
    "isinf": _test(logic.is_inf, logic.logical_or, of_integers=False),
    "isfinite": _test(logic.is_finite, logic.logical_and, of_integers=True),
}
for _name, _form in _BY_NAME.items():
    elementwise_rule(getattr(np, _name), _form)
