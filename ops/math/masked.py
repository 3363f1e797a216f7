"""The product of a cotangent and a slope, in which a zero of either beats infinity and NaN."""

from __future__ import annotations

import functools
from typing import Any

from autodiff.graph.composites import Composite
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.logic import logical_and, where_v2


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


MASKED_PRODUCT = Composite(
    "MaskedProduct",
    _expand_masked,
    infer=lambda product, *_: product.like(product.shape),
    sympy=_masked_form,
    elementwise=True,
)
"""Its first input, which is `left * right` in any arrangement, with 0 where a factor is not used.

A factor that is not used is zero. Unlike `where`, this op keeps its slope by that factor. The two
factors are inputs only for the sake of its rule, so a run does not compute them.
"""
