"""A user's function as one from tensors to tensors, for a solver or a map to call."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base.origins import user_line
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import IDENTITY
from autodiff.tracing import nests
from autodiff.tracing.cells import constant_of
from autodiff.tracing.errors import NotStageable, Site
from autodiff.tracing.staging import forms, rows
from autodiff.tracing.staging.passes import Pass
from autodiff.tracing.staging.variables import Construct
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, Traced, is_number, new_array, number_tensor


def from_tensors(value: Any) -> Any:
    """The nest, with a traced value for each tensor."""

    def traced(x: Any) -> Any:
        if not isinstance(x, TensorLike):
            return x
        tensor = as_tensor(x)
        return Scalar(tensor) if tensor.spec.rank == 0 else new_array(tensor)

    return nests.mapped(traced, value, nests.is_record)


def to_tensors(value: Any, *, with_numbers: bool = False) -> Any:
    """The nest, with a tensor for each traced value, and if asked for each plain number."""

    def tensor(x: Any) -> Any:
        if isinstance(x, Traced):
            return x.tensor
        if type(x) is np.ndarray:
            return constant_of(x)
        return number_tensor(x) if with_numbers and is_number(x) else x

    rows.open_within(value)
    return nests.mapped(tensor, value, nests.is_record)


def _stand_in(value: Any) -> Any:
    if isinstance(value, Tensor):
        current().evaluator.stand_ins.add(value := IDENTITY(value))
    return value


def run_sealed(function: Callable[..., Any], args: Any, kwargs: Any) -> tuple[Any, Pass]:
    """Its result on tensors. It runs at times and in an order that are not Python's, so it may
    change nothing that is older."""
    depth = sum(1 for _ in current().scope.outward())
    one = Pass(Construct(Site("function", user_line(), depth), []), None)
    with one.entered():
        args, kwargs = from_tensors(nests.mapped(_stand_in, (args, kwargs), nests.is_record))
        result = to_tensors(function(*args, **kwargs), with_numbers=True)
    if not all(forms.are_identical(one.scope.before[x], now) for x, now in one.after.items()):
        raise NotStageable("the function changes something outside itself")
    return result, one


def sealed(function: Callable[..., Any]) -> Callable[..., Any]:
    def on_tensors(*args: Any, **kwargs: Any) -> Any:
        result, one = run_sealed(function, args, kwargs)
        if not one.scope.kept:
            return result
        return nests.mapped(
            lambda x: one.after_checks(x) if isinstance(x, Tensor) else x, result, nests.is_record
        )

    return on_tensors
