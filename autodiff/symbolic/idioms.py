"""Formulas that overflow or cancel as SymPy writes them, and the ops that do not."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

import sympy

from autodiff.graph.tensor import Tensor
from autodiff.ops.math.transcendental import EXPM1, LOG1P, sigmoid
from autodiff.ops.nn.activations import SOFTPLUS

Step = tuple[Callable[..., Tensor], Any]
"""How to build an expression, and the parts whose tensors that takes."""


def stable_step(expression: Any) -> Step | None:
    """None if the expression is no such formula."""
    if isinstance(expression, sympy.log) and len(expression.args) == 1:
        if (exponent := _exponent_beside(1, expression.args[0])) is not None:
            return SOFTPLUS, [exponent]
        if (rest := _beside(1, expression.args[0])) is not None:
            return LOG1P, [rest]
    if (exponent := _exponent_beside(-1, expression)) is not None:
        return EXPM1, [exponent]
    if (rest := _beside(1, expression)) is not None and isinstance(-rest, sympy.exp):
        return lambda x: -EXPM1(x), (-rest).args
    return _logistic_step(expression) if expression.is_Mul or expression.is_Pow else None


def _beside(number: int, expression: Any) -> Any:
    """The u of number + u, or None."""
    if not expression.is_Add or len(expression.args) != 2 or number not in expression.args:
        return None
    return next((term for term in expression.args if term != number), None)


def _exponent_beside(number: int, expression: Any) -> Any:
    """The u of number + exp(u), or None."""
    rest = _beside(number, expression)
    return rest.args[0] if isinstance(rest, sympy.exp) else None


def _logistic_step(product: Any) -> Step | None:
    """exp(k u) / (1 + exp(u))**n is sigmoid(u)**k * sigmoid(-u)**(n - k)."""
    factors = list(sympy.Mul.make_args(product))
    for divisor in (x for x in factors if x.is_Pow and x.exp.is_Integer and x.exp < 0):
        if (u := _exponent_beside(1, divisor.base)) is None:
            continue
        n = -int(divisor.exp)
        k = next((k for k in range(1, n + 1) if sympy.exp(k * u) in factors), 0)
        others = [x for x in factors if x not in (divisor, sympy.exp(k * u))]
        rest = [sympy.Mul(*others, evaluate=False)] if others else []
        return functools.partial(_logistic_product, k, n - k), [u, *rest]
    return None


def _logistic_product(rising: int, falling: int, u: Tensor, *rest: Tensor) -> Tensor:
    powers = [(u, rising), (-u, falling)]
    factors = [sigmoid(x) if n == 1 else sigmoid(x) ** n for x, n in powers if n]
    return functools.reduce(operator.mul, [*rest, *factors])
