"""Doing a rule's arithmetic in a wider dtype, so that only its results must fit the narrow one.

In float16 the slope of `tanh` at 9 is below the least number, yet times a loss scale of 1,024 it
is an ordinary one. The rule gets its op built again on wide inputs, since the narrow output has
lost digits too. Its own derivatives then go back through wide ops.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.gradients.cotangents import Cotangent
from autodiff.gradients.registry import Grads
from autodiff.graph.building import build_like
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.elementwise import cast

RuleFunction = Callable[..., Grads]


def _in_at_least(wide: DType) -> Callable[[RuleFunction], RuleFunction]:
    def is_narrow(x: Tensor) -> bool:
        return x.dtype.is_inexact and x.dtype.real_dtype.size < wide.size

    def widen(x: Tensor) -> Tensor:
        return (
            x
            if not is_narrow(x)
            else cast(x, dtypes.complex_of(wide) if x.dtype.is_complex else wide)
        )

    def decorate(rule: RuleFunction) -> RuleFunction:
        @functools.wraps(rule)
        def widened_rule(op: Operation, *grads: Tensor) -> Grads:
            if not any(map(is_narrow, op.inputs)):
                return rule(op, *grads)
            twin = build_like(op, map(widen, op.inputs))
            return _narrowed(rule(twin, *map(widen, grads)), op)

        return widened_rule

    return decorate


def _narrowed(results: Any, op: Operation) -> list[Any]:
    def narrow(share: Any, x: Tensor) -> Any:
        if isinstance(share, Cotangent):
            return share._replace(value=cast(share.value, x.dtype))
        return None if share is None else cast(share, x.dtype)

    return list(map(narrow, [results] if isinstance(results, Tensor) else results, op.inputs))


in_float32 = _in_at_least(dtypes.float32)
"""For a rule that rounds more than once."""

in_float64 = _in_at_least(dtypes.float64)
"""For a rule that multiplies many elements, of an op whose kernels run in float64 anyway."""
