"""Decides how to walk a `Nest`: the order of its axes, its vectors, and its share for each task.

Nothing here depends on the number of threads, so neither does a result.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from autodiff.base import processor
from autodiff.loops.expressions import Literal, Register, leaves_of, weight_of
from autodiff.loops.memory import Element, Index, Size, as_size, most
from autodiff.loops.statements import Assign, Nest, Reduce, all_statements, operands_of

# Work is counted in additions of single numbers.
_WEIGHT_OF_AN_ACCESS = 2
_LEAST_WORK_FOR_THREADS = 300_000
_LEAST_WORK_IN_A_TASK = 40_000
_DISCOUNT_BESIDE_TASKS = 5
"""Beside a nest on threads, so much less work pays for them: they are awake, and one thread alone
would have to fetch the arrays from the others' caches. A reduction gains nothing so."""
_MOST_TASKS = 64
_ENOUGH_TASKS = 8
_SHORTEST_VECTOR = 4
_SHORTEST_COPY = 64
_SHORTEST_TRANSPOSE = 32
_HEAVY = 40
"""A body of this weight gains from vectors even if it must fetch their elements one by one."""
_MOST_ACCESSES_IN_WIDE_LOOPS, _WIDEST_LONG_BODY = 60, 16
"""For a vector of booleans, gcc writes each float64 op up to eight times. On a long body that takes
it many seconds, and gains a quarter."""


class Axis(NamedTuple):
    counter: Register
    extent: Size

    @property
    def length(self) -> int:
        """The extent to plan for. One that only the run knows never counts as a single step."""
        return self.extent if isinstance(self.extent, int) else max(2, most(self.extent))


