"""Arithmetic on Python's own numbers, and `math`. These raise where NumPy's give NaN or infinity,
and integers never wrap around. So each result comes with a demand that neither has happened."""

from __future__ import annotations

import cmath
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.graph.tensor import Tensor
from autodiff.ops.base.logic import equal, is_finite, not_equal, where_v2
from autodiff.ops.math import special, transcendental
from autodiff.tracing.dispatch import implements
from autodiff.tracing.integers import LARGEST, Span
from autodiff.tracing.numpy.methods import as_python
from autodiff.tracing.numpy.operands import BOOL, FLOAT64, INT64, array, dtype_of, result, tensor
from autodiff.tracing.numpy.ufuncs import FORMS, computed, gamma, truncated
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, TracedArray, is_python_number

_COMPARISONS = {
    np.less: lambda low, high: (high < 0, low >= 0),
    np.less_equal: lambda low, high: (high <= 0, low > 0),
}
_COMPARISONS |= {
    np.greater: lambda low, high: (low > 0, high <= 0),
    np.greater_equal: lambda low, high: (low >= 0, high < 0),
}
_COMPARISONS |= {
    np.equal: lambda low, high: (low == high == 0, low > 0 or high < 0),
    np.not_equal: lambda low, high: (low > 0 or high < 0, low == high == 0),
}
"""From the range of a - b, whether the comparison surely holds, and whether it surely does not."""
_NEUTRAL: dict[np.ufunc, int] = {np.add: 0, np.subtract: 0, np.multiply: 1, np.floor_divide: 1}
_DIVISIONS = (np.divide, np.floor_divide, np.remainder)
_BITWISE = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def span_of(number: Any) -> Span:
    if not isinstance(number, Scalar):
        return Span.of_constant(int(number))
    return number.span or Span.of_unknown(number.tensor, 0, 1)


def integer(x: Tensor, span: Span) -> Any:
    """The span must be right even if it is too wide for the tensor."""
    if span.low == span.high:
        return span.low
    if not span.is_within(-LARGEST, LARGEST):
        current().demand((x < LARGEST) & (x > -LARGEST), "an integer is too large")
    return Scalar(x, True, span._replace(low=max(span.low, -LARGEST), high=min(span.high, LARGEST)))


def arithmetic(ufunc: np.ufunc, *given: Any) -> Any:
    kinds = {dtype_of(x).kind for x in given}
    if kinds.isdisjoint("fc") and not kinds <= {"b", "i"}:
        raise OverflowError("an integer is too large")
    if ufunc in _DIVISIONS and not (
        kinds <= {"b", "i"} and not span_of(given[1]).low <= 0 <= span_of(given[1]).high
    ):
        current().demand(
            not_equal(divisor := tensor(given[1]), tensor(0, divisor.dtype.numpy)),
            "division by zero",
        )
    if kinds == {"b"} and ufunc in _BITWISE:
        return Scalar(computed(ufunc, given)[0], True)
    if kinds <= {"b", "i"} and ufunc is not np.divide:
        return _of_integers(ufunc, *given)
    if "c" in kinds and ufunc in (*_DIVISIONS[1:], *list(_COMPARISONS)[:4]):
        raise TypeError("complex numbers have no order")
    operands = [tensor(x, complex if "c" in kinds else float) for x in given]
    y = FORMS[ufunc](*operands)
    return Scalar(_without_error(y, *operands) if ufunc is np.power else y, True)


def _of_integers(ufunc: np.ufunc, *given: Any) -> Any:
    a, *others = map(span_of, given)
    if ufunc in _COMPARISONS:
        distance = a.plus(others[0].times(-1))
        is_sure, is_impossible = _COMPARISONS[ufunc](distance.low, distance.high)
        return (
            is_sure
            if is_sure or is_impossible
            else Scalar(FORMS[ufunc](*(tensor(x, INT64) for x in given)), True)
        )
    if (rewritten := _simpler(ufunc, *given)) is not NotImplemented:
        return rewritten
    operands = [tensor(x, INT64) for x in given]
    y = FORMS[ufunc](*operands)
    if ufunc in (np.multiply, np.power):
        return _grown(ufunc, y, given)
    return integer(y, _span_after(ufunc, y, a, *others))


