"""The `Hooks` that the lower layers call. mypy checks this module against that protocol."""

from __future__ import annotations

import functools
from typing import Any

from autodiff.controlflow import cond as branching
from autodiff.graph import comparisons, printing
from autodiff.ops.arrays import selecting, subscripts
from autodiff.ops.base import broadcasting, casts, elementwise, joining, logic, sources
from autodiff.ops.linalg import products
from autodiff.ops.math import division
from autodiff.ops.sparse import sparse_arithmetic
from autodiff.ops.state import state

add, subtract, multiply = elementwise.add, elementwise.subtract, elementwise.multiply
truediv, floordiv, mod = elementwise.truediv, division.floordiv, division.mod
negative, abs, pow = elementwise.negative, elementwise.abs, elementwise.pow
logical_and, logical_or = logic.logical_and, logic.logical_or
logical_xor, logical_not = logic.logical_xor, logic.logical_not
equal, not_equal, comparison = logic.equal, logic.not_equal, comparisons.Comparison
less, less_equal = logic.less, logic.less_equal
greater, greater_equal = logic.greater, logic.greater_equal
matmul = products.matmul
subscript, boolean_mask = subscripts.subscript, selecting.boolean_mask
broadcast_to, stack = broadcasting.broadcast_to, joining.stack
checked_cast = casts.checked_cast
read = state.read
cond = branching.cond
sparse_multiply = functools.partial(sparse_arithmetic.with_dense, multiply)
sparse_divide = functools.partial(sparse_arithmetic.with_dense, truediv)
constant = sources.constant
function_text = printing.function_text


def evaluate(fetch: Any, feed_dict: Any, session: Any) -> Any:
    from autodiff.runtime.session import evaluate  # The compiler loads on first use.

    return evaluate(fetch, feed_dict, session)


def html(thing: Any) -> str:
    from autodiff.display.cards import card_of

    return card_of(thing)
