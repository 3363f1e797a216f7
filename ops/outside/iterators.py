"""The ops that start a dataset's iterator and draw from it.

Their first input is a read of a hidden variable, whose one element is the iterator's position in
this session. They change that object and not the variable, so a failed run does not undo them.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from autodiff.base.real_views import in_double
from autodiff.base.specs import Array
from autodiff.graph.op_types import Effect
from autodiff.graph.primitives import Primitive
from autodiff.ops.outside.callbacks import with_floats_widened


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
        arrays = list(map(in_double, arrays))
    return arrays[0] if len(arrays) == 1 else arrays


ITERATOR_GET_NEXT = Primitive(
    "IteratorGetNext",
    lambda *_, element, narrowest_float: with_floats_widened(element, narrowest_float),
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
