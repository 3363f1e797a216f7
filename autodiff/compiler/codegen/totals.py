"""Where the running values of one reduction are kept while its nest is walked.

From the inside out: lanes, one for each element of a block; a register, for the reduced axes that
come last; and memory, where a reduced axis lies outside a kept one or is shared among tasks.
"""

from __future__ import annotations

import math

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.specs import Spec
from autodiff.compiler.codegen.scheduling import Schedule, keeps, output_size
from autodiff.loops.statements import ADDING, Element, Index, Literal, Number, Reduce, Register
from autodiff.loops.writer import Stored, Writer, uniform

# A sum of more terms than these, one after another, would drift further than NumPy's does.
_LONGEST_NARROW_IN_A_REGISTER = 256
_LONGEST_NARROW_IN_MEMORY = 2048
_LONGEST_UNCOMPENSATED = 1 << 14


class Totals:
    def __init__(self, writer: Writer, reduction: Reduce, plan: Schedule) -> None:
        self._writer, self._reduction, self._fold = writer, reduction, reduction.fold
        kept = [keeps(reduction, axis) for axis in plan.axes]
        extents = [1 if k else axis.extent for k, axis in zip(kept, plan.axes, strict=True)]
        self.depth = max((position + 1 for position, k in enumerate(kept) if k), default=0)
        """The register is opened inside this many loops."""
        self.has_lanes = self.depth < len(kept)
        self._terms_in_register = math.prod(extents[self.depth :])
        self._copies = 1 if kept[plan.split] else plan.tasks
        self._visits = math.prod(extents[: self.depth])
        self._register: Register | None = None
        self._lost: Register | None = None
        self._memory = self._new_memory() if self._visits * self._copies > 1 else None

    def _dtype(self, terms: int, longest: int) -> DType:
        dtype = self._reduction.value.dtype
        is_narrow_sum = self._fold == ADDING and dtype is dtypes.float32
        return dtypes.float64 if is_narrow_sum and terms > longest else dtype

    def _output(self) -> Stored:
        target = self._reduction.target
        storage = target.buffer if isinstance(target, Element) else target
        return Stored(Spec(target.dtype, (output_size(self._reduction),)), storage)

    def _new_memory(self) -> Stored:
        memory = output = self._output()
        dtype = self._dtype(self._visits, _LONGEST_NARROW_IN_MEMORY)
        if self._copies > 1 or dtype is not output.dtype:
            spec = Spec(dtype, (self._copies, output.size))
            memory = self._writer.allocate(spec, addressable=True)
        is_added_to = self._visits > 1
        start = uniform(memory.spec, self._fold.start)
        return self._writer.fill(memory, start) if is_added_to else memory

    def open(self) -> None:
        dtype = self._dtype(self._terms_in_register, _LONGEST_NARROW_IN_A_REGISTER)
        self._register = self._writer.compute(dtype, "{0}", Literal(self._fold.start, dtype))
        is_wide_sum = self._fold == ADDING and self._reduction.target.dtype is dtypes.float64
        if is_wide_sum and self._terms_in_register > _LONGEST_UNCOMPENSATED:
            self._lost = self._writer.compute(dtype, "0")

    def take(self, value: Number, task: Index) -> None:
        if self._register is None:
            return self._store(value, task)
        if self._lost is not None:  # Knuth's two-sum finds what the addition rounds away.
            joined = self._writer.compute(
                self._lost.dtype, "({0} + {1}) - {0}", self._register, value
            )
            lost = "{0} + (({1} - (({1} + {2}) - {3})) + ({2} - {3}))"
            self._writer.assign(self._lost, lost, self._lost, self._register, value, joined)
        self._writer.assign(self._register, self._fold.step, self._register, value)

    def close(self, task: Index) -> None:
        assert self._register is not None
        if self._lost is not None:
            mended = "isfinite({1}) ? {0} + {1} : {0}"
            self._writer.assign(self._register, mended, self._register, self._lost)
        self._store(self._register, task)

    def _store(self, value: Number, task: Index) -> None:
        target = self._reduction.target
        if self._memory is not None:
            offset = target.offset if isinstance(target, Element) else Index()
            copy = task * output_size(self._reduction) * (self._copies > 1)
            target = Element(self._memory.address().buffer, copy + offset)
        running = target if self._visits > 1 else Literal(self._fold.start, value.dtype)
        self._writer.assign(target, self._fold.step, running, value)

    def new_lanes(self, width: int) -> Stored:
        dtype = self._reduction.value.dtype
        lanes = self._writer.allocate(Spec(dtype, (width,)))
        with self._writer.loop(width, is_vector=True) as lane:
            self._writer.assign(lanes[[lane]], "{0}", Literal(self._fold.start, dtype))
        return lanes

    def take_lanes(self, lanes: Stored, task: Index) -> None:
        half = lanes.size
        while half := half // 2:
            with self._writer.loop(half, is_vector=True) as lane:
                pair = lanes[[lane]], lanes[[lane + half]]
                self._writer.assign(pair[0], self._fold.step, *pair)
        self.take(lanes[[0]], task)

    def finish(self) -> None:
        """After the nest: join the tasks' totals, and round them to the result's dtype."""
        output, memory = self._output(), self._memory
        if memory is None or memory.storage is output.storage:
            return
        if self._copies == 1:
            self._writer.fill(output, memory.viewed(memory.spec.like(output.shape)))
            return
        with self._writer.each(memory.shape) as place:
            self._writer.reduce(output, [0], place, memory[place], self._fold)
