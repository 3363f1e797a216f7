"""Passes over loops and buffers: a place in the workspace for each buffer, and short functions."""

from __future__ import annotations

from typing import NamedTuple

from autodiff.loops import statements as loops
from autodiff.loops.memory import Buffer, Index, ListSlot
from autodiff.loops.statements import Statement
from autodiff.loops.writer import Writer

ALIGNMENT = 64
_MOST_BYTES_FOR_A_BOUND = 1 << 16
_LONGEST_FUNCTION = 600
_PARTS_OUTSIDE_LOOPS = 4
"""There a call costs nothing, and functions this many times shorter compile sooner."""


class Plan(NamedTuple):
    offsets: dict[Buffer, int]
    size: int
    own_size: int = 0
    """The buffers of chunks lie in a second workspace, of which each thread has its own."""


def reserve_large_buffers(top: list[Statement]) -> None:
    """Give memory that grows to each buffer that only the run can size, and that may be large.

    Those whose lives do not overlap share it. It is kept, so a steady loop allocates nothing.
    """
    births = (s for s in loops.all_statements(top) if isinstance(s, loops.Allocate))
    large = {s.buffer for s in births if _may_be_large(s.buffer)}
    if not large:
        return
    slots: dict[Buffer, ListSlot] = {}
    for scope in [top, *_chunk_bodies(top)]:
        deaths: dict[ListSlot, int] = {}
        for buffer, (birth, death) in _lives(scope).items():
            if buffer in large:
                slots[buffer] = next((x for x, end in deaths.items() if end < birth), ListSlot())
                deaths[slots[buffer]] = death
    for block in [top, *(b for s in loops.all_statements(top) for b in loops.blocks_of(s))]:
        writer = Writer()
        for statement in block:
            if isinstance(statement, loops.Allocate) and statement.buffer in large:
                writer.reserve(slots[statement.buffer], statement.buffer)
            else:
                writer.block.append(statement)
        block[:] = writer.block


def _may_be_large(buffer: Buffer) -> bool:
    is_open = buffer.argument is None and isinstance(buffer.size, Index)
    return is_open and buffer.most_bytes > _MOST_BYTES_FOR_A_BOUND


def _chunk_bodies(top: list[Statement]) -> list[list[Statement]]:
    return [s.body for s in loops.all_statements(top) if isinstance(s, loops.Chunks)]


def plan_workspace(top: list[Statement]) -> Plan:
    plan, own = _packed(top), list(map(_packed, _chunk_bodies(top)))
    for one in own:
        plan.offsets.update(one.offsets)
    return plan._replace(own_size=max((one.size for one in own), default=0))


def _packed(block: list[Statement]) -> Plan:
    """Give buffers whose lives do not overlap the same bytes."""
    offsets: dict[Buffer, int] = {}
    alive: list[tuple[int, int, int]] = []
    size = 0
    for buffer, (birth, death) in _lives(block).items():
        needed = -(-buffer.most_bytes // ALIGNMENT) * ALIGNMENT
        alive = sorted(entry for entry in alive if entry[2] >= birth)
        start = 0
        for taken_from, taken_to, _ in alive:
            if taken_from - start >= needed:
                break
            start = max(start, taken_to)
        offsets[buffer] = start
        alive.append((start, start + needed, death))
        size = max(size, start + needed)
    return Plan(offsets, size)


def _lives(top: list[Statement]) -> dict[Buffer, list[int]]:
    """For each buffer of the workspace, in order, the numbers of its first and last statement.

    Those that chunks allocate are left out.
    """
    lives: dict[Buffer, list[int]] = {}
    clock = 0

    def visit(block: list[Statement], in_chunk: bool) -> set[Buffer]:
        nonlocal clock
        used: set[Buffer] = set()
        for statement in block:
            clock += 1
            start = clock
            match statement:
                case loops.Allocate(buffer) if buffer.argument is None and not in_chunk:
                    lives[buffer] = [clock, clock]
            own = {s for s in loops.storage_of(statement) if isinstance(s, Buffer) and s in lives}
            for inner in loops.blocks_of(statement):
                own |= visit(inner, in_chunk or isinstance(statement, loops.Chunks))
            # What a loop uses from before it must last until its final iteration.
            for buffer in own:
                if lives[buffer][0] <= start:
                    lives[buffer][1] = clock
            used |= own
        return used

    visit(top, False)
    return lives


def split_long_blocks(block: list[Statement], *, in_loop: bool = False) -> int:
    """Move runs of statements into subroutines, in place. Returns the length that is left.

    C compilers take more than linear time in the length of a function.
    """
    lengths = [1 + _inner_length(statement) for statement in block]
    if sum(lengths) <= _LONGEST_FUNCTION:
        return sum(lengths)
    parts: list[loops.Subroutine] = []
    room = 0
    for statement, length in zip(block, lengths, strict=True):
        if length > room:
            parts.append(loops.Subroutine([]))
            room = _LONGEST_FUNCTION // (1 if in_loop else _PARTS_OUTSIDE_LOOPS)
        parts[-1].body.append(statement)
        room -= length
    block[:] = parts
    return len(parts)


def _inner_length(statement: Statement) -> int:
    if isinstance(statement, loops.Tasks):
        return 0
    if isinstance(statement, loops.For):
        return sum(1 for _ in loops.all_statements(statement.body))
    return sum(split_long_blocks(inner, in_loop=True) for inner in loops.blocks_of(statement))
