"""Lets C hand one op back to its NumPy form, for the cases that its `Attempt` leaves undone."""

from __future__ import annotations

import ctypes
import traceback
from collections.abc import Sequence

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Array, Spec
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.numpy.function import classified
from autodiff.compiler.program import Instruction
from autodiff.graph import kernels
from autodiff.loops.functions import as_integer, hand_back
from autodiff.loops.grids import Attempt, Grid
from autodiff.loops.memory import Address
from autodiff.loops.writer import Writer


def write_hand_back(
    writer: Writer, attempt: Attempt, inputs: Sequence[Grid], function: Address
) -> None:
    """Write the call. `function` is where an array of objects holds the op's `NumpyForm`."""
    with writer.when(~attempt.is_done):
        arrays = [*map(writer.addressable, inputs), *attempt.results]
        numbers = [*(as_integer(array.address()) for array in arrays), *writer.iterations]
        listed = writer.room(dtypes.int64, len(numbers))
        for position, number in enumerate(numbers):
            writer.assign(listed[position], number)
        writer.call(hand_back(function, listed))


class NumpyForm:
    """Called from C with the addresses of the inputs and the results, and then the iterations."""

    def __init__(self, node: Instruction, loop_depth: int) -> None:
        self._node = node
        self._inputs = [value.spec for value in node.inputs]
        self._results = [value.spec for value in node.outputs]
        self._count = len(self._inputs) + len(self._results)
        self._numbers = ctypes.c_int64 * (self._count + loop_depth)

    def __call__(self, address: int) -> None:
        numbers = self._numbers.from_address(address)[:]
        try:
            return self._run(numbers[: self._count])
        except Exception as error:
            kind, cause = classified(error, self._node)
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)  # Their arrays are about to dangle.
            raise
        raise RunFailure(kind, cause, self._node.origin, numbers[self._count :])

    def _run(self, addresses: Sequence[int]) -> None:
        node, count = self._node, len(self._inputs)
        arrays = list(map(_array_at, addresses, self._inputs + self._results))
        found = kernels.evaluate(
            node.primitive, arrays[:count], self._inputs, self._results, node.attributes
        )
        for target, result in zip(arrays[count:], found, strict=True):
            target[...] = result


def _array_at(address: int, spec: Spec) -> Array:
    memory = (ctypes.c_char * (spec.least_bytes)).from_address(address)
    return np.ndarray(spec.static_shape, spec.dtype.numpy, memoryview(memory))
