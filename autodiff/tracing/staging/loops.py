"""`for`, `while` and list comprehensions: staged if they can be, and else run by Python.

A loop whose first iteration is unlike the others, as when a sum starts from `None`, is *peeled*:
Python runs that one, and the rest is staged.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from autodiff.graph.tensor import Tensor
from autodiff.tracing.cells import Lost
from autodiff.tracing.errors import Site
from autodiff.tracing.integers import LARGEST, Span
from autodiff.tracing.staging import rows
from autodiff.tracing.staging.branches import chosen, either_side
from autodiff.tracing.staging.passes import attempt, may_stage
from autodiff.tracing.staging.sequences import LEAST_ITEMS_TO_STACK, Indexed, indexed
from autodiff.tracing.staging.variables import Construct, Facts, holding, site_of
from autodiff.tracing.staging.whiles import Loop, Staging, spend
from autodiff.tracing.trace import current
from autodiff.tracing.values import Scalar, number_tensor

_LEAST_ITERATIONS_TO_STAGE = 4
Stops = Callable[[], tuple[Any, ...]]


def _goes_on(stops: Stops) -> Any:
    flags = [flag for flag in stops() if flag is not False]
    if not flags or any(flag is True for flag in flags):
        return not flags
    return Scalar(~functools.reduce(lambda a, b: a | b, map(number_tensor, flags)), True)


def _is_numpys(block: Any) -> bool:
    """Its own loops go over axes and pieces, which must stay views."""
    return bool(block.__globals__["__name__"] == "autodiff.numpy")


def _staged_or_peeled(site: Site, stage: Callable[[], None], peel: Callable[[], bool]) -> bool:
    """Whether the loop is done. `peel` runs an iteration, and says whether any are left."""
    trace = current()
    obstacle = None if site in trace.plan.peeled else attempt(site, stage)
    if obstacle is None and site not in trace.plan.peeled:
        return True
    if not peel() or (obstacle := attempt(site, stage)) is None:
        return True
    if trace.is_staging:
        trace.unrolled_within[site] = obstacle
    else:
        trace.unrolled[site] = obstacle
    return False


def while_loop(facts: Facts, test: FunctionType, body: FunctionType, stops: Stops) -> None:
    going = holding(test())
    construct = Construct.of("while", facts, body).including(going)
    site = construct.site

    def step(_: Tensor | None = None) -> None:
        body()
        going.set(chosen(site._replace(kind="test"), _goes_on(stops), test, lambda: False))

    def stage() -> None:
        Staging(
            Loop(construct, lambda _: number_tensor(going.get()), step, going.get() is True)
        ).run()

    def peel() -> bool:
        if not going.get():
            return False
        step()
        return going.get() is not False

    if going.get() is False or (
        not _is_numpys(body) and may_stage(site) and _staged_or_peeled(site, stage, peel)
    ):
        return
    while going.get():
        step()


class _For:
    def __init__(self, construct: Construct, body: Callable[[Any], None], stops: Stops) -> None:
        self._construct, self._body, self._stops, self._done = construct, body, stops, 0

    def run(self, items: Any, iterable: Callable[[Any], Iterable[Any]], least: float) -> None:
        site = self._construct.site
        sequence = indexed(items, site) if may_stage(site) else None
        is_short = sequence is not None and type(sequence.length) is int and sequence.length < least
        if sequence and not is_short and self._is_staged(sequence):
            return spend(sequence.sources, Lost(site))
        rest = itertools.islice(iterable(items), self._done, None)
        return self._unrolled(rest, is_short or not isinstance(items, Iterator))

    def _is_staged(self, sequence: Indexed) -> bool:
        site = self._construct.site
        return _staged_or_peeled(site, lambda: self._stage(sequence), lambda: self._peel(sequence))

    def _unrolled(self, items: Iterator[Any], is_finite: bool) -> None:
        """Inside a staged loop no guard can tell whether to stop, so each iteration is a branch."""
        construct, trace = self._construct, current()
        while True:
            going = _goes_on(self._stops)
            is_branch = type(going) is not bool and is_finite and trace.is_staging
            if not (is_branch or going) or (item := next(items, self)) is self:
                return
            if is_branch:
                sides = functools.partial(self._body, item), lambda: None
                either_side(
                    construct._replace(site=construct.site._replace(kind="test")), going, sides
                )
            else:
                self._body(item)

    def _peel(self, sequence: Indexed) -> bool:
        if not sequence.length > 0:
            return False
        self._done = 1
        self._body(sequence.item(0))
        return _goes_on(self._stops) is not False

    def _stage(self, sequence: Indexed) -> None:
        length, done = sequence.length - self._done, self._done
        most = length if type(length) is int else length.span.high
        limit = number_tensor(length, np.dtype(np.int64))

        def goes_on(counter: Tensor) -> Tensor:
            going = _goes_on(self._stops)
            return counter < limit if going is True else (counter < limit) & number_tensor(going)

        def step(counter: Tensor) -> None:
            span = Span.of_unknown(counter, 0, min(max(most - 1, 0), LARGEST // 4))
            index: Any = Scalar(counter, True, span)
            self._body(sequence.item(index + done))

        runs = type(length) is int and length > 0 and _goes_on(self._stops) is True
        trip_count = length if type(length) is int and not self._stops() else None
        Staging(Loop(self._construct, goes_on, step, runs, trip_count, sequence.sources)).run()


def for_loop(facts: Facts, body: FunctionType, items: Any, stops: Stops) -> None:
    loop = _For(Construct.of("for", facts, body), body, stops)
    loop.run(
        items,
        current().hooks.iterable,
        math.inf if _is_numpys(body) else _LEAST_ITERATIONS_TO_STAGE,
    )


def comprehension(
    place: tuple[int, int], items: Any, for_item: Callable[[Any], list[Any]]
) -> list[Any]:
    trace = current()
    result: list[Any] = trace.made([])

    def body(item: Any) -> None:
        for value in rows.open_list(for_item(item)):
            rows.append(result, value)

    loop = _For(Construct(site_of("for", place, for_item), []), body, tuple)
    loop.run(
        items, trace.hooks.iterable, math.inf if _is_numpys(for_item) else LEAST_ITEMS_TO_STACK
    )
    return result
