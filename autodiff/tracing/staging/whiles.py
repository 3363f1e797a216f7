"""A loop's body as a `While`.

The body is passed through until nothing new is learnt: which locations change, their forms, and
which arrays may share memory. The last pass is then right for every iteration.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.specs import Spec
from autodiff.controlflow.while_loop import WHILE
from autodiff.graph.building import building_in, discard
from autodiff.graph.functions import PARAMETER, give
from autodiff.graph.tensor import Function, Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import with_shape
from autodiff.tracing import nests
from autodiff.tracing.cells import Cell, Lost
from autodiff.tracing.errors import NotStageable
from autodiff.tracing.staging import forms, rows
from autodiff.tracing.staging.forms import Form, Part, Same
from autodiff.tracing.staging.passes import Pass, Sharing, fill, parts_of, widened
from autodiff.tracing.staging.variables import Construct, Variable
from autodiff.tracing.trace import Location, current
from autodiff.tracing.values import is_number

_MOST_PASSES = 12


class Loop(NamedTuple):
    construct: Construct
    goes_on: Callable[[Tensor], Tensor]
    """From the number of the iteration."""
    step: Callable[[Tensor], None]
    runs: bool
    """Whether it is sure to have an iteration."""
    trip_count: int | None = None
    read: tuple[Any, ...] = ()
    """The lists that it goes through, which must stay as they are."""


class Staging:
    def __init__(self, loop: Loop) -> None:
        self._loop, self._site, self._trace = loop, loop.construct.site, current()
        self._state: dict[Location, Form] = self._expected()
        self._sharing = Sharing()
        self._fresh = [x for x in loop.construct.variables if forms.is_absent(x.get())]
        """The variables that have no value yet, so that no iteration may read an earlier one's."""

    def _expected(self) -> dict[Location, Form]:
        """A guess that spares a pass. To carry what does not change does no harm."""
        counted = [
            x
            for x in self._loop.construct.variables
            if is_number(x.get()) and type(x.get()) is not bool
        ]
        written = [
            x
            for x in self._trace.memory.get(self._site, ())
            if x.scope.is_open and isinstance(x.content, Tensor)
        ]
        state: dict[Location, Form] = {x: forms.Number.of(x.get()) for x in counted}
        return state | {cell: forms.Content.of(cell.content) for cell in written}

    def run(self) -> None:
        for _ in range(_MOST_PASSES):
            initial = parts_of(self._state, self._site)
            body = WHILE.open(
                self._trace.graph, [x for form in self._state.values() for x in form.specs()]
            )
            try:
                if self._is_last_pass(body, initial):
                    return
            finally:
                if body.owner is None:
                    discard(body)
        raise NotStageable("each iteration changes something new")

    def _is_last_pass(self, body: Function, initial: list[Part]) -> bool:
        loop, one = self._loop, Pass(self._loop.construct, body)
        assumed = self._sharing.union(Sharing.of(initial))
        with one.entered():
            fill(self._state, body.parameters, assumed, loop.construct)
            counts = {
                x: rows.count_of(x.get())
                for x, form in self._state.items()
                if isinstance(form, rows.Growing)
            }
            predicate = loop.goes_on(body.counter)
            loop.step(body.counter)
            if self._learns_forms(one):
                self._sharing = Sharing()
                return False
            final: dict[Location, Form] = {
                x: widened(x, Same(before), before, x.get())
                for x in self._fresh
                for before in [one.scope.before[x]]
            }
            parts, extra = parts_of(self._state, self._site), parts_of(final, self._site)
            self._sharing = Sharing.of(parts, one.scope)
            if assumed.union(self._sharing) != assumed:
                self._sharing = assumed.union(self._sharing)
                return False
            leaving = Sharing.of(parts + extra, one.scope)
        outputs = self._complete(
            one, predicate, initial + parts_of(final, self._site), parts + extra
        )
        lengths = {x: self._count_after(x, start, one) for x, start in counts.items()}
        fill(
            self._state | final,
            outputs,
            leaving if loop.runs else leaving.union(assumed),
            loop.construct,
        )
        for location, count in lengths.items():
            location.get().held[0].count = count
        return True

    def _learns_forms(self, one: Pass) -> bool:
        old = dict(self._state)
        for location, before in one.scope.before.items():
            if isinstance(location, nests.Contents) and any(
                location.owner is x for x in self._loop.read
            ):
                raise NotStageable("it changes the list that it goes through")
            if isinstance(location, Variable) and location in self._fresh:
                continue
            form = old.get(location) or Same(before)
            if (new := widened(location, form, before, location.get())) is not form:
                self._state[location] = new
        self._trace.memory[self._site] = [
            x
            for x, form in self._state.items()
            if isinstance(x, Cell) and isinstance(form, forms.Content)
        ]
        return not nests.is_same(old, self._state)

    def _complete(
        self, one: Pass, predicate: Tensor, initial: list[Part], following: list[Part]
    ) -> list[Tensor]:
        body = one.function
        assert body is not None
        arguments, results = [x.tensor for x in initial], [x.tensor for x in following]
        with building_in(body):
            for first, later in list(zip(arguments, results, strict=True))[len(body.parameters) :]:
                sizes = None if first.spec.rank != later.spec.rank else later.spec.shape
                body.parameters.append(
                    PARAMETER(
                        spec=Spec(first.dtype, _joined(first.spec.shape, sizes)), name="state"
                    )
                )
            pairs = zip(results, body.parameters, strict=True)
            results = [y if y.spec.depth else with_shape(y, x.spec.shape) for y, x in pairs]
            if one.scope.kept:
                body.parameters.append(PARAMETER(spec=Spec(dtypes.bool, ()), name="checked"))
                results.append(one.after_checks(body.parameters[-1]))
        arguments += [as_tensor(True)] if one.scope.kept else []
        give(body, results, predicate)
        body.names = self._names(len(results))
        outputs = WHILE.complete([body], arguments, None).outputs[1:]
        if one.scope.kept:
            self._trace.keep(outputs[-1])
        return outputs

    def _names(self, count: int) -> list[str]:
        names = [
            getattr(x, "name", "") or "array"
            for x, form in self._state.items()
            for _ in form.specs()
        ]
        return names + ["last"] * (count - len(names))

    def _count_after(self, location: Location, start: rows.Count, one: Pass) -> rows.Count:
        entry, end = (
            rows.count_of(location.get()),
            rows.count_of(one.after.get(location, location.get())),
        )
        if self._loop.trip_count is None or end.origin is not start.origin:
            return rows.Count(object(), 0)
        return entry._replace(added=entry.added + end.added * self._loop.trip_count)


def _joined(first: Any, later: Any) -> Any:
    return tuple(a if a == b else None for a, b in zip(first, later, strict=True))


def spend(sources: tuple[Any, ...], lost: Lost) -> None:
    """A staged loop has taken the items of these iterators."""
    for source in sources:
        if hasattr(source, "begun"):
            source.begun = lost