def _simpler(ufunc: np.ufunc, a: Any, b: Any = None) -> Any:
    is_plain = type(b) is int
    if type(a) is int and ufunc in (np.add, np.multiply):
        return _simpler(ufunc, b, a) if not is_plain else NotImplemented
    if is_plain and dtype_of(a) == INT64 and b == _NEUTRAL.get(ufunc):
        return a
    if ufunc in (np.left_shift, np.right_shift):
        current().demand(tensor(b, INT64) >= 0, "a shift is negative")
        power = arithmetic(np.power, 2, b) if isinstance(b, Traced) else 2**b
        return arithmetic(np.multiply if ufunc is np.left_shift else np.floor_divide, a, power)
    if ufunc is np.bitwise_and and is_plain and b >= 0 and not b & (b + 1):
        return arithmetic(np.remainder, a, b + 1)
    if ufunc is np.power and span_of(b).high <= 0:
        current().has_promoted = True
        return arithmetic(np.power, _float(a) if isinstance(a, Traced) else float(a), b)
    return NotImplemented


def _grown(ufunc: np.ufunc, y: Tensor, given: tuple[Any, ...]) -> Any:
    a, b = map(span_of, given)
    if ufunc is np.multiply:
        ends = [i * j for i in (a.low, a.high) for j in (b.low, b.high)]
        span = (
            a.times(b.offset)
            if not b.terms
            else b.times(a.offset)
            if not a.terms
            else Span.of_unknown(y, min(ends), max(ends))
        )
        if span.is_within(-LARGEST, LARGEST):
            return integer(y, span)
    rough = FORMS[ufunc](*(tensor(x, FLOAT64) for x in given))
    current().demand(abs(rough) < LARGEST / 2, "an integer is too large")
    current().keep(y)
    return Scalar(y, True, Span.of_unknown(y, 0 if min(a.low, b.low) >= 0 else -LARGEST))


