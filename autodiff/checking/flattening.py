"""Lists and variables as plain tensors, which a site can record."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from autodiff.base.specs import Array, Spec
from autodiff.checking.point import joined
from autodiff.checking.taps import TAP
from autodiff.graph.building import CAPTURE
from autodiff.graph.tensor import Tensor
from autodiff.ops.state import state


def plain(tensor: Tensor) -> Tensor:
    """A variable's value, or a list's elements end to end, or else the tensor itself."""
    source = tensor
    while source.op.definition is CAPTURE:
        source = source.op.inputs[0]
    is_handle = source.op.definition is state.VARIABLE
    return state.read(source) if is_handle else plain_cotangent(tensor, tensor)


def plain_cotangent(cotangent: Tensor, tensor: Tensor) -> Tensor:
    """The cotangent, laid out as `plain(tensor)` is."""
    if not tensor.spec.depth:
        return cotangent
    return TAP(cotangent, tensor, call=_end_to_end, results=_vector)


def _vector(inputs: Sequence[Spec]) -> list[Spec]:
    return [Spec(inputs[0].dtype, (None,))]


def _end_to_end(items: list[Any], like: list[Any]) -> Array:
    return joined(_aligned(items, like))


def _aligned(items: list[Any], like: list[Any]) -> Iterator[Array]:
    """An element for each written one of `like`. In a cotangent, a missing one is zero."""
    for position, model in enumerate(like):
        item = items[position] if position < len(items) else None
        if isinstance(model, list):
            yield from _aligned(item or [], model)
        elif model is not None:
            yield np.zeros_like(model) if item is None else item
