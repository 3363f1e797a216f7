"""The ops that start a dataset's iterator and draw from it.

Their first input is a read of a hidden variable, whose one element is the iterator's position in
this session. They change that object and not the variable, so a failed run does not undo them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive


def start_iterator(position: Array, *arrays: Array, recipe: Any) -> None:
    # Only a constant is sure to stay as it is. A feed belongs to the user.
    kept = [x if x.base is None and not x.flags.writeable else np.array(x) for x in arrays]
    position.item().start(recipe, kept)


MAKE_ITERATOR = Primitive(
    "MakeIterator", lambda *_, **__: [], numpy=start_iterator, effect=Effect.OUTSIDE, can_fail=True
)


def next_element(position: Array, *handle: Array, element: Any, narrowest_float: Any) -> Any:
    arrays = position.item().draw(element, *handle)
    if narrowest_float is np.float64:
        arrays = [x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays]
    return arrays[0] if len(arrays) == 1 else arrays


def _infer_element(*_: Spec, element: tuple[Spec, ...], narrowest_float: DType) -> list[Spec]:
    # `narrowest_float` is float16, but float64 in a program that was widened for checking.
    is_widened = narrowest_float is dtypes.float64
    return [
        Spec(dtypes.float64, x.shape) if is_widened and x.dtype.is_floating else x for x in element
    ]


ITERATOR_GET_NEXT = Primitive(
    "IteratorGetNext",
    _infer_element,
    numpy=next_element,
    effect=Effect.OUTSIDE,
    can_fail=True,
    ends_loop=True,
)

ITERATOR_TO_STRING_HANDLE = Primitive(
    "IteratorToStringHandle",
    lambda position, *, handle: position,
    numpy="{handle}",
    effect=Effect.OUTSIDE,
)
"""Names an iterator. It takes the position so that the session has one by that name."""
