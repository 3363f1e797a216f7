"""Lets C hand one op back to its NumPy form, for the cases that its `Attempt` leaves undone."""

from __future__ import annotations

import ctypes
import traceback
from collections.abc import Sequence

import numpy as np

from autodiff.base.specs import Array, Spec
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.numpy.function import classified
from autodiff.compiler.program import Instruction
from autodiff.graph import kernels
from autodiff.loops.statements import Address
from autodiff.loops.writer import Attempt, Grid, Writer

_CALL = """\
/* An exception stays set, and ctypes raises it once the call has returned. */
SELDOM int hand_back(struct frame *frame, void *function, const int64_t *numbers) {
    frame->host->acquire_interpreter(frame->thread);
    void *result = frame->host->call_function(*(void **)function, "n", (intptr_t)numbers);
    frame->host->release_object(result);
    frame->thread = frame->host->release_interpreter();
    return result ? 0 : INTERRUPTED;
}
"""


def write_hand_back(
    writer: Writer, attempt: Attempt, inputs: Sequence[Grid], function: Address
) -> None:
    """Write the call. `function` is where an array of objects holds the op's `NumpyForm`."""
    writer.include(_CALL)
    with writer.when("!{0}", attempt.is_done):
        arrays = [*map(writer.addressable, inputs), *attempt.results]
        numbers = [*(array.address() for array in arrays), *writer.iterations]
        listed = ", ".join(f"(intptr_t){{{k + 1}}}" for k in range(len(numbers)))
        writer.call(
            f"TRY(hand_back(frame, {{0}}, ((int64_t[]){{{{{listed}}}}})))", function, *numbers
        )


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
