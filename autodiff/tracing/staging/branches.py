"""`if`, `and`, `or` and conditional expressions on a traced truth value, as a `Cond`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import Any

from autodiff.controlflow.cond import COND
from autodiff.graph.building import discard
from autodiff.graph.functions import give
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.tracing.errors import Signal, Site
from autodiff.tracing.prologue import MISSING
from autodiff.tracing.staging import rows
from autodiff.tracing.staging.forms import Form, Same
from autodiff.tracing.staging.passes import (
    Pass,
    Sharing,
    attempt,
    fill,
    may_stage,
    parts_of,
    widened,
)
from autodiff.tracing.staging.variables import Construct, Facts, bound, holding
from autodiff.tracing.trace import Location, current
from autodiff.tracing.values import Scalar

Side = Callable[[], object]


class _Raises(Signal):
    """A side raises whenever it runs. Its argument is that side's position."""


def branch(
    facts: Facts, then: FunctionType, otherwise: FunctionType, test: Any, raises: tuple[bool, bool]
) -> None:
    if type(test) is bool:
        (then if test else otherwise)()
    else:
        either_side(Construct.of("if", facts, then), test, (then, otherwise), raises)


def chosen(site: Site, test: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if test else otherwise()`."""
    if type(test) is bool:
        return then() if test else otherwise()
    result = holding(MISSING)
    sides = (lambda: result.set(then())), (lambda: result.set(otherwise()))
    either_side(Construct(site, [result]), test, sides)
    return bound(result.get())


def either_side(
    construct: Construct,
    test: Scalar,
    sides: Sequence[Side],
    raises: Sequence[bool] = (False, False),
) -> None:
    trace, site = current(), construct.site
    if may_stage(site):
        try:
            if raises[0] != raises[1]:
                raise _Raises(raises.index(True))
            if (obstacle := attempt(site, lambda: _stage(construct, test.tensor, sides))) is None:
                return
            if not trace.is_staging:
                trace.unrolled[site] = obstacle
        except _Raises as signal:
            failing = signal.args[0]
        else:
            failing = None
        if failing is not None:
            # A run that takes that side fails, and a careful trace then raises the real error.
            trace.demand(test.tensor if failing else ~test.tensor, "a branch that raises is taken")
            sides[1 - failing]()
            return
    sides[0 if test else 1]()


def _stage(construct: Construct, test: Tensor, sides: Sequence[Side]) -> None:
    passes = [Pass(construct, COND.open(test.graph)) for _ in sides]
    try:
        for position, (one, side) in enumerate(zip(passes, sides, strict=True)):
            try:
                with one.entered():
                    side()
            except Exception:
                raise _Raises(position) from None
        _complete(construct, test, passes)
    finally:
        for one in passes if sys.exception() else ():
            assert one.function is not None
            if one.function.owner is None:
                discard(one.function)


def _state(passes: list[Pass]) -> dict[Location, Form]:
    state = {}
    for location in passes[0].after | passes[1].after:
        first, second = (one.after.get(location, location.get()) for one in passes)
        state[location] = widened(location, Same(first), first, second)
    return state


def _complete(construct: Construct, test: Tensor, passes: list[Pass]) -> None:
    state, sharing, functions = _state(passes), Sharing(), []
    has_checks = any(one.scope.kept for one in passes)
    for one in passes:
        assert one.function is not None
        with one.entered():
            parts = parts_of(state, construct.site)
            sharing = sharing.union(Sharing.of(parts, one.scope))
            token = [one.after_checks(as_tensor(True))] if has_checks else []
        give(one.function, [*(part.tensor for part in parts), *token])
        functions.append(one.function)
    counts = {
        location: {rows.count_of(one.after.get(location, location.get())) for one in passes}
        for location, form in state.items()
        if isinstance(form, rows.Growing)
    }
    outputs = COND.complete(functions, [test], None).outputs if functions[0].results else []
    if has_checks:
        current().keep(outputs[-1])
    fill(state, outputs, sharing, construct)
    for location, found in counts.items():
        if len(found) == 1:
            location.get().held[0].count = found.pop()
