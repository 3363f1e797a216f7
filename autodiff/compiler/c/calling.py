"""Calls one compiled region with NumPy arrays."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from itertools import starmap
from typing import Any

import numpy as np

from autodiff.base.errors import ResourceExhaustedError
from autodiff.base.specs import Array, Spec
from autodiff.compiler.c.marshalling import Lists
from autodiff.compiler.c.printing import Entry
from autodiff.compiler.codegen.arranging import ALIGNMENT
from autodiff.compiler.codegen.lowering import Routine
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.program import Region

_UNFIT = -2
_UNCHECKED = np.zeros(1, np.intp)
_Layout = tuple[tuple[int, ...], np.dtype[Any]]


def _layout(spec: Spec) -> _Layout:
    """A list travels as its address."""
    return ((), np.dtype(np.int64)) if spec.depth else (spec.static_shape, spec.dtype.numpy)


class RegionCall:
    def __init__(
        self, region: Region, routine: Routine, entry: Entry, library: ctypes.CDLL, host: Any
    ) -> None:
        self._region, self._entry, self._host = region, entry, ctypes.addressof(host)
        self._inputs = [_layout(value.spec) for value in region.inputs]
        self._updated = tuple(routine.updated.items())
        self._outputs = [
            ((0,), np.dtype(bool)) if k in routine.updated else _layout(value.spec)
            for k, value in enumerate(region.outputs)
        ]
        self.scalars = [k for k, value in enumerate(region.outputs) if value.spec.shape == ()]
        """The positions of the results of rank 0."""
        form = [n for shape, dtype in self._inputs for n in (id(dtype), len(shape), *shape)]
        self._form = np.array([len(self._inputs), *form], np.intp)
        self._constants = [np.require(x, requirements=["C", "A"]) for x in routine.constants]
        # Entered with the interpreter's lock held, so that ctypes passes on a KeyboardInterrupt.
        self._function = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
            (entry.name, library)
        )
        self._lists = Lists(library) if entry.lists else None
        self._passes_lists = any(v.spec.depth for v in (*region.inputs, *region.outputs))
        self._workspaces: list[Array] = []

    def __call__(self, *arguments: Any) -> list[Any]:
        if self._lists is not None and self._passes_lists:
            return self._call_with_lists(self._lists, arguments)
        results = self.attempt(arguments)
        return self._call_laid_out(arguments) if results is None else results

    def attempt(self, inputs: Sequence[Any], form: Array | None = None) -> list[Any] | None:
        """The results, or None if C finds that an input is not exactly the array that it needs."""
        try:
            outputs = [*starmap(np.empty, self._outputs)]
            workspace = self._workspace()
        except (MemoryError, ValueError) as error:
            raise RunFailure(ResourceExhaustedError, str(error), self._region.origin, []) from None
        form = self._form if form is None else form
        try:
            status = self._function(
                self._host, (*inputs, *outputs, *self._constants, workspace, form)
            )
            if status == _UNFIT:
                return None
            if status:
                raise self._failure(status, workspace)
        finally:
            self._workspaces.append(workspace)
        for output, position in self._updated:
            outputs[output] = inputs[position]
        return outputs

    def _workspace(self) -> Array:
        try:
            return self._workspaces.pop()
        except IndexError:  # The first call, or another thread is in one.
            size = self._entry.workspace_bytes
        memory = np.zeros(size + ALIGNMENT, np.uint8)
        workspace = memory[-memory.ctypes.data % ALIGNMENT :][:size]
        if self._lists is not None:
            kept = workspace[size - 8 * self._entry.lists :].view(np.uintp)
            weakref.finalize(self, self._lists.release_all, kept).atexit = False
        return workspace

    def _call_laid_out(self, arguments: Sequence[Any]) -> list[Any]:
        arrays = []
        for argument, (shape, dtype) in zip(arguments, self._inputs, strict=True):
            array = np.asarray(argument, dtype, "C")
            if array.shape != shape:  # C would read past the end.
                raise AssertionError(f"a native region expected {shape}, and got {array.shape}")
            arrays.append(array)
        return self.attempt(arrays, _UNCHECKED) or []

    def _call_with_lists(self, lists: Lists, arguments: Sequence[Any]) -> list[Any]:
        addresses: list[int] = []
        try:
            inputs = []
            for argument, value in zip(arguments, self._region.inputs, strict=True):
                if value.spec.depth:
                    addresses.append(lists.to_native(argument, value.spec))
                inputs.append(addresses[-1] if value.spec.depth else argument)
            specs = [value.spec for value in self._region.outputs]
            pairs = list(zip(self._call_laid_out(inputs), specs, strict=True))
            addresses += [int(output) for output, spec in pairs if spec.depth]
            return [
                lists.from_native(int(output), spec) if spec.depth else output
                for output, spec in pairs
            ]
        finally:
            lists.release_all(addresses)

    def _failure(self, status: int, workspace: Array) -> RunFailure:
        requirement = self._entry.failures[status - 1]
        count = len(requirement.details)
        report = workspace[: 8 * (count + len(requirement.iterations))].view(np.int64).tolist()
        error, message, origin = requirement.failure
        cause = message.format(*report[:count]) if count else message
        return RunFailure(error, cause, origin, report[count:])
