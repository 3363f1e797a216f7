"""Writes each `Nest` out as the loops and tasks that its schedule calls for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from autodiff.compiler.codegen.scheduling import Schedule, schedules
from autodiff.compiler.codegen.totals import Totals
from autodiff.loops import statements
from autodiff.loops.expressions import Number, Register, equal, select
from autodiff.loops.functions import clear_bytes, copy_bytes, lesser
from autodiff.loops.grids import Stored, size_of
from autodiff.loops.kernels.panels import Rows
from autodiff.loops.kernels.transposing import transpose
from autodiff.loops.memory import Element, Index, Size, as_index, as_size
from autodiff.loops.statements import Nest, Reduce, Statement
from autodiff.loops.writer import Writer

_MOST_TERMS_IN_A_LANE = 32
_TILE_WIDTH = 32


def expand_nests(block: list[Statement], *, may_thread: bool = True) -> None:
    """Replace every nest in the block, at any depth."""
    expanded: list[Statement] = []
    plans = iter(schedules([x for x in block if isinstance(x, Nest)], may_thread=may_thread))
    for statement in block:
        if isinstance(statement, Nest):
            written = _Walk(statement, next(plans)).statements()
            expand_nests(written, may_thread=may_thread)  # Its totals have nests of their own.
            expanded += written
            continue
        is_task = isinstance(statement, statements.Tasks)
        for inner in statements.blocks_of(statement):
            expand_nests(inner, may_thread=may_thread and not is_task)
        expanded.append(statement)
    block[:] = expanded


class _Span(NamedTuple):
    """Some of the steps along an axis."""

    start: Index
    length: Size
    longest: int


class _Walk:
    def __init__(self, nest: Nest, plan: Schedule) -> None:
        self._nest, self._plan, self._writer = nest, plan, Writer()
        self._count: Size = plan.tasks
        if plan.tasks > 1 and plan.least_size:
            is_small = size_of([axis.extent for axis in plan.axes]) < plan.least_size
            self._count = self._writer.bounded(select(is_small, 1, plan.tasks), plan.tasks)
        self._totals = {
            s: Totals(self._writer, s, plan, self._count)
            for s in nest.body
            if isinstance(s, Reduce)
        }
        self._task = Index()
        self._spans = [
            _Span(Index(), self._steps(position), plan.steps(position))
            for position in range(len(plan.axes))
        ]

    def _size(self, value: Number | int) -> Size:
        return as_size(self._writer.index(value))

    def _steps(self, position: int) -> Size:
        plan, extent = self._plan, self._plan.axes[position].extent
        if isinstance(extent, int):
            return plan.steps(position)
        return extent if position < len(plan.axes) - 1 else self._size(extent // plan.width)

    def statements(self) -> list[Statement]:
        plan, writer = self._plan, self._writer
        with writer.tasks(self._count) as self._task:
            if plan.tasks > 1:
                self._spans[plan.split] = self._share(self._spans[plan.split])
            walked = {axis.counter for axis in plan.axes}
            for counter in self._nest.extents:
                if counter not in walked:
                    self._set(counter, 0)
            self._axes_from(0)
        for totals in self._totals.values():
            totals.finish()
        return writer.block

    def _share(self, whole: _Span) -> _Span:
        count, task, steps = self._count, self._task, whole.length
        if isinstance(steps, int) and isinstance(count, int) and steps % count == 0:
            return _Span(task * (steps // count), steps // count, steps // count)
        start, end = (self._writer.index(k * steps // count) for k in (task, task + 1))
        longest = whole.longest // count + 1 if isinstance(count, int) else whole.longest
        return _Span(start, end - start, longest)

    def _set(self, counter: Register, value: Size) -> None:
        self._writer.block.append(statements.Assign(counter, as_index(value), declares=True))

    @contextmanager
    def _along(self, position: int) -> Iterator[None]:
        span = self._spans[position]
        with self._writer.loop(span.length) as step:
            self._set(self._plan.axes[position].counter, span.start + step)
            yield

    @contextmanager
    def _pieces(self, span: _Span, size: int) -> Iterator[_Span]:
        if span.longest <= size:
            yield span
            return
        with self._writer.loop(self._size((span.length + size - 1) // size)) as piece:
            length = self._size(lesser(size, span.length - piece * size))
            yield _Span(span.start + piece * size, length, size)

    def _axes_from(self, position: int) -> None:
        plan, left = self._plan, len(self._plan.axes) - position
        opened = [totals for totals in self._totals.values() if totals.depth == position]
        for totals in opened:
            totals.open()
        if left == 2 and plan.crosses and plan.is_copy:
            self._transpose()
        elif left == 2 and plan.crosses:
            tile = max(1, _TILE_WIDTH // plan.width)
            with self._pieces(self._spans[-1], tile) as piece, self._along(position):
                self._blocks(piece, {})
        elif left > 1:
            with self._along(position):
                self._axes_from(position + 1)
        elif plan.is_copy:
            self._copy()
        elif plan.width == 1:
            with self._along(position):
                self._body({}, Index())
        else:
            self._whole_blocks()
            self._remainder()
        for totals in opened:
            totals.close(self._task)

    def _ends(self) -> list[Element]:
        """Of a copy, the target and then any source."""
        return [x for x in statements.operands_of(self._nest.body[0]) if isinstance(x, Element)]

    def _copy(self) -> None:
        span, ends = self._spans[-1], self._ends()
        self._set(self._plan.axes[-1].counter, span.start)
        operator = copy_bytes if len(ends) > 1 else clear_bytes
        self._writer.call(operator(*(x.address for x in ends), span.length * ends[0].dtype.size))

    def _transpose(self) -> None:
        axes, spans = self._plan.axes[-2:], self._spans[-2:]
        for axis, span in zip(axes, spans, strict=True):
            self._set(axis.counter, span.start)
        pairs = zip(self._ends(), axes, strict=True)
        to, source = (Rows(x.address, x.offset.factor(axis.counter)) for x, axis in pairs)
        self._writer.call(transpose(to, source, *(span.length for span in spans)))

    def _whole_blocks(self) -> None:
        laned = [totals for totals in self._totals.values() if totals.has_lanes]
        if not laned:
            return self._blocks(self._spans[-1], {})
        with self._pieces(self._spans[-1], _MOST_TERMS_IN_A_LANE) as piece:
            lanes = {totals: totals.new_lanes(self._plan.width) for totals in laned}
            self._blocks(piece, lanes)
            for totals in laned:
                totals.take_lanes(lanes[totals], self._task)

    def _blocks(self, span: _Span, lanes: Mapping[Totals, Stored]) -> None:
        writer, width, (counter, extent) = self._writer, self._plan.width, self._plan.axes[-1]
        with writer.loop(span.length) as step:
            first = (span.start + step) * width
            if self._plan.overlaps and extent % width:
                first = writer.index(lesser(first, extent - width))
            with writer.loop(width, is_vector=True) as lane:
                self._set(counter, first + lane)
                self._body(lanes, lane)

    def _remainder(self) -> None:
        plan, writer, (counter, extent) = self._plan, self._writer, self._plan.axes[-1]
        rest = self._size(extent % plan.width)
        if plan.overlaps or rest == 0:
            return
        is_shared = plan.tasks > 1 and plan.split == len(plan.axes) - 1
        in_last_task = writer.when(equal(self._task, self._count - 1))
        independent = not any(totals.has_lanes for totals in self._totals.values())
        with (
            in_last_task if is_shared else nullcontext(),
            writer.loop(rest, independent=independent) as step,
        ):
            self._set(counter, step + (extent - rest))
            self._body({}, Index())

    def _body(self, lanes: Mapping[Totals, Stored], lane: Index) -> None:
        for statement in self._nest.body:
            if not isinstance(statement, Reduce):
                self._writer.block.append(statement)
            elif (totals := self._totals[statement]) in lanes:
                running = lanes[totals][[lane]]
                self._writer.assign(running, statement.fold.step(running, statement.value))
            else:
                totals.take(statement.value, self._task)
