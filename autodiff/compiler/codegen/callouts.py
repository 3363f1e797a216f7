"""Both ends of a call from C to Python, which runs the NumPy form of a `Callout`'s block.

C passes a list of integers: the address and the open sizes of each input, and then the iterations
of the loops around the call. It gets back in their place the address and all sizes of each result.
"""

from __future__ import annotations

import ctypes
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.errors import InternalError
from autodiff.base.locks import cached_property
from autodiff.base.specs import Array, Spec
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.intrinsics import SETTLE
from autodiff.compiler.numpy.function import NumpyFunction
from autodiff.compiler.program import Instruction, Node, Program, Region, walk
from autodiff.compiler.settling import keep_settled
from autodiff.loops.expressions import equal
from autodiff.loops.functions import as_address, as_integer, call_out
from autodiff.loops.grids import Grid, Stored
from autodiff.loops.memory import Address, Size
from autodiff.loops.names import LARGEST
from autodiff.loops.writer import Writer

_MEMORY = memoryview((ctypes.c_char * sys.maxsize).from_address(1))
"""All of it, from address 1. A view of this is made several times sooner than one of a pointer."""


class Passed(Grid):
    """An argument of the region that C cannot hold, and only hands on."""

    def __init__(self, spec: Spec, position: int) -> None:
        super().__init__(spec)
        self.position = position


def sole_attempt(callout: Node) -> Instruction | None:
    """The op, if it is called only for the `Settle`s around it, which matter only if it fails."""
    nodes = [n for n in callout.blocks[0].nodes if getattr(n, "primitive", None) is not SETTLE]
    only = nodes[0] if len(nodes) == 1 and isinstance(nodes[0], Instruction) else None
    return only if only and only.primitive.ends_loop and only.primitive.native else None


def write_call(
    writer: Writer, callout: Node, inputs: Sequence[Grid], function: Address
) -> list[Grid]:
    """The results where Python keeps them, until the next call. `function` holds a `Called`."""
    arrays = {x: writer.addressable(x) for x in inputs if not isinstance(x, Passed)}
    numbers: list[Any] = []
    for value, x in zip(callout.inputs, inputs, strict=True):
        if not isinstance(x, Passed):
            sizes = zip(x.shape, value.spec.shape or (), strict=True)
            numbers += [
                as_integer(arrays[x].address()),
                *(n for n, known in sizes if known is None),
            ]
    numbers += writer.iterations
    returned = sum(1 + len(value.spec.shape or ()) for value in callout.outputs)
    listed = writer.room(dtypes.int64, max(len(numbers), returned, 1))
    for position, number in enumerate(numbers):
        writer.assign(listed[position], number)
    reached = [x.address() for x in arrays.values()]
    writer.call(call_out(function, listed, len(callout.outputs)), reached)
    answers = (listed[position] for position in range(returned))
    return [_returned(writer, value.spec, answers) for value in callout.outputs]


def _returned(writer: Writer, spec: Spec, answers: Any) -> Stored:
    address = as_address(writer.compute(next(answers)))
    shape: list[Size] = []
    for known, size in zip(spec.shape or (), answers, strict=False):
        shape.append(writer.bounded(size, LARGEST) if known is None else known)
        is_fit = size <= LARGEST if known is None else equal(size, known)
        writer.require(is_fit, "the op gave a size of {}", size, error=InternalError)
    return writer.borrow(spec.like(tuple(shape)), address)  # type: ignore[arg-type]


class Called:
    """What C calls, with the address of its list and the tuple of the region's arguments."""

    def __init__(self, callout: Node, inputs: Sequence[Grid], loop_depth: int) -> None:
        self._regions: dict[Region, Callable[..., Any]] = {}
        self._callout = callout
        self._inputs = [
            (x.position if isinstance(x, Passed) else None, value.spec.shape, x.dtype.numpy)
            for value, x in zip(callout.inputs, inputs, strict=True)
        ]
        self._count = sum(
            1 + (shape or ()).count(None) for at, shape, _ in self._inputs if at is None
        )
        self._numbers = ctypes.c_int64 * (self._count + loop_depth)
        self._results = [(value.spec.dtype.numpy, value.spec.rank) for value in callout.outputs]

    def take_regions(self, calls: Mapping[Region, Callable[..., Any]]) -> None:
        """Learn how to call those that are inside the callout."""
        self._regions = {n: calls[n] for n in walk([self._callout]) if isinstance(n, Region)}

    @cached_property
    def _function(self) -> NumpyFunction:
        block = self._callout.blocks[0]
        return NumpyFunction(Program(self._callout.inputs, (), (), block), self._regions)

    def __call__(self, address: int, arguments: tuple[Any, ...]) -> tuple[Array, ...]:
        numbers = self._numbers.from_address(address)[:]
        try:
            return self._run(numbers, arguments)
        except BaseException as error:
            # Whatever still shows C's memory is about to dangle.
            keep_settled()
            for raised in filter(None, (error, error.__context__)):
                traceback.clear_frames(raised.__traceback__)
            if isinstance(error, RunFailure):
                error.iterations[:0] = numbers[self._count :]
            raise

    def _run(self, numbers: list[int], arguments: tuple[Any, ...]) -> tuple[Array, ...]:
        given, arrays = iter(numbers), []
        for position, shape, dtype in self._inputs:
            if position is not None:
                arrays.append(arguments[position])
                continue
            offset, sizes = max(next(given) - 1, 0), shape or ()
            known = [next(given) if n is None else n for n in sizes] if None in sizes else sizes
            array = np.ndarray(known, dtype, _MEMORY, offset)  # type: ignore[arg-type]
            arrays.append(array if sizes else array[()])
        return tuple(map(_for_c, self._function(*arrays), self._results))


def _for_c(result: Any, form: tuple[Any, int | None]) -> Array:
    array = np.asarray(result, form[0], "C")
    assert array.ndim == form[1], "an op gave another rank than its shape rule"
    return array if array.base is None else array.copy()  # A view may be of an input.
