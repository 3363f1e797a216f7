"""A function and its gradient that can only be called, checked as one op and its rule."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.checking.checker import checked
from autodiff.checking.point import Point
from autodiff.checking.report import Report
from autodiff.gradients.custom import custom_gradient
from autodiff.graph.tensor import Graph, Tensor
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.sources import placeholder
from autodiff.ops.outside.callbacks import py_func


def check_black_box(
    name: str,
    point: Mapping[str, Array],
    value: Callable[[Sequence[Array]], Array],
    pullback: Callable[[Array, Sequence[Array]], Sequence[Array]],
) -> Report:
    """The report has no culprit, but lists the elements that are wrong.

    `value` takes the arrays of the point, and `pullback` a cotangent of its result before them.
    """
    first = np.asarray(value(list(point.values())))
    dtype = np.result_type(first.dtype, np.float64)

    def forward(*arrays: Array) -> Array:
        return np.asarray(value(arrays), dtype)

    def backward(cotangent: Array, *arrays: Array) -> list[Array]:
        pairs = zip(pullback(cotangent, arrays), arrays, strict=True)
        return [np.asarray(share, x.dtype) for share, x in pairs]

    @custom_gradient
    def box(*xs: Tensor) -> Any:
        def rule(cotangent: Tensor) -> list[Tensor]:
            shares = py_func(backward, [cotangent, *xs], [x.dtype for x in xs])
            return [with_shape(g, x.spec.shape) for g, x in zip(shares, xs, strict=True)]

        return with_shape(py_func(forward, xs, dtype), first.shape), rule

    with Graph().as_default() as graph:
        feeds = {placeholder(x.dtype, x.shape): x for x in point.values()}
        y = box(*feeds)
        internals(graph).rename(dict(zip((x.op for x in (*feeds, y)), (*point, name), strict=True)))
        with closing(Point(y, list(feeds), feeds, None)) as where:
            where.lists_elements = True
            report = checked(where, 1)
    return replace(report, culprit=None, rule=None)
