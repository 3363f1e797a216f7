"""From a checkpoint to saveable objects in a session, all or nothing.

First the whole file is verified, and the variables' values are read on the way. Then every name,
dtype and shape is checked. Only then is anything changed, in a transaction.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from autodiff.base import nest
from autodiff.base.dtypes import as_dtype
from autodiff.base.errors import InvalidArgumentError
from autodiff.base.internals import internals
from autodiff.base.specs import Array, compatible, describe_shape
from autodiff.checkpoints import session_state
from autodiff.checkpoints.adapters import VARIABLE_KEY, PythonSaveable, VariableSaveable
from autodiff.checkpoints.formats.slices import Region, parse_slice
from autodiff.checkpoints.saveable import SaveableObject, SaveSpec, unevaluated
from autodiff.checkpoints.sources import Request, Source
from autodiff.checkpoints.trackable import PythonState
from autodiff.graph.analysis import op_of, with_owners
from autodiff.graph.op_types import Effect
from autodiff.graph.tensor import Operation, Tensor, TensorLike, number_of, origin_of
from autodiff.ops.base.conversion import convert_to_tensor, from_array
from autodiff.ops.base.shaping import shape as shape_of
from autodiff.runtime.session import Session, state_of


class Restoration:
    """A verified checkpoint. `known` has the saveables that can be named without calling a hook."""

    def __init__(
        self,
        source: Source,
        known: Sequence[SaveableObject],
        reshape: bool = False,
        verify_all: bool = True,
    ) -> None:
        self._source, self._reshape = source, reshape
        # A checkpoint that was saved by object also notes the name of each variable.
        self._keys = {
            attribute.full_name: attribute.checkpoint_key
            for node in source.object_graph or ()
            for attribute in node.attributes
            if attribute.name == VARIABLE_KEY
            and attribute.full_name
            and attribute.full_name not in source.entries
        }
        self._arrays = source.read(self.check(known), verify_all)
        self._python_before: dict[int, tuple[PythonState, Any]] = {}
        self._python_done: dict[int, PythonState] = {}

    def names(self) -> set[str]:
        """Every name that a tensor can be found under."""
        return {*self._source.entries, *self._keys}

    def check(self, saveables: Sequence[SaveableObject]) -> list[Request]:
        """What the saveables need from the file, if it has all of that."""
        return [request for saveable in saveables for request in self._requests(saveable)]

    def _requests(self, saveable: SaveableObject) -> list[Request]:
        requests = [self._request(spec) for spec in saveable.specs]
        if isinstance(saveable, VariableSaveable | PythonSaveable):
            self._final_shape(saveable, requests[0].region.shape)
        return requests

    def _request(self, spec: SaveSpec) -> Request:
        key = self._keys.get(spec.name, spec.name)
        entry, place = self._source.entry(key), parse_slice(spec.slice_spec, spec.name)
        if spec.dtype is not None and spec.dtype is not entry.dtype:
            raise self._mismatch(spec, "dtype", entry.dtype_name, spec.dtype.name)
        if place and place.whole != entry.shape:
            raise self._mismatch(spec, "shape", entry.shape, place.whole)
        return Request(key, place.region if place else Region.all_of(entry.shape))

    def _final_shape(self, saveable: SaveableObject, saved: tuple[int, ...]) -> tuple[int, ...]:
        own: Any = saveable.op.spec.shape if isinstance(saveable, VariableSaveable) else ()
        if compatible(saved, own):
            return saved
        if self._reshape and None not in own and math.prod(own) == math.prod(saved):
            return tuple(own)
        raise self._mismatch(saveable.specs[0], "shape", saved, describe_shape(own))

    def _mismatch(self, spec: SaveSpec, what: str, saved: Any, own: Any) -> InvalidArgumentError:
        tensor = unevaluated(spec)
        origin = f"\n  in {origin_of(tensor.op)}" if isinstance(tensor, Tensor) else ""
        return InvalidArgumentError(
            None,
            None,
            f"Cannot restore '{spec.name}': a mismatch between the current graph and the "
            f"checkpoint. It has the {what} {saved} in {self._source.prefix}, but {own} here."
            + origin,
        )

    def take(self, saveables: Sequence[SaveableObject]) -> list[list[Array]]:
        """The arrays of each saveable. No two share memory."""
        requests = [self._requests(saveable) for saveable in saveables]
        missing = [r for group in requests for r in group if r not in self._arrays]
        self._arrays |= self._source.read(missing)
        return [[self._array(request) for request in group] for group in requests]

    def _array(self, request: Request) -> Array:
        if request in self._arrays:
            return self._arrays.pop(request)
        return self._source.read([request])[request]

    def restore_python(self, saveables: Sequence[SaveableObject]) -> None:
        """Give each `PythonState` its string, unless it has had it from this restoration."""
        waiting = [
            saveable
            for saveable in saveables
            if isinstance(saveable, PythonSaveable) and id(saveable.op) not in self._python_done
        ]
        with self._undoing_python():
            for saveable, (array,) in zip(waiting, self.take(waiting), strict=True):
                # An object that was made only to be restored may have no state to serialize.
                with contextlib.suppress(Exception):
                    self._python_before[id(saveable.op)] = saveable.op, saveable.op.serialize()
                self._python_done[id(saveable.op)] = saveable.op
                saveable.op.deserialize(array[()])

    @contextlib.contextmanager
    def _undoing_python(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            while self._python_before:
                key, (python_state, text) = self._python_before.popitem()
                del self._python_done[key]
                with contextlib.suppress(Exception):  # The first error is the one to report.
                    python_state.deserialize(text.encode() if isinstance(text, str) else text)
            raise

    def run(self, session: Session, gather: Callable[[], Sequence[SaveableObject]]) -> None:
        with self._undoing_python(), state_of(session).transaction():
            session_state.calling_hooks(session, lambda: self._apply(session, gather()))
            session_state.set_random_counters(session, self._source.counters)
        self._python_before.clear()

    def _apply(self, session: Session, saveables: Sequence[SaveableObject]) -> None:
        in_graph = [saveable for saveable in saveables if not isinstance(saveable, PythonSaveable)]
        values = list(zip(in_graph, self.take(in_graph), strict=True))
        self.restore_python(saveables)
        ops = []
        for saveable, arrays in values:
            if isinstance(saveable, VariableSaveable):
                shape = self._final_shape(saveable, arrays[0].shape)
                array = arrays[0] if shape == arrays[0].shape else arrays[0].reshape(shape)
                session_state.give_value(session, saveable.op, array)
        for saveable, arrays in values:
            if not isinstance(saveable, VariableSaveable):
                ops += self._restore_ops(session, saveable, arrays)
        session_state.run_once(session, ops)

    def _restore_ops(
        self, session: Session, saveable: SaveableObject, arrays: list[Array]
    ) -> list[Operation]:
        graph, version = session.graph, internals(session.graph).last_number
        shapes = [_restored_shape(spec) for spec in saveable.specs] if self._reshape else None
        try:
            result = saveable.restore([from_array(array) for array in arrays], shapes)
        except (TypeError, ValueError):
            # A hook may take any shape, as a table's does, so a mismatch is blamed only now.
            for spec, array in zip(saveable.specs, arrays, strict=True):
                self._check_like_own(spec, array)
            raise
        if result is None:  # The hook is written as for eager mode, where a write just happens.
            new = [op for op in graph.get_operations() if number_of(op) > version]
            writes = [op for op in new if op.definition.effect is Effect.WRITE]
            return [list(with_owners(op))[-1] for op in writes]
        return [op_of(x) for x in nest.flatten(result) if isinstance(x, Tensor | Operation)]

    def _check_like_own(self, spec: SaveSpec, array: Array) -> None:
        own = spec.tensor
        if isinstance(own, TensorLike) and own.dtype is not as_dtype(array.dtype):
            raise self._mismatch(spec, "dtype", as_dtype(array.dtype).name, own.dtype.name)
        if isinstance(own, TensorLike) and not own.shape.is_compatible_with(array.shape):
            raise self._mismatch(spec, "shape", array.shape, own.shape)


def _restored_shape(spec: SaveSpec) -> Any:
    tensor = convert_to_tensor(spec.tensor)
    return tensor.shape if tensor.spec.is_static else shape_of(tensor)
