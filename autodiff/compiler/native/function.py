"""Builds the regions of a program, and calls them with NumPy arrays."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from autodiff.compiler.failures import RunFailure
from autodiff.compiler.native import cache
from autodiff.compiler.native.arranging import ALIGNMENT
from autodiff.compiler.native.lowering import Routine, lower_region
from autodiff.compiler.native.marshalling import Lists
from autodiff.compiler.native.printing import CFile, Entry, print_file
from autodiff.compiler.numpy_function import NumpyFunction
from autodiff.compiler.program import Program, Region, walk
from autodiff.graph.specs import Array


class Translation(NamedTuple):
    regions: list[Region]
    routines: list[Routine]
    file: CFile


def translate(program: Program) -> Translation:
    """All the regions of a partitioned program, as one C file."""
    regions = [node for node in walk(program.block.nodes) if isinstance(node, Region)]
    routines = [lower_region(region, program.mutable) for region in regions]
    counts = [
        len(r.inputs) + len(r.outputs) + len(routine.constants)
        for r, routine in zip(regions, routines, strict=True)
    ]
    return Translation(regions, routines, print_file(routines, counts))


def native_function(program: Program) -> Callable[..., list[Any]]:
    """The partitioned program as NumPy source in which each region is a call to C."""
    regions, routines, file = translate(program)
    if not regions:
        return NumpyFunction(program)
    library = cache.load(file.text)
    host = _host(uses_blas="(frame->host," in file.text)
    calls = {
        region: _RegionCall(region, routine.constants, entry, library, host)
        for region, routine, entry in zip(regions, routines, file.entries, strict=True)
    }
    return NumpyFunction(program, calls)


@functools.cache
def _host(*, uses_blas: bool) -> ctypes.Array[ctypes.c_void_p]:
    """The `struct host` of runtime.h."""
    names = "PyTuple_GetItem", "PyEval_SaveThread", "PyEval_RestoreThread", "PyErr_CheckSignals"
    functions = [ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p) for name in names]
    blas = [_blas_address(name) if uses_blas else None for name in ("sgemm", "dgemm")]
    # In NumPy's ABI, the pointer to the elements comes right after the object's header.
    return (ctypes.c_void_p * 7)(*functions, object.__basicsize__, *blas)


def _blas_address(name: str) -> int:
    from scipy.linalg import cython_blas

    capsule = cython_blas.__pyx_capi__[name]
    api = ctypes.pythonapi
    signature = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    return int(pointer(capsule, signature(capsule)))


class _RegionCall:
    def __init__(
        self, region: Region, constants: list[Array], entry: Entry, library: ctypes.CDLL, host: Any
    ) -> None:
        self._inputs = [value.spec for value in region.inputs]
        self._outputs = [value.spec for value in region.outputs]
        self._layouts = [
            ((), np.int64) if s.depth else (s.static_shape, s.dtype.numpy) for s in self._outputs
        ]
        self._constants = [np.require(array, requirements=["C", "A"]) for array in constants]
        self._entry = entry
        self._host = host
        # Entered with the interpreter's lock held, so that ctypes passes on a KeyboardInterrupt.
        self._function = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.py_object)(
            (entry.name, library)
        )
        has_lists = any(spec.depth for spec in (*self._inputs, *self._outputs))
        self._lists = Lists(library) if has_lists else None
        self._workspaces: list[Array] = []

    def __call__(self, *arguments: Any) -> list[Any]:
        if self._lists is not None:
            return self._call_with_lists(self._lists, arguments)
        return self._call(
            [
                _laid_out(x, spec.dtype.numpy, spec.shape)
                for x, spec in zip(arguments, self._inputs, strict=True)
            ]
        )

    def _call(self, inputs: list[Array]) -> list[Any]:
        outputs = [np.empty(shape, dtype) for shape, dtype in self._layouts]
        try:
            workspace = self._workspaces.pop()
        except IndexError:  # The first call, or another thread is in one.
            workspace = _aligned_bytes(self._entry.workspace_bytes)
        try:
            if status := self._function(
                self._host, (*inputs, *outputs, *self._constants, workspace)
            ):
                raise self._failure(status, workspace)
        finally:
            self._workspaces.append(workspace)
        return outputs

    def _call_with_lists(self, lists: Lists, arguments: tuple[Any, ...]) -> list[Any]:
        addresses: list[int] = []
        try:
            inputs = []
            for argument, spec in zip(arguments, self._inputs, strict=True):
                if spec.depth:
                    addresses.append(lists.to_native(argument, spec))
                inputs.append(
                    np.array(addresses[-1], np.int64)
                    if spec.depth
                    else _laid_out(argument, spec.dtype.numpy, spec.shape)
                )
            pairs = list(zip(self._call(inputs), self._outputs, strict=True))
            addresses += [int(output) for output, spec in pairs if spec.depth]
            return [
                lists.from_native(int(output), spec) if spec.depth else output
                for output, spec in pairs
            ]
        finally:
            for address in addresses:
                lists.release(address)

    def _failure(self, status: int, workspace: Array) -> RunFailure:
        requirement = self._entry.failures[status - 1]
        count = len(requirement.details)
        report = workspace[: 8 * (count + len(requirement.iterations))].view(np.int64).tolist()
        error, message, origin = requirement.failure
        cause = message.format(*report[:count]) if count else message
        return RunFailure(error, cause, origin, report[count:])


def _laid_out(argument: Any, dtype: np.dtype[Any], shape: Any) -> Array:
    array = np.asarray(argument, dtype, "C")
    if array.shape != shape:  # C would read past the end.
        raise AssertionError(f"a native region expected the shape {shape}, and got {array.shape}")
    return array


def _aligned_bytes(count: int) -> Array:
    try:
        memory = np.zeros(count + ALIGNMENT, np.uint8)
    except ValueError as error:
        raise MemoryError(f"cannot allocate {count} bytes") from error
    return memory[-memory.ctypes.data % ALIGNMENT :]
