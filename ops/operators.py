"""Binds Python's operators on tensors to their ops, under the op names that TensorFlow gives."""

from __future__ import annotations

import functools
from collections.abc import Callable

from autodiff.graph.tensor import HOOKS, Tensor
from autodiff.ops.arrays import subscripts
from autodiff.ops.base import elementwise, logic
from autodiff.ops.linalg import products
from autodiff.ops.math import division

_NAMED: dict[str, Callable[..., Tensor]] = {
    "add": elementwise.add,
    "sub": elementwise.subtract,
    "mul": elementwise.multiply,
    "truediv": elementwise.truediv,
    "floordiv": division.floordiv,
    "mod": division.mod,
    "pow": elementwise.pow,
    "matmul": products.matmul,
    "and": logic.logical_and,
    "or": logic.logical_or,
    "xor": logic.logical_xor,
}

HOOKS.update(
    {name: functools.partial(function, name=name) for name, function in _NAMED.items()},
    eq=logic.equal,
    ne=logic.not_equal,
    lt=logic.less,
    le=logic.less_equal,
    gt=logic.greater,
    ge=logic.greater_equal,
    neg=elementwise.negative,
    abs=elementwise.abs,
    invert=logic.logical_not,
    getitem=subscripts.subscript,
)
