"""Writes each `Nest` out as the loops and tasks that its schedule calls for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from typing import NamedTuple

from autodiff.compiler.codegen.scheduling import Schedule, schedule
from autodiff.compiler.codegen.totals import Totals
from autodiff.loops import statements as loops
from autodiff.loops.statements import Index, Nest, Reduce, Register, Statement
from autodiff.loops.writer import Stored, Writer, formula

_MOST_TERMS_IN_A_LANE = 32
_TILE_WIDTH = 32
_MOST_BYTES_AT_ONCE = 1024

_COPY = f"""\
/* On Zen 3, a long `memcpy` is twenty times slower if it moves a few bytes on within a page. */
SELDOM void copy_bytes(void *to, const void *from, int64_t count) {{
    int is_slow = ((uintptr_t)to - (uintptr_t)from - 1) % 4096 < 63;
    int64_t step = is_slow ? {_MOST_BYTES_AT_ONCE} : count;
    for (int64_t k = 0; k < count; k += step)
        memcpy((char *)to + k, (const char *)from + k, LESSER(step, count - k));
}}
"""

_TRANSPOSE = """\
/* Through a tile, so that whole cache lines are read and written. Each side is at least 16. */
SELDOM void transpose_{bits}(void *target, int64_t target_down, const void *source,
                         int64_t source_down, int64_t rows, int64_t columns) {{
    uint{bits}_t tile[16][16], *to = target;
    const uint{bits}_t *from = source;
    for (int64_t i = 0; i < rows; i += 16)
        for (int64_t j = 0; j < columns; j += 16) {{
            int64_t top = LESSER(i, rows - 16), left = LESSER(j, columns - 16);
            for (int c = 0; c < 16; c++)
                memcpy(tile[c], from + (left + c) * source_down + top, sizeof tile[c]);
            for (int r = 0; r < 16; r++)
                for (int c = 0; c < 16; c++) to[(top + r) * target_down + left + c] = tile[c][r];
        }}
}}
"""


def expand_nests(
    block: list[Statement], support: dict[str, None], *, may_thread: bool = True
) -> None:
    """Replace every nest in the block, at any depth. `support` gets the C that they call."""
    expanded: list[Statement] = []
    for statement in block:
        if isinstance(statement, Nest):
            written = _Walk(
                statement, schedule(statement, may_thread=may_thread), support
            ).statements()
            expand_nests(
                written, support, may_thread=may_thread
            )  # Its totals have nests of their own.
            expanded += written
            continue
        for inner in loops.blocks_of(statement):
            expand_nests(
                inner, support, may_thread=may_thread and not isinstance(statement, loops.Tasks)
            )
        expanded.append(statement)
    block[:] = expanded


class _Span(NamedTuple):
    """Some of the steps along an axis."""

    start: Index
    length: Index
    longest: int


class _Walk:
    def __init__(self, nest: Nest, plan: Schedule, support: dict[str, None]) -> None:
        self._nest, self._plan, self._writer = nest, plan, Writer()
        self._writer.support = support
        self._totals = {
            s: Totals(self._writer, s, plan) for s in nest.body if isinstance(s, Reduce)
        }
        self._task = Index()
        self._spans = [
            _Span(Index(), Index(constant=steps), steps)
            for steps in map(plan.steps, range(len(plan.axes)))
        ]

    def statements(self) -> list[Statement]:
        plan, writer = self._plan, self._writer
        with writer.tasks(plan.tasks) as self._task:
            if plan.tasks > 1:
                self._spans[plan.split] = self._share(plan.steps(plan.split))
            walked = {axis.counter for axis in plan.axes}
            for counter in self._nest.extents:
                if counter not in walked:
                    self._set(counter, "0")
            self._axes_from(0)
        for totals in self._totals.values():
            totals.finish()
        return writer.block

    def _share(self, steps: int) -> _Span:
        count, task = self._plan.tasks, self._task
        if steps % count == 0:
            return _Span(task * (steps // count), Index(constant=steps // count), steps // count)
        start, end = (self._writer.index("{0} / {1}", k * steps, count) for k in (task, task + 1))
        return _Span(start, end - start, steps // count + 1)

    def _set(self, counter: Register, template: str, *operands: Index | int) -> None:
        self._writer.block.append(loops.Assign(counter, formula(template, *operands), True))

    @contextmanager
    def _along(self, position: int) -> Iterator[None]:
        span = self._spans[position]
        with self._writer.loop(span.length) as step:
            self._set(self._plan.axes[position].counter, "{0}", span.start + step)
            yield

    @contextmanager
    def _pieces(self, span: _Span, size: int) -> Iterator[_Span]:
        if span.longest <= size:
            yield span
            return
        with self._writer.loop(-(-span.longest // size)) as piece:
            length = self._writer.index("LESSER({0}, {1})", size, span.length - piece * size)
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

    def _copy(self) -> None:
        span, ends = self._spans[-1], loops.operands_of(self._nest.body[0])
        self._set(self._plan.axes[-1].counter, "{0}", span.start)
        target, *source = (loops.Address(*x) for x in ends if isinstance(x, loops.Element))
        call = "memcpy({0}, {2}, {1})" if source else "memset({0}, 0, {1})"
        if source and span.longest * target.buffer.dtype.size > _MOST_BYTES_AT_ONCE:
            self._writer.include(_COPY)
            call = "copy_bytes({0}, {2}, {1})"
        self._writer.call(call, target, span.length * target.buffer.dtype.size, *source)

    def _transpose(self) -> None:
        (across, inner), spans = self._plan.axes[-2:], self._spans[-2:]
        for axis, span in zip((across, inner), spans, strict=True):
            self._set(axis.counter, "{0}", span.start)
        to, of = (x for x in loops.operands_of(self._nest.body[0]) if isinstance(x, loops.Element))
        bits = 8 * to.dtype.size
        self._writer.include(_TRANSPOSE.format(bits=bits))
        self._writer.call(
            f"transpose_{bits}({{0}}, {{1}}, {{2}}, {{3}}, {{4}}, {{5}})",
            *(loops.Address(*to), to.offset.factor(across.counter)),
            *(loops.Address(*of), of.offset.factor(inner.counter)),
            *(span.length for span in spans),
        )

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
                first = writer.index("LESSER({0}, {1})", first, extent - width)
            with writer.loop(width, is_vector=True) as lane:
                self._set(counter, "{0}", first + lane)
                self._body(lanes, lane)

    def _remainder(self) -> None:
        plan, writer, (counter, extent) = self._plan, self._writer, self._plan.axes[-1]
        rest = extent % plan.width
        if plan.overlaps or not rest:
            return
        is_shared = plan.tasks > 1 and plan.split == len(plan.axes) - 1
        in_last_task = writer.when("{0} == {1}", self._task, plan.tasks - 1)
        independent = not any(totals.has_lanes for totals in self._totals.values())
        with (
            in_last_task if is_shared else nullcontext(),
            writer.loop(rest, independent=independent) as step,
        ):
            self._set(counter, "{0}", step + (extent - rest))
            self._body({}, Index())

    def _body(self, lanes: Mapping[Totals, Stored], lane: Index) -> None:
        for statement in self._nest.body:
            if not isinstance(statement, Reduce):
                self._writer.block.append(statement)
            elif (totals := self._totals[statement]) in lanes:
                running = lanes[totals][[lane]]
                self._writer.assign(running, statement.fold.step, running, statement.value)
            else:
                totals.take(statement.value, self._task)
