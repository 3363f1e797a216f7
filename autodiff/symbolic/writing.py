"""From SymPy's expressions to ops. It walks their trees, and never prints or parses text.

Each part of an expression stays real until it meets a complex one.
"""

from __future__ import annotations

import contextlib
import functools
import inspect
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import sympy
from sympy.logic.boolalg import BooleanAtom
from sympy.matrices.expressions.matexpr import MatrixElement

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.locks import cached_property
from autodiff.graph.definitions import Definition
from autodiff.graph.op_types import DEFINITIONS
from autodiff.graph.tensor import Tensor
from autodiff.ops.base import complex_numbers, elementwise, logic
from autodiff.ops.base.broadcasting import broadcast_to
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.base.joining import concat, stack
from autodiff.ops.base.shaping import reshape, shape
from autodiff.ops.base.sources import zeros, zeros_like
from autodiff.ops.math import division, transcendental
from autodiff.ops.math.special import lgamma
from autodiff.symbolic.idioms import Products, Step, stable_step
from autodiff.symbolic.special_functions import scaled_step, special_step

_HALF = sympy.S.Half
_POWERS = {
    sympy.S(2): elementwise.SQUARE,
    sympy.S(-1): elementwise.RECIPROCAL,
    _HALF: transcendental.SQRT,
    -_HALF: transcendental.RSQRT,
}
_REWRITES: dict[type, Callable[..., Any]] = {
    sympy.sec: lambda x: 1 / sympy.cos(x),
    sympy.csc: lambda x: 1 / sympy.sin(x),
    sympy.cot: lambda x: sympy.cos(x) / sympy.sin(x),
    # Where cosh and sinh overflow, the slope of their reciprocals would be 0 * inf.
    sympy.sech: lambda x: sympy.Piecewise(
        (1 / sympy.cosh(x), _size(x) < 1), (2 * _decay(x) / (1 + _decay(x) ** 2), True)
    ),
    sympy.csch: lambda x: sympy.sech(x) / sympy.tanh(x),
    sympy.coth: lambda x: 1 / sympy.tanh(x),
    sympy.asec: lambda x: sympy.acos(1 / x),
    sympy.acsc: lambda x: sympy.asin(1 / x),
    sympy.acot: lambda x: sympy.Piecewise(
        (-sympy.atan2(1, -x, evaluate=False), x < 0), (sympy.atan2(1, x, evaluate=False), True)
    ),
    sympy.asech: lambda x: sympy.acosh(1 / x),
    sympy.acsch: lambda x: sympy.asinh(1 / x),
    sympy.acoth: lambda x: sympy.atanh(1 / x),
    sympy.sinc: lambda x: sympy.Piecewise(
        # The series gives the derivatives at 0, and near it those of the quotient cancel.
        (_sinc_series(x), _size(x) < 1),
        (sympy.sin(x) / x, True),
    ),
    sympy.Heaviside: lambda x, at_zero=_HALF: sympy.Piecewise(
        (0, x < 0), (1, x > 0), (at_zero, sympy.Eq(x, 0))
    ),
    sympy.frac: lambda x: x - sympy.floor(x),
    sympy.digamma: lambda x: sympy.polygamma(0, x),
    sympy.trigamma: lambda x: sympy.polygamma(1, x),
    sympy.Implies: lambda a, b: ~a | b,
    sympy.Equivalent: lambda *all_of: sympy.And(*all_of) | ~sympy.Or(*all_of),
    sympy.UnevaluatedExpr: lambda x: x,
}
_COMPLEX_REWRITES: dict[type, Callable[..., Any]] = {
    sympy.sech: lambda z: 1 / sympy.cosh(z),
    sympy.csch: lambda z: 1 / sympy.sinh(z),
    sympy.acot: lambda z: sympy.atan(1 / z),
}
"""Where the one above holds only for real numbers."""
_LEAVING_THE_REALS = (sympy.Pow, sympy.log, sympy.asin, sympy.acos, sympy.acosh, sympy.atanh)


def _size(x: Any) -> Any:
    """SymPy would write out the real and imaginary parts of what may be complex."""
    return sympy.Abs(x, evaluate=False)


def _decay(x: Any) -> Any:
    return sympy.exp(-_size(x))


def _sinc_series(x: Any) -> Any:
    total = sympy.S.One
    for k in range(18, 0, -2):
        total = 1 - x**2 * total / (k * (k + 1))
    return total


def _declared_functions() -> dict[type, Callable[..., Tensor]]:
    """For each SymPy function, the op whose form is just that function of its inputs."""
    found: dict[type, Callable[..., Tensor]] = {
        sympy.Mod: division.FLOOR_MOD,
        sympy.ITE: logic.SELECT_V2,
        # Each of these chooses its op by whether the number is complex.
        sympy.re: complex_numbers.real,
        sympy.im: complex_numbers.imag,
        sympy.conjugate: complex_numbers.conj,
        sympy.Abs: elementwise.abs,
        sympy.sign: elementwise.sign,
        sympy.arg: transcendental.angle,
        sympy.loggamma: lambda x: logic.where_v2(x > 0, lgamma(x), math.nan),
    }
    for definition in list(DEFINITIONS.values()):
        if isinstance(definition, Definition) and (function := _plain_function(definition)):
            found.setdefault(function, definition)
    return found


