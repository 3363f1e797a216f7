"""Cuts the body of a loop into the few ops that index, and the stages between those.

A stage does the same to patterns in every iteration. So it is searched once, with a column for each
element that enters it, and an iteration then costs one product with the matrix that this gave.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field

from autodiff.gradients.sweep import Paths
from autodiff.graph.functions import exits, functions_of
from autodiff.graph.tensor import Function, Operation, Tensor
from autodiff.transforms.facts import Fact, patterns_in, with_patterns
from autodiff.transforms.forward import in_turn, is_alias
from autodiff.transforms.patterns import Pattern, diagonal, rows_between, stacked


class Summary:
    """What leaves a stage, in terms of what enters it."""

    def __init__(self, leaving: Sequence[Fact]) -> None:
        patterns = patterns_in(leaving)
        self._leaving, self._matrix = leaving, stacked(patterns) if patterns else None
        self._ends = list(itertools.accumulate((x.shape[0] for x in patterns), initial=0))

    def applied(self, entering: Sequence[Fact]) -> Sequence[Fact]:
        if self._matrix is None:
            return self._leaving
        product = self._matrix @ stacked(patterns_in(entering))
        parts = (rows_between(product, *bounds) for bounds in itertools.pairwise(self._ends))
        return [with_patterns(fact, lambda _: next(parts)) for fact in self._leaving]


def width_of(entering: Sequence[Fact]) -> int:
    return sum(pattern.shape[0] for pattern in patterns_in(entering))


def on_own_columns(entering: Sequence[Fact]) -> list[Fact]:
    """The same values, as if each of their elements were one of x."""
    width, taken = width_of(entering), 0

    def own(pattern: Pattern) -> Pattern:
        nonlocal taken
        taken += pattern.shape[0]
        return diagonal(pattern.shape[0], taken - pattern.shape[0], width)

    return [with_patterns(fact, own) for fact in entering]


@dataclass(eq=False)
class Stage:
    ops: list[Operation]
    inlets: list[Tensor]
    """The floats from outside it whose patterns, shapes or zeros may differ among iterations."""
    switches: list[Tensor]
    """The booleans whose values may."""
    outlets: list[Tensor]
    """Those that are used outside it, or whose shapes may be."""
    summaries: dict[Hashable, Summary | None] = field(default_factory=dict)
    """One for each outline of the inlets and value of the switches that has been met."""


Step = Stage | Operation


def steps_of(function: Function, paths: Paths, changes: Callable[[Tensor], bool]) -> list[Step]:
    """`changes` tells a tensor whose value is known in an iteration, but not in all at once.

    A wrong answer from it costs only time or entries, since a stage is searched with no more
    knowledge than its summary is filed under.
    """
    ops = in_turn(paths.ops[function], paths)
    inputs = {op: [original_of(x, paths) for x in _inputs(op)] for op in ops}
    levels: dict[Operation, int] = {}
    groups, leaving = defaultdict[int, list[Operation]](list), _leaving(function, paths)
    for op in ops:
        # Stages have the odd levels. What comes from outside the function is at 0.
        own = {x: levels.get(x.op, 0) for x in inputs[op]}
        highest = max(own.values(), default=0)
        # A list from outside the stages may be as long as the loop.
        has_list = any(x.spec.depth and x in paths and level % 2 == 0 for x, level in own.items())
        has_index = any(x.dtype.is_integer and changes(x) for x in own)
        is_alone = has_list or has_index or (is_alias(op) and highest % 2 == 0)
        levels[op] = highest + (highest % 2 == is_alone)
        groups[levels[op]].append(op)
        leaving.update(x for x, level in own.items() if level != levels[op])

    def stage(level: int) -> Stage:
        used = dict.fromkeys(x for op in groups[level] for x in inputs[op])
        outer = [x for x in used if levels.get(x.op) != level]
        made = (y for op in groups[level] for y in op.outputs if y in paths)
        return Stage(
            groups[level],
            [x for x in outer if x.dtype.is_inexact and (x in paths or changes(x))],
            [x for x in outer if x.dtype.is_bool and not x.spec.depth and changes(x)],
            [y for y in made if y in leaving or not (y.spec.is_static or y.spec.depth)],
        )

    return [step for k in sorted(groups) for step in ([stage(k)] if k % 2 else groups[k])]


def _inputs(op: Operation) -> Iterable[Tensor]:
    if op.definition.differentiated_as is not None:
        return [op.inputs[op.definition.differentiated_as]]
    return [*op.inputs, *(x for function in functions_of(op) for x in function.captures)]


def _leaving(function: Function, paths: Paths) -> set[Tensor]:
    return {original_of(x, paths) for x in (*function.results, *exits(function).values())}


def original_of(tensor: Tensor, paths: Paths) -> Tensor:
    """The tensor whose value and derivative this one has."""
    while tensor in paths.originals and tensor not in paths.xs:
        tensor = paths.originals[tensor]
    return tensor