class Schedule(NamedTuple):
    axes: list[Axis]
    """From the outermost loop to the innermost."""
    width: int = 1
    """The innermost axis is walked in blocks of this many elements."""
    overlaps: bool = False
    """A last, partial block is moved back to end with the axis, and so repeats some elements."""
    crosses: bool = False
    """The last two axes are walked in tiles, since some array runs along each of them."""
    is_copy: bool = False
    """The innermost axis only copies or clears adjacent elements, or with `crosses` transposes."""
    split: int = 0
    """The axis that tasks share out."""
    tasks: int = 1
    least_size: int = 0
    """Of sizes that only the run knows, fewer elements than this are one task after all."""

    def steps(self, position: int) -> int:
        """The most trips along one axis. The innermost counts blocks."""
        extent = self.axes[position].length
        if position < len(self.axes) - 1:
            return extent
        return -(-extent // self.width) if self.overlaps else extent // self.width


def keeps(reduction: Reduce, axis: Axis) -> bool:
    target = reduction.target
    return isinstance(target, Element) and target.offset.factor(axis.counter) != 0


def output_size(reduction: Reduce) -> Size:
    return reduction.target.buffer.size if isinstance(reduction.target, Element) else 1


class _Body:
    """What the statements of a nest touch, and what they cost."""

    def __init__(self, nest: Nest) -> None:
        statements = list(all_statements(nest.body))
        operands = [x for statement in statements for x in operands_of(statement)]
        assignments = [s for s in statements if isinstance(s, Assign)]
        self.reductions = [s for s in statements if isinstance(s, Reduce)]
        self.is_plain = len(assignments) + len(self.reductions) == len(statements)
        # A tensor of one element is a register, which neither a task nor a vector can set.
        declared = {s.target for s in assignments if s.declares}
        self.is_plain &= all(
            s.target in declared for s in assignments if isinstance(s.target, Register)
        )
        self.elements = {x for x in operands if isinstance(x, Element)}
        self.numbers = {x for x in operands if isinstance(x, Index)}
        self.written = {s.target for s in assignments if isinstance(s.target, Element)}
        sources = (x for s in assignments for x in leaves_of(s.value))
        read = {x.buffer for x in sources if isinstance(x, Element)}
        self.can_repeat = not self.reductions and read.isdisjoint(x.buffer for x in self.written)
        self.weight = _WEIGHT_OF_AN_ACCESS * len(self.elements) + sum(
            weight_of(s.value) for s in assignments
        )

    def continues(self, outer: Axis, inner: Axis) -> bool:
        """Whether one step along `outer` goes on where a walk along `inner` ends."""
        return all(
            as_size(index.factor(outer.counter))
            == as_size(index.factor(inner.counter) * inner.extent)
            for index in (*self.numbers, *(x.offset for x in self.elements))
        )

    def jumps(self, axis: Axis) -> int:
        """How many accesses skip about if this axis is the innermost. A store counts twice."""
        skipping = [x for x in self.elements if abs(x.offset.stride(axis.counter)) > 1]
        computed = sum(index.factor(axis.counter) != 0 for index in self.numbers)
        return len(skipping) + len(self.written.intersection(skipping)) + computed


def schedules(nests: Sequence[Nest], *, may_thread: bool) -> list[Schedule]:
    """For the nests of one block."""
    bodies = list(map(_Body, nests))
    alone = list(map(_for_one_thread, nests, bodies))
    if not may_thread:
        return alone
    shared = [_shared_out(plan, body, 1) for plan, body in zip(alone, bodies, strict=True)]
    if not any(plan.tasks > 1 and not plan.least_size for plan in shared):
        return shared
    return [
        plan
        if plan.tasks > 1 or body.reductions
        else _shared_out(plan, body, _DISCOUNT_BESIDE_TASKS)
        for plan, body in zip(shared, bodies, strict=True)
    ]


def _for_one_thread(nest: Nest, body: _Body) -> Schedule:
    axes = list(map(Axis._make, nest.extents.items()))
    if not body.is_plain:
        return Schedule(axes)
    axes = _ordered(_merged(axes, body), body)
    width = _width(axes[-1], body)
    is_long_enough = width > 1 and isinstance(axes[-1].extent, int)
    plan = Schedule(axes, width, overlaps=body.can_repeat and is_long_enough)
    if _is_copy(nest, axes[-1]) and body.can_repeat:
        plan = Schedule(axes, is_copy=True)
    elif plan.overlaps:
        plan = _tiled(plan, body)
        if plan.crosses and _is_transpose(nest, *plan.axes[-2:]):
            plan = Schedule(plan.axes, crosses=True, is_copy=True)
    return plan


def _merged(axes: list[Axis], body: _Body) -> list[Axis]:
    """Let one axis do the walking for two wherever it can. The other's counter then stays 0."""
    for outer, inner in itertools.permutations(axes, 2):
        if body.continues(outer, inner):
            longer = inner._replace(extent=outer.extent * inner.extent)
            return _merged([longer if a is inner else a for a in axes if a is not outer], body)
    return axes


def _ordered(axes: list[Axis], body: _Body) -> list[Axis]:
    """The axis along which most arrays lie comes last."""
    candidates = [axis for axis in axes if axis.length >= _SHORTEST_VECTOR]
    if not candidates or (axes[-1] not in candidates and body.weight < _HEAVY):
        candidates.append(axes[-1])
    inner = min(reversed(candidates), key=body.jumps)
    return [*(axis for axis in axes if axis is not inner), inner]


def _width(inner: Axis, body: _Body) -> int:
    if inner.length < _SHORTEST_VECTOR:
        return 1
    moving = [x.dtype.real_dtype.size for x in body.elements if x.offset.factor(inner.counter)]
    width = processor.vector_width(min(moving, default=4), inner.length)
    if len(body.elements) > _MOST_ACCESSES_IN_WIDE_LOOPS:
        width = min(width, _WIDEST_LONG_BODY)
    # One vector of running totals would wait for each addition in turn.
    is_waiting = body.weight < 16 and any(not keeps(r, inner) for r in body.reductions)
    if isinstance(inner.extent, Index):  # What is left over is taken one by one.
        return 2 * width if is_waiting and width <= 8 and inner.length >= 16 * width else width
    fitting = (n for n in (4 * width, 2 * width) if n <= 64 and inner.length % n < width)
    return next(fitting, width) if is_waiting and inner.length >= 16 * width else width


def _is_copy(nest: Nest, inner: Axis) -> bool:
    match nest.body:
        case [Assign(Element() as target, Element() as source)]:
            steps = {x.offset.factor(inner.counter) for x in (target, source)}
            # A short loop lets a local array become registers, but takes longer to compile.
            is_outer = None not in (target.buffer.argument, source.buffer.argument)
            is_worth_it = inner.length >= _SHORTEST_COPY or (is_outer and len(nest.extents) == 1)
            return steps == {1} and is_worth_it
        case [Assign(Element() as target, Literal(value))]:
            is_zero = value == 0 and all(math.copysign(1, x) > 0 for x in (value.real, value.imag))
            return is_zero and target.offset.factor(inner.counter) == 1
    return False


def _is_transpose(nest: Nest, across: Axis, inner: Axis) -> bool:
    match nest.body:
        case [Assign(Element() as target, Element() as source)]:
            steps = target.offset.factor(inner.counter), source.offset.factor(across.counter)
            sides = across.extent, inner.extent
            is_wide = all(isinstance(n, int) and n >= _SHORTEST_TRANSPOSE for n in sides)
            return steps == (1, 1) and is_wide
    return False


def _tiled(plan: Schedule, body: _Body) -> Schedule:
    *outer, inner = plan.axes
    far = [x.offset for x in body.elements if abs(x.offset.stride(inner.counter)) >= 16]
    across = [axis for axis in outer if any(index.factor(axis.counter) == 1 for index in far)]
    if not across or inner.length <= 64:
        return plan
    axes = [*(axis for axis in outer if axis is not across[0]), across[0], inner]
    return plan._replace(axes=axes, crosses=True)


def _shared_out(plan: Schedule, body: _Body, discount: int) -> Schedule:
    size, weight = math.prod(axis.length for axis in plan.axes), body.weight * discount
    if not body.is_plain or size * weight < _LEAST_WORK_FOR_THREADS:
        return plan
    is_open = not all(isinstance(axis.extent, int) for axis in plan.axes)
    wanted = min(_ENOUGH_TASKS if is_open else _MOST_TASKS, size * weight // _LEAST_WORK_IN_A_TASK)

    def most_tasks(position: int) -> int:
        # Each task needs totals of its own for a reduction over the axis that they share out.
        axis = plan.axes[position]
        own = sum(most(output_size(r)) for r in body.reductions if not keeps(r, axis))
        is_tiled = plan.is_copy and plan.crosses and position >= len(plan.axes) - 2
        steps = plan.steps(position) // (_SHORTEST_TRANSPOSE if is_tiled else 1)
        count = max(1, min(wanted, steps, size // (16 * own) if own else size))
        return 1 << (count.bit_length() - 1)

    split = max(range(len(plan.axes)), key=lambda k: min(most_tasks(k), _ENOUGH_TASKS))
    least_size = _LEAST_WORK_FOR_THREADS // weight if is_open else 0
    return plan._replace(split=split, tasks=most_tasks(split), least_size=least_size)