@functools.cache
def _plain_function(definition: Definition) -> type | None:
    form = getattr(definition, "sympy", None)
    if form is None or not definition.elementwise:
        return None
    parameters = list(inspect.signature(form).parameters.values())[1:]
    if any(p.kind is not p.POSITIONAL_OR_KEYWORD for p in parameters):
        return None
    symbols = sympy.symbols(f"x:{len(parameters)}")
    try:
        result = form(sympy, *symbols)
    except NotImplementedError:
        return None
    return type(result) if getattr(result, "args", None) == symbols else None


class Writer:
    """Builds each distinct subexpression once."""

    def __init__(self, bindings: Mapping[Any, Tensor], dtype: DType) -> None:
        """With a complex `dtype`, the root or logarithm of a negative number is complex too."""
        self._dtype, self._bindings = dtype.real_dtype, bindings
        self._leaves_the_reals = dtype.is_complex
        self._built: dict[Any, Tensor] = dict(bindings)
        self._functions = _declared_functions()
        self._wholes = [key for key in bindings if not hasattr(key, "name")]
        self._products = Products(lambda part: self._in_float64.build(part), bindings)
        self._apply: Callable[..., Tensor] = functools.cache(
            lambda function, *inputs: function(*inputs)
        )

    def build(self, expression: Any) -> Tensor:
        if isinstance(expression, sympy.MatrixExpr):
            expression = expression.as_explicit()
        if isinstance(expression, sympy.MatrixBase | sympy.NDimArray):
            items = sympy.flatten(expression.tolist()) if expression.shape else [expression[()]]
            tensors = self._alike(list(map(self._scalar, items)))
            return self._stacked(tensors, list(map(int, expression.shape)))
        return self._scalar(expression)

    def _stacked(self, items: list[Tensor], sizes: list[int]) -> Tensor:
        if not items:
            return zeros(sizes, self._dtype)
        if all(x.spec.rank == 0 for x in items):
            return reshape(stack(items), sizes)
        blanks = (zeros_like(x, dtypes.int8) for x in items)
        common = shape(functools.reduce(elementwise.add, blanks))
        return reshape(stack([broadcast_to(x, common) for x in items]), concat([sizes, common], 0))

    def _scalar(self, root: Any) -> Tensor:
        built, pending = self._built, [root]
        steps: dict[Any, Step] = {}
        while pending:
            expression = pending[-1]
            if expression in built:
                pending.pop()
                continue
            if expression not in steps:
                steps[expression] = self._step(expression)
            make, parts = steps[expression]
            if missing := [part for part in parts if part not in built]:
                pending += reversed(missing)
            else:
                inputs = [built[part] for part in parts]
                built[expression] = make(*self._alike(inputs, self._may_be_complex(expression)))
        return built[root]

    def _may_be_complex(self, expression: Any) -> bool:
        """Whether real parts may give a complex result, and one is wanted."""
        if not (self._leaves_the_reals and isinstance(expression, _LEAVING_THE_REALS)):
            return False
        return (
            not (expression.is_Pow and expression.exp.is_integer)
            and not expression.is_extended_real
        )

    def _alike(self, tensors: list[Tensor], is_complex: bool = False) -> list[Tensor]:
        """All numbers among them as complex ones, if one is."""
        if not (is_complex or any(x.dtype.is_complex for x in tensors)):
            return tensors
        dtype = dtypes.complex_of(self._dtype)
        return [x if x.dtype.is_bool else self._apply(elementwise.cast, x, dtype) for x in tensors]

    def _is_complex(self, part: Any) -> bool:
        """A part is built to find that out, but only if it holds a complex number or tensor."""
        has_tensors = any(x.dtype.is_complex for x in self._bindings.values())
        may_be = has_tensors or self._leaves_the_reals or part.has(sympy.I)
        return bool(may_be) and self._scalar(part).dtype.is_complex

    def _step(self, expression: Any) -> Step:
        kind, parts = type(expression), expression.args
        if isinstance(expression, sympy.Symbol | sympy.Indexed | MatrixElement):
            return lambda: self._symbol(expression), ()
        if isinstance(expression, BooleanAtom):
            return lambda: convert_to_tensor(bool(expression)), ()
        if expression.is_number and not isinstance(expression, sympy.Piecewise):
            return lambda: self._number(expression), ()
        if isinstance(expression, sympy.Piecewise):
            return self._piecewise, [part for pair in parts for part in pair]
        if step := self._idiom_step(scaled_step, expression) or self._gamma_step(expression):
            return step
        if step := self._idiom_step(stable_step, expression) or special_step(expression):
            return step
        if kind is sympy.Pow and expression.exp in _POWERS:
            return _POWERS[expression.exp], [expression.base]
        if kind is sympy.Mul and (divisors := [x for x in parts if _is_divisor(x)]):
            above = sympy.Mul(*(x for x in parts if not _is_divisor(x)), evaluate=False)
            below = sympy.Mul(*map(_inverse, divisors), evaluate=False)
            return elementwise.REAL_DIV, [above, below]
        if kind is sympy.log and len(parts) == 2:
            return elementwise.REAL_DIV, [sympy.log(x, evaluate=False) for x in parts]
        if kind in self._functions:
            return functools.partial(self._chained, self._functions[kind]), parts
        is_complex = kind in _COMPLEX_REWRITES and self._is_complex(parts[0])
        rewrites = _COMPLEX_REWRITES if is_complex else _REWRITES
        rewritten = rewrites[kind](*parts) if kind in rewrites else expression.doit(deep=False)
        if rewritten == expression or type(rewritten) is kind:
            raise ValueError(f"No op computes {kind.__name__}, in {_brief(expression)}.")
        return lambda x: x, [sympy.S(rewritten)]

    def _idiom_step(self, find: Callable[[Any], Step | None], expression: Any) -> Step | None:
        """An idiom skips parts of the expression, so none of those may have its own tensor."""
        return None if self._wholes and expression.has(*self._wholes) else find(expression)

    def _gamma_step(self, expression: Any) -> Step | None:
        """For a product of gamma functions, its logarithm, or that of its size."""
        is_log = isinstance(expression, sympy.log) and len(expression.args) == 1
        product = expression.args[0] if is_log else expression
        if is_size := is_log and isinstance(product, sympy.Abs) and product not in self._bindings:
            product = product.args[0]
        if product in self._bindings or not self._products.has_gammas(product):
            return None
        factors = sympy.Mul.make_args(product)
        if others := [
            x for x in factors if not self._products.has_gammas(x) and self._is_complex(x)
        ]:
            reals = sympy.Mul(*(x for x in factors if x not in others), evaluate=False)
            return (
                None
                if is_log
                else (functools.partial(self._chained, elementwise.MUL), [reals, *others])
            )

        def make() -> Tensor:
            scaled = self._products.scaled(product)
            scaled = scaled._replace(factor=abs(scaled.factor)) if is_size else scaled
            return elementwise.cast(scaled.log() if is_log else scaled.value(), self._dtype)

        return make, ()

    @cached_property
    def _in_float64(self) -> Writer:
        if self._dtype is dtypes.float64:
            return self
        wide = {
            key: x if x.dtype.is_bool else elementwise.cast(x, dtypes.in_double(x.dtype))
            for key, x in self._bindings.items()
        }
        return Writer(wide, dtypes.float64)

    def _chained(self, function: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        if len(inputs) == 1 or function is logic.SELECT_V2:
            return function(*inputs)
        return functools.reduce(functools.partial(self._apply, function), inputs)

    def _piecewise(self, *parts: Tensor) -> Tensor:
        values, conditions = list(parts[::2]), parts[1::2]
        is_complete = conditions[-1] is self._built.get(sympy.true)
        result = values.pop() if is_complete else self._number(sympy.nan)
        for value, condition in reversed(list(zip(values, conditions, strict=False))):
            result = logic.where_v2(condition, value, result)
        return result

    def _number(self, number: Any) -> Tensor:
        value = number.evalf(30)
        with contextlib.suppress(TypeError):
            return convert_to_tensor(float(value), self._dtype)
        if value.is_finite:
            with contextlib.suppress(TypeError):
                return convert_to_tensor(complex(value), dtypes.complex_of(self._dtype))
        raise ValueError(f"{_brief(number)} is not a real number, nor a finite complex one.")

    def _symbol(self, symbol: Any) -> Tensor:
        """A symbol's assumptions need not match, and "x[0,1]" is an element of x."""
        name, index = _name_and_index(symbol)
        for wanted, place in [(str(symbol), ()), (name, index)]:
            keys = [key for key in self._bindings if getattr(key, "name", None) == wanted]
            if len(keys) == 1 and not isinstance(symbol, sympy.Dummy):
                tensor = self._bindings[keys[0]]
                return tensor[place] if place else tensor
        raise ValueError(f"No tensor was given for the symbol {symbol}.")


def _name_and_index(symbol: Any) -> tuple[str, tuple[int, ...]]:
    if isinstance(symbol, sympy.Symbol):
        found = re.fullmatch(r"(.*)\[(\d+(?:,\d+)*)\]", symbol.name)
        return (found[1], tuple(map(int, found[2].split(",")))) if found else (symbol.name, ())
    whole, *index = symbol.args
    if not hasattr(whole, "name") or not all(k.is_Integer for k in index):
        raise ValueError(f"No op computes {_brief(symbol)}: it is not one element of a symbol.")
    return whole.name, tuple(map(int, index))


def _is_divisor(factor: Any) -> bool:
    return bool(factor.is_Pow and factor.exp.is_Rational and factor.exp < 0)


def _inverse(power: Any) -> Any:
    return power.base if power.exp == -1 else sympy.Pow(power.base, -power.exp, evaluate=False)


def _brief(expression: Any) -> str:
    text = str(expression)
    return text if len(text) < 80 else text[:76] + " ..."
