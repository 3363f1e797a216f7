"""`==` and `!=` on tensors."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from autodiff.base.dtypes import DType, as_dtype
from autodiff.base.errors import OperatorNotAllowedInGraphError
from autodiff.base.internals import internals
from autodiff.base.shapes import TensorShape
from autodiff.graph.building import building_in
from autodiff.graph.operators import is_data
from autodiff.graph.tensor import HOOKS, Function, Graph, Operation, Tensor, TensorLike


class Comparison(TensorLike):
    """What `==` and `!=` give: elementwise to an op, and a test of identity to Python.

    Python compares tensors whenever it searches a list, so the op is built only on first use. It
    is built as if where the operator stood: in that body, with those control dependencies.

    >>> x = tf.constant([0, 1])
    >>> tf.where(x == 0, [5, 5], x).eval().tolist(), x in [None, x + 0]
    ([5, 1], False)
    """

    __slots__ = ("_body", "_built", "_controls", "_left", "_right", "_sign")
    _is_deferred = True

    def __init__(self, left: Any, sign: str, right: Any) -> None:
        self._left, self._sign = left, sign
        # The user may change an array or a list before the op is built.
        self._right = copy.copy(right) if isinstance(right, list | np.ndarray) else right
        building = internals(left.graph).building
        self._body: Function = building.body
        self._controls = building.controls
        self._built: Tensor | None = None

    @property
    def graph(self) -> Graph:
        return self._body.graph

    @property
    def dtype(self) -> DType:
        return as_dtype(bool)

    @property
    def shape(self) -> TensorShape:
        return self._as_tensor().shape

    @property
    def op(self) -> Operation:
        return self._as_tensor().op

    @property
    def name(self) -> str:
        return self._as_tensor().name

    def _as_tensor(self) -> Tensor:
        if self._built is None:
            with building_in(self._body, controls=self._controls):
                compare = HOOKS.equal if self._sign == "==" else HOOKS.not_equal
                self._built = compare(self._left, self._right)
        return self._built

    def __bool__(self) -> bool:  # type: ignore[override]
        if is_data(self._right):
            raise OperatorNotAllowedInGraphError(
                f"{self!r} has no truth value until the graph runs, so `if`, `while`, `and`, `or`, "
                "`not` and `in` cannot use it. Use tf.cond, tf.where or tf.while_loop, or test "
                "tf.is_tensor first."
            )
        return (self._left is self._right) == (self._sign == "==")

    def __repr__(self) -> str:
        return f"({self._left!r} {self._sign} {self._right!r})"
