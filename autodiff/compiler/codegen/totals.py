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
from autodiff.loops.expressions import Literal, Number, Register, select
from autodiff.loops.functions import is_finite
from autodiff.loops.grids import Stored
from autodiff.loops.memory import Address, Element, Index, Size, most
from autodiff.loops.statements import ADDING, Reduce
from autodiff.loops.writer import Writer

# A sum of more terms than these, one after another, would drift further than NumPy's does.
_LONGEST_NARROW_IN_A_REGISTER = 256
_LONGEST_NARROW_IN_MEMORY = 2048
_LONGEST_UNCOMPENSATED = 1 << 14


class Totals:
    def __init__(self, writer: Writer, reduction: Reduce, plan: Schedule, tasks: Size) -> None:
        self._writer, self._reduction, self._fold = writer, reduction, reduction.fold
        kept = [keeps(reduction, axis) for axis in plan.axes]
        extents = [1 if k else axis.length for k, axis in zip(kept, plan.axes, strict=True)]
        self.depth = max((position + 1 for position, k in enumerate(kept) if k), default=0)
        """The register is opened inside this many loops."""
        self.has_lanes = self.depth < len(kept)
        self._terms_in_register = math.prod(extents[self.depth :])
        self._copies = 1 if kept[plan.split] else tasks
        self._visits = math.prod(extents[: self.depth])
        self._register: Register | None = None
        self._lost: Register | None = None
        self._size = output_size(reduction)
        self._memory = self._new_memory() if self._visits * most(self._copies) > 1 else None

    def _dtype(self, terms: int, longest: int) -> DType:
        dtype = self._reduction.value.dtype
        is_narrow_sum = self._fold == ADDING and dtype.real_dtype is dtypes.float32
        return dtypes.in_double(dtype) if is_narrow_sum and terms > longest else dtype

    def _output(self, position: Index) -> Register | Element:
        target = self._reduction.target
        return Element(target.buffer, position) if isinstance(target, Element) else target

    def _new_memory(self) -> Address:
        """The output itself, if it will do."""
        output, size = self._output(Index()), self._copies * self._size
        dtype = self._dtype(self._visits, _LONGEST_NARROW_IN_MEMORY)
        if isinstance(output, Element) and self._copies == 1 and dtype is output.dtype:
            memory = output.address
        else:
            memory = self._writer.room(dtype, size)
        if self._visits > 1:
            with self._writer.each([size]) as (position,):
                self._writer.assign(memory[position], self._fold.start)
        return memory

    def open(self) -> None:
        dtype = self._dtype(self._terms_in_register, _LONGEST_NARROW_IN_A_REGISTER)
        self._register = self._writer.compute(self._fold.start, dtype)
        is_wide_sum = (
            self._fold == ADDING and self._reduction.target.dtype.real_dtype is dtypes.float64
        )
        if is_wide_sum and self._terms_in_register > _LONGEST_UNCOMPENSATED:
            self._lost = self._writer.compute(0, dtype)

    def take(self, value: Number, task: Index) -> None:
        total, lost = self._register, self._lost
        if total is None:
            return self._store(value, task)
        if lost is not None:  # Knuth's two-sum finds what the addition rounds away.
            joined = self._writer.compute((total + value) - total)
            self._writer.assign(
                lost, lost + ((total - ((total + value) - joined)) + (value - joined))
            )
        self._writer.assign(total, self._fold.step(total, value))

    def close(self, task: Index) -> None:
        total, lost = self._register, self._lost
        assert total is not None
        if lost is not None:
            self._writer.assign(total, select(is_finite(lost), total + lost, total))
        self._store(total, task)

    def _store(self, value: Number, task: Index) -> None:
        target = self._reduction.target
        if self._memory is not None:
            offset = target.offset if isinstance(target, Element) else Index()
            target = self._memory[task * self._size + offset if self._copies != 1 else offset]
        running = target if self._visits > 1 else Literal(self._fold.start, value.dtype)
        self._writer.assign(target, self._fold.step(running, value))

    def new_lanes(self, width: int) -> Stored:
        dtype = self._reduction.value.dtype
        lanes = self._writer.allocate(Spec(dtype, (width,)))
        with self._writer.loop(width, is_vector=True) as lane:
            self._writer.assign(lanes[[lane]], self._fold.start)
        return lanes

    def take_lanes(self, lanes: Stored, task: Index) -> None:
        half = lanes.size
        while half := half // 2:
            with self._writer.loop(half, is_vector=True) as lane:
                pair = lanes[[lane]], lanes[[lane + half]]
                self._writer.assign(pair[0], self._fold.step(*pair))
        self.take(lanes[[0]], task)

    def finish(self) -> None:
        """After the nest: join the tasks' totals, and round them to the result's dtype."""
        memory, writer = self._memory, self._writer
        if memory is None or memory[0] == self._output(Index()):
            return
        with writer.each([self._copies, self._size]) as (copy, position):
            target, total = self._output(position), memory[copy * self._size + position]
            if self._copies == 1:
                writer.assign(target, total)
            else:
                writer.block.append(Reduce(target, total, self._fold))