def _span_after(ufunc: np.ufunc, y: Tensor, a: Span, b: Span | None = None) -> Span:
    if b is None:
        signs: dict[np.ufunc, Span] = {
            np.positive: a,
            np.negative: a.times(-1),
            np.invert: a.times(-1).plus(Span.of_constant(-1)),
        }
        return signs.get(ufunc) or Span.of_unknown(y, 0, max(-a.low, a.high))
    if ufunc in (np.add, np.subtract):
        return a.plus(b.times(1 if ufunc is np.add else -1))
    if b.low <= 0 or ufunc in _BITWISE:
        return Span.of_unknown(y)
    if ufunc is np.remainder:
        return Span.of_unknown(y, 0, b.high - 1)
    ends = [i // j for i in (a.low, a.high) for j in (b.low, b.high)]
    return Span.of_unknown(y, min(ends), max(ends))


def extreme(is_max: bool, a: Any, b: Any) -> Any:
    """`max(a, b)` or `min(a, b)` of numbers, of which the first wins a tie."""
    is_second = b > a if is_max else b < a
    if not isinstance(is_second, Traced):
        return b if is_second else a
    is_python = is_python_number(a) and is_python_number(b)
    dtype = np.result_type(*(x.__class__() if is_python_number(x) else x.dtype for x in (a, b)))
    current().has_promoted |= dtype_of(a).kind != dtype_of(b).kind
    y = where_v2(is_second.tensor, tensor(b, dtype), tensor(a, dtype))
    if not (is_python and dtype == INT64):
        return Scalar(y, is_python)
    pick, spans = max if is_max else min, list(map(span_of, (a, b)))
    return integer(y, Span.of_unknown(y, pick(x.low for x in spans), pick(x.high for x in spans)))


implements(max)(lambda *given: functools.reduce(functools.partial(extreme, True), given))
implements(min)(lambda *given: functools.reduce(functools.partial(extreme, False), given))


def _without_error(y: Tensor, *inputs: Tensor) -> Tensor:
    """Python raises if finite numbers give one that is not, or if numbers give NaN."""
    if y.dtype.is_complex:
        are_fine = functools.reduce(
            operator.or_, (~FORMS[np.isfinite](x) for x in inputs), FORMS[np.isfinite](y)
        )
    else:
        is_excused = (not_equal(x, x) | (~is_finite(x) & equal(y, y)) for x in inputs)
        are_fine = functools.reduce(operator.or_, is_excused, is_finite(y))
    current().demand(are_fine, "a result is out of range")
    return y


def _number(value: Any) -> Any:
    if isinstance(value, TracedArray) and value.ndim:
        raise TypeError("only a 0-d array converts to a number")
    if not isinstance(value, Traced | int | float | complex | np.number):
        raise TypeError("it takes numbers")
    return value


def _real(value: Any) -> Tensor:
    if dtype_of(_number(value)).kind == "c":
        raise TypeError("it takes real numbers")
    return tensor(value, FLOAT64)


@implements(float)
def _float(value: Any) -> Any:
    return Scalar(_real(value), True)


@implements(complex)
def _complex(real: Any = 0, imag: Any = 0) -> Any:
    x, y = (tensor(_number(part), complex) for part in (real, imag))
    return Scalar(x if type(imag) is int and not imag else x + 1j * y, True)


@implements(bool, operator.truth)
def _bool(value: Any) -> Any:
    if (x := array(value)).size != 1:
        raise ValueError("the truth of several elements is ambiguous")
    return Scalar(tensor(x.reshape(()) if x.ndim else value, BOOL), True)


def _whole(rounding: Callable[[Tensor], Tensor]) -> Callable[[Any], Any]:
    def rule(value: Any) -> Any:
        if isinstance(value, Scalar) and value.span:
            return value
        if dtype_of(_number(value)).kind in "iub":
            return integer(y := tensor(value, INT64), Span.of_unknown(y, -2 * LARGEST, 2 * LARGEST))
        current().demand(
            abs(x := _real(value)) < float(LARGEST), "a number is too large for an integer"
        )
        return Scalar(tensor(Scalar(rounding(x)), INT64), True)

    return rule


implements(int, math.trunc)(_whole(truncated))
implements(math.floor)(_whole(FORMS[np.floor]))
implements(math.ceil)(_whole(FORMS[np.ceil]))


@implements(round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _whole(FORMS[np.rint])(number)
    if not is_python_number(number):
        return np.round(_number(number), ndigits)
    return round(number.shown(), ndigits)  # Python rounds the decimal digits, which no op does.


def _function(
    form: Callable[..., Tensor], read: Callable[[Any], Tensor] = _real
) -> Callable[..., Any]:
    def rule(*given: Any) -> Any:
        inputs = list(map(read, given))
        y = form(*inputs)
        return Scalar(y if y.dtype.is_bool else _without_error(y, *inputs), True)

    return rule


def _log(x: Tensor, base: Tensor | None = None) -> Tensor:
    return (
        transcendental.log(x) if base is None else transcendental.log(x) / transcendental.log(base)
    )


def _ufunc(name: str) -> np.ufunc:
    return getattr(np, f"arc{name[1:]}" if name[:2] in ("as", "ac", "at") else name)  # type: ignore[no-any-return]


_IN_BOTH = """sqrt exp log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh isnan isinf
isfinite"""
_REAL_ONLY = "expm1 log1p log2 exp2 cbrt fabs atan2 fmod copysign degrees radians"
for _name in f"{_IN_BOTH} {_REAL_ONLY}".split():
    implements(getattr(math, _name))(_function(FORMS[_ufunc(_name)]))
for _name in _IN_BOTH.split():
    implements(getattr(cmath, _name))(
        _function(FORMS[_ufunc(_name)], lambda z: tensor(_number(z), complex))
    )
for _name, _form in {
    "log": _log,
    "pow": FORMS[np.power],
    "erf": special.erf,
    "erfc": special.erfc,
    "lgamma": special.lgamma,
    "gamma": gamma,
}.items():
    implements(getattr(math, _name))(_function(_form))
implements(cmath.log)(_function(_log, lambda z: tensor(_number(z), complex)))
implements(math.hypot)(
    _function(lambda *sides: functools.reduce(FORMS[np.hypot], sides[1:], abs(sides[0])))
)
implements(math.dist)(
    lambda p, q: as_python(np.linalg.norm(array(p) - array(q).reshape(array(p).shape)))
)
implements(math.fsum)(
    lambda terms: as_python(np.sum(array(terms).reshape(len(terms)), dtype=float))
)
implements(cmath.phase)(lambda z: as_python(np.angle(_complex(z))))
implements(cmath.polar)(lambda z: (abs(_complex(z)), as_python(np.angle(_complex(z)))))
implements(cmath.rect)(lambda r, phi: as_python(r * np.exp(1j * _float(Scalar(_real(phi))))))


@implements(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> Any:
    x, y = result(_real(a)), result(_real(b))
    allowed = np.maximum(rel_tol * np.maximum(abs(x), abs(y)), abs_tol)
    return as_python((x == y) | (np.isfinite(x - y) & (abs(x - y) <= allowed)))
