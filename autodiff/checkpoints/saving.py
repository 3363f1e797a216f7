"""From saveable objects in a session to a checkpoint on disk."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.errors import InvalidArgumentError
from autodiff.base.specs import Array
from autodiff.checkpoints import session_state
from autodiff.checkpoints.adapters import handle_in
from autodiff.checkpoints.formats.atomic import replacing
from autodiff.checkpoints.formats.slices import parse_slice
from autodiff.checkpoints.formats.storage import SUFFIX, Stored, write_tensors
from autodiff.checkpoints.naming import check_names
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.runtime.session import Session, state_of


def save(session: Session, prefix: str, gather: Callable[[], Sequence[SaveableObject]]) -> None:
    """Write the state of one moment. Other threads' runs wait for the write, but not the sync."""
    with ExitStack() as syncing, state_of(session).lock:
        tensors = session_state.calling_hooks(session, lambda: _evaluated(session, gather()))
        file = syncing.enter_context(replacing(prefix + SUFFIX))
        write_tensors(file, tensors, session_state.random_counters(session))


def _evaluated(session: Session, saveables: Sequence[SaveableObject]) -> list[Stored]:
    check_names(saveables)
    specs = [spec for saveable in saveables for spec in saveable.specs]
    values = [_tensor_or_array(spec) for spec in specs]
    fetches = [x for x in values if isinstance(x, Tensor) and handle_in(x) is None]
    results = iter(session_state.run_once(session, fetches))
    tensors = []
    for spec, value in zip(specs, values, strict=True):
        if handle_in(value) is not None:
            value = session_state.borrowed_value(session, value)
        elif isinstance(value, Tensor):
            value = np.asarray(next(results), value.dtype.numpy)
        tensors.append(_stored(spec, value))
    _check_dtypes_agree(tensors)
    return tensors


def _tensor_or_array(spec: SaveSpec) -> Any:
    value = spec.tensor
    if (handle := handle_in(value)) is not None:
        return handle
    if graph_of([value]):
        return convert_to_tensor(value)
    try:
        return to_array(value, spec.dtype)
    except (TypeError, ValueError) as error:
        raise type(error)(f"Cannot save '{spec.name}': {error}") from None


def _stored(spec: SaveSpec, array: Array) -> Stored:
    place, dtype = parse_slice(spec.slice_spec, spec.name), dtypes.as_dtype(array.dtype)
    if spec.dtype is not None and spec.dtype is not dtype:
        raise TypeError(f"'{spec.name}' is declared as {spec.dtype.name}, but gave {dtype.name}.")
    if place and place.region.shape != array.shape:
        raise InvalidArgumentError(
            None,
            None,
            f"The slice '{spec.slice_spec}' of '{spec.name}' has the shape {place.region.shape}, "
            f"but its tensor has the shape {array.shape}.",
        )
    return Stored(spec.name, array, place)


def _check_dtypes_agree(tensors: Sequence[Stored]) -> None:
    """A function's dtype is known only now that it has been called."""
    first: dict[str, Any] = {}
    for name, array, _ in tensors:
        if first.setdefault(name, array.dtype) != array.dtype:
            raise ValueError(f"The slices of '{name}' mix {first[name]} and {array.dtype}.")
