"""Calls one compiled region with NumPy arrays."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from itertools import starmap
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import blas, dtypes
from autodiff.base.errors import ResourceExhaustedError
from autodiff.base.specs import Array
from autodiff.compiler.c.marshalling import Lists
from autodiff.compiler.c.printing import Entry
from autodiff.compiler.codegen.arranging import ALIGNMENT
from autodiff.compiler.codegen.lowering import Routine
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.program import Region
from autodiff.loops.memory import Index

_UNFIT = -2
_UNCHECKED = np.zeros(1, np.intp)
_Layout = tuple[tuple[int, ...], np.dtype[Any]]


class _Fit(NamedTuple):
    """What a call needs that follows from the shapes of its inputs."""

    form: Array
    """For C to check the inputs by."""
    outputs: list[_Layout]
    constants: list[Array]


class RegionCall:
    def __init__(
        self, region: Region, routine: Routine, entry: Entry, library: ctypes.CDLL, host: Any
    ) -> None:
        self._region, self._entry, self._host = region, entry, ctypes.addressof(host)
        self._inputs, self._outputs, self._sizes = routine.inputs, routine.outputs, routine.sizes
        self._updated = tuple(routine.updated.items())
        self.scalars = [k for k, value in enumerate(region.outputs) if value.spec.shape == ()]
        """The positions of the results of rank 0."""
        self._constants = [np.require(x, requirements=["C", "A"]) for x in routine.constants]
        # Entered with the interpreter's lock held, so that ctypes passes on a KeyboardInterrupt.
        self._function: Any = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
            (entry.name, library)
        )
        if routine.holds_blas:
            self._function = blas.ONE_THREAD(self._function)
        self._lists = Lists(library) if entry.lists else None
        self._takes_lists = any(spec.depth for spec in self._inputs)
        self._gives_lists = any(spec.depth for spec in self._outputs)
        self._workspaces: list[Array] = []
        self._last: _Fit | None = None

    def __call__(self, *arguments: Any) -> list[Any]:
        if self._lists is not None and self._takes_lists:
            return self._call_with_lists(self._lists, arguments)
        results = self.attempt(arguments)
        return self._call_laid_out(arguments) if results is None else results

    def attempt(self, inputs: Sequence[Any], fit: _Fit | None = None) -> list[Any] | None:
        """The results, or None if C finds that an input is not just like the last call's."""
        if (fit := fit or self._last) is None:
            return None
        try:
            outputs: list[Any] = [*starmap(np.empty, fit.outputs)]
            workspace = self._workspace()
        except (MemoryError, ValueError) as error:
            raise RunFailure(ResourceExhaustedError, str(error), self._region.origin, []) from None
        try:
            arguments = (*inputs, *outputs, *fit.constants, workspace, fit.form)
            if (status := self._function(self._host, arguments)) == _UNFIT:
                return None
            if status:
                raise self._failure(status, workspace)
            if self._gives_lists and self._lists is not None:
                outputs = self._from_native(self._lists, outputs)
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
        pairs = zip(arguments, self._inputs, strict=True)
        arrays = [
            np.asarray(x, np.int64 if spec.depth else spec.dtype.numpy, "C") for x, spec in pairs
        ]
        self._last = fit = self._fit(arrays)
        return self.attempt(arrays, fit._replace(form=_UNCHECKED)) or []

    def _fit(self, arrays: Sequence[Array]) -> _Fit:
        pairs: list[Any] = [
            (x.shape, spec.shape)
            for x, spec in zip(arrays, self._inputs, strict=True)
            if not spec.depth
        ]
        sizes = {
            name.registers[0]: n - name.constant
            for shape, names in pairs
            for n, name in zip(shape, names or (), strict=False)
            if isinstance(name, Index) and name.is_one_register
        }

        def shape_of(names: Any) -> tuple[int, ...]:
            return tuple([n if isinstance(n, int) else n.value(sizes) for n in names])

        for shape, names in pairs:
            if names is not None and shape != shape_of(names):  # C would read past the end.
                raise AssertionError(f"a native region expected {shape_of(names)}, and got {shape}")
        if any(not register.least <= n <= (register.most or 0) for register, n in sizes.items()):
            cause = "a size that only the run knows must fit in int32"
            raise RunFailure(ResourceExhaustedError, cause, self._region.origin, [])
        form = [n for x in arrays for n in (id(dtypes.as_dtype(x.dtype).numpy), x.ndim, *x.shape)]
        outputs = [
            ((), np.dtype(np.int64)) if x.depth else (shape_of(x.shape), x.dtype.numpy)
            for x in self._outputs
        ]
        for position, _ in self._updated:
            outputs[position] = (0,), np.dtype(bool)
        given = np.array([sizes[register] for register in self._sizes], np.int64)
        return _Fit(np.array([len(arrays), *form], np.intp), outputs, [given, *self._constants])

    def _call_with_lists(self, lists: Lists, arguments: Sequence[Any]) -> list[Any]:
        addresses: list[int] = []
        try:
            inputs = []
            for argument, spec in zip(arguments, self._inputs, strict=True):
                if spec.depth:
                    addresses.append(lists.to_native(argument, spec))
                inputs.append(addresses[-1] if spec.depth else argument)
            return self._call_laid_out(inputs)
        finally:
            lists.release_all(addresses)

    def _from_native(self, lists: Lists, outputs: list[Any]) -> list[Any]:
        pairs = list(zip(outputs, self._outputs, strict=True))
        try:
            found = [lists.from_native(int(x), spec) if spec.depth else x for x, spec in pairs]
        finally:
            lists.release_all(x for x, spec in pairs if spec.depth)
        wanted = zip(found, self._outputs, self._region.outputs, strict=True)
        return [x[0] if spec.depth > value.spec.depth else x for x, spec, value in wanted]

    def _failure(self, status: int, workspace: Array) -> RunFailure:
        (error, message, origin), count, iterations = self._entry.reports[status - 1]
        report = workspace[: 8 * (count + iterations)].view(np.int64).tolist()
        cause = message.format(*report[:count]) if count else message
        return RunFailure(error, cause, origin, report[count:])
