"""One pass through a branch or a loop's body, and how what it changes gets out.

A pass runs the user's block in a function of the graph, notes each location that changes, and then
puts all of them back. So it can be repeated or dropped.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from autodiff.base.origins import Line
from autodiff.graph.building import building_in
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.identities import IDENTITY
from autodiff.tracing import nests
from autodiff.tracing.cells import Cell
from autodiff.tracing.errors import NotStageable, Site
from autodiff.tracing.staging import forms, rows
from autodiff.tracing.staging.forms import Form, Gone, Part, Same, Supply
from autodiff.tracing.staging.variables import Construct, Maybe, Variable
from autodiff.tracing.trace import Location, Scope, current

NO_SITE = Site("list", Line("", 0))
"""For doubts that no one construct has raised."""


class Pass:
    def __init__(self, construct: Construct, function: Function | None) -> None:
        trace = current()
        if any(scope.site == construct.site for scope in trace.scope.outward()):
            trace.unstage(construct.site, "it calls itself")
        self.function, self.scope = function, Scope(trace.scope, construct.site)
        self.scope.before.update({x: x.get() for x in construct.variables})
        self.after: dict[Location, Any] = {}

    @contextmanager
    def entered(self) -> Iterator[None]:
        """It may be entered again, and then goes on from where it was."""
        trace, scope = current(), self.scope
        outer, trace.scope, scope.is_open = trace.scope, scope, True
        for location, value in self.after.items():
            location.set(value)
        try:
            with building_in(self.function) if self.function else nullcontext():
                yield
        finally:
            self.after = {location: location.get() for location in scope.before}
            for location, value in scope.before.items():
                location.set(value)
            trace.scope, scope.is_open = outer, False

    def after_checks(self, tensor: Tensor) -> Tensor:
        """The tensor, once all that may raise in here has been computed."""
        with control_dependencies(self.scope.kept):
            return IDENTITY(tensor)


def may_stage(site: Site) -> bool:
    """A careful trace stages only where it has no values, as in the function of a solver."""
    trace = current()
    if site in trace.plan.unstaged:
        trace.unrolled.setdefault(site, trace.plan.unstaged[site])
        return False
    return trace.is_staging or not (trace.caution.is_careful or site in trace.unrolled)


def attempt(site: Site, stage: Callable[[], object]) -> str | None:
    """Why the construct could not be staged, or None if it was."""
    trace = current()
    frozen = dict(trace.frozen)
    try:
        stage()
    except NotStageable as obstacle:
        reason = str(obstacle)
    except Exception as error:
        reason = f"staging it raises {type(error).__name__}: {error}"
    else:
        return None
    trace.frozen = frozen
    return reason


def widened(location: Location, form: Form, before: Any, value: Any) -> Form:
    """The form of a location that held `before`, once it also fits `value`."""
    if isinstance(form, Same) and forms.are_identical(form.value, value):
        return form
    if isinstance(location, Cell):
        return forms.joined(forms.Content.of(before) if isinstance(form, Same) else form, value)
    if isinstance(location, Variable):
        return _of_variable(location, form, before, value)
    new = forms.joined(form, value)
    is_list = isinstance(location, nests.Contents) and type(location.owner) is list
    if is_list and isinstance(new, Gone) and not isinstance(form, rows.Growing):
        new = rows.Growing.of([before, value])
    if isinstance(new, Gone):
        raise NotStageable(
            "it changes a container or an outside value in a way that has no tensors"
        )
    return new


def _of_variable(variable: Variable, form: Form, before: Any, value: Any) -> Form:
    is_partial = any(forms.is_absent(x) or type(x) is Maybe for x in (before, value))
    if not is_partial or isinstance(form, Gone | forms.Perhaps):
        return forms.joined(form, value)
    present = [
        x.value if type(x) is Maybe else x for x in (before, value) if not forms.is_absent(x)
    ]
    if variable.is_private or not present:
        return Gone()
    start = forms.general(present[0]) if isinstance(form, Same) else form
    return forms.perhaps(functools.reduce(forms.joined, present, start))


def parts_of(state: dict[Location, Form], site: Site) -> list[Part]:
    """The tensors for what the locations hold now."""
    return [part for location, form in state.items() for part in form.parts(location.get(), site)]


class Sharing(NamedTuple):
    """Which parts may share memory: with each other, by their positions, and with older cells."""

    pairs: frozenset[tuple[int, int]] = frozenset()
    older: frozenset[tuple[int, Cell]] = frozenset()

    @classmethod
    def of(cls, parts: Sequence[Part], inner: Scope | None = None) -> Sharing:
        families = {
            k: {x for cell in part.cells for x in cell.family()}
            for k, part in enumerate(parts)
            if part.cells
        }
        pairs = [
            (i, j)
            for i, j in itertools.combinations(families, 2)
            if not families[i].isdisjoint(parts[j].cells)
            or not families[j].isdisjoint(parts[i].cells)
        ]
        older = [(k, x) for k, family in families.items() for x in family if x.scope is not inner]
        return cls(frozenset(pairs), frozenset(older))

    def union(self, other: Sharing) -> Sharing:
        return Sharing(self.pairs | other.pairs, self.older | other.older)


def fill(
    state: dict[Location, Form],
    tensors: Iterable[Tensor],
    sharing: Sharing,
    construct: Construct,
) -> None:
    """Make the locations hold values that are built from these tensors."""
    trace, supply = current(), Supply(construct.site, list(tensors))
    for location, form in state.items():
        value = form.built(supply)
        if isinstance(location, Cell):
            location.replace(value)
        elif isinstance(location, Variable) and location in construct.variables:
            location.set(value)  # A construct around this one has noted it, if it is older.
        elif isinstance(location, nests.Contents) and not trace.is_older(location.owner):
            location.set(value)
        else:
            trace.store(location, value)
    for i, j in sharing.pairs:
        supply.cells[i].relate([supply.cells[j]], construct.site)
    for k, cell in sharing.older:
        supply.cells[k].relate([cell], construct.site)
