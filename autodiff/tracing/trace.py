"""One run of a user's function on traced values: its graph, its open scopes and its guards.

A *guard* is an op that fails unless a value is what it was when Python asked for it. A run that
fails for any reason is traced again, *carefully*: each op that may raise is computed at once, so
the user's code gets NumPy's own exception, at the line that causes it.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from autodiff.base.origins import user_line
from autodiff.base.specs import Array
from autodiff.graph.building import at_top
from autodiff.graph.tensor import Graph, Tensor
from autodiff.ops.base.conversion import from_array, peek
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import IDENTITY
from autodiff.ops.base.logic import equal, not_equal
from autodiff.ops.base.shaping import shape
from autodiff.tracing.errors import NotStageable, Restart, Site, TracingError
from autodiff.tracing.evaluation import Dependence, Evaluator, Failed, Unknown

CURRENT: ContextVar[Trace | None] = ContextVar("trace", default=None)
GUARD_FAILS = "a value differs from that in the traced call"


class Location(Hashable, Protocol):
    """Something that code can change: a variable, the elements of an array, or a container."""

    def get(self) -> Any: ...

    def set(self, value: Any) -> None: ...


@dataclass
class Plan:
    """What the traces of one function have learnt."""

    unstaged: dict[Site, str] = field(default_factory=dict)
    """The constructs that must run as plain Python, and why."""
    peeled: set[Site] = field(default_factory=set)
    """The loops whose first iteration runs as plain Python, since it is unlike the others."""
    seen: dict[Hashable, set[Any]] = field(default_factory=dict)
    """The values that each number outside has had. One that keeps changing becomes an input."""
    read_lists: set[Hashable] = field(default_factory=set)
    """The lists outside that the function reads, besides appending to them."""
    misses: int = 0
    """How often a run has failed a guard."""


@dataclass
class Caution:
    """What the restarts of one call have learnt."""

    is_careful: bool = False
    """Nothing is staged, and each op that may raise is computed at once."""
    merges_overlaps: bool = False
    """Arrays that come in sharing memory are views of one cell."""


@dataclass(eq=False)
class Scope:
    """The function itself, or one pass through a branch or a loop that is being staged."""

    parent: Scope | None = None
    site: Site | None = None
    before: dict[Location, Any] = field(default_factory=dict)
    """What each location that has changed in here held at first."""
    kept: list[Tensor] = field(default_factory=list)
    """Tensors that must be computed though nothing may use them, since that may raise."""
    born: dict[int, Any] = field(default_factory=dict)
    """The containers and objects that are sure to have been made in here, by their ids."""
    demanded: dict[Hashable, Any] = field(default_factory=dict)
    is_open: bool = True

    def outward(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent


class Trace:
    def __init__(self, graph: Graph, plan: Plan, caution: Caution, hooks: Any) -> None:
        """`hooks` is the module that converted code calls, which lies above this one."""
        self.graph, self.plan, self.caution, self.hooks = graph, plan, caution, hooks
        self.apply: Callable[..., Any] = hooks.apply
        self.top = self.scope = Scope()
        self.evaluator = Evaluator()
        self.outside_objects: dict[int, Any] = {}
        """Those that were there before the call, and that no guard sees into."""
        self.frozen: dict[int, tuple[Any, Site]] = {}
        """The containers that staging has copied, and that therefore may not change."""
        self.dicts_of_objects: dict[int, Any] = {}
        """The `__dict__`s of objects outside. Their attributes would not see a change to these."""
        self.unrolled: dict[Site, str] = {}
        self.unrolled_within: dict[Site, str] = {}
        """Those inside a staged construct. Outside it they might be staged."""
        self.has_rows = False
        self.has_promoted = False
        """Staging has made a float of an integer, which may be the cause of an error."""
        self.has_shown_slopes = False
        """A differentiated value has become text."""
        self.has_acted = False
        """Something has been done outside, so the trace cannot begin again."""
        self.names: dict[Tensor, str] | None = None
        """The first variable to hold each tensor, if a picture or a formula wants to know."""
        self.peeked: set[Tensor] = set()
        """Those whose values Python has taken, with a guard or without."""
        self.is_dry = False
        """The graph is only to be looked at, so what is deferred is never done."""
        self.memory: dict[Hashable, Any] = {}
        """What a construct's last staging found out, to spare the next one some passes."""
        self.guards = 0
        self.single_use: str | None = None
        """Why the graph holds for this call alone."""
        self.refusal: TracingError | None = None
        self.is_suspended = False
        """Code that we cannot see is running, on plain values."""
        self._sources: list[Tensor] = []
        self._dependence = Dependence(())
        self._reach = Dependence((), through_all=True)
        self._checked = 0

    @property
    def is_staging(self) -> bool:
        return self.scope is not self.top

    def refuse(self, message: str) -> NoReturn:
        """A staged side may never run, so only a plain one can refuse. No handler can undo it."""
        if self.is_staging:
            raise NotStageable(message)
        error = TracingError(f"{message}\n  at {user_line()}")
        self.refusal = self.refusal or error
        raise error

    def unstage(self, site: Site, reason: str) -> NoReturn:
        """A construct that was staged turns out to mean something else."""
        if site.kind in ("for", "while") and site not in self.plan.peeled:
            self.plan.peeled.add(site)
        elif site in self.plan.unstaged:
            self.caution.is_careful = True
        else:
            self.plan.unstaged[site] = f"{reason}, at {user_line()}"
        raise Restart

    def take_care(self) -> None:
        if not self.caution.is_careful:
            self.caution.is_careful = True
            raise Restart

    def use_once(self, reason: str) -> None:
        self.single_use = self.single_use or f"{reason}, at {user_line()}"

    def note(self, location: Location) -> None:
        """Call this before changing a location that may be older than the open scope."""
        if self.is_staging and location not in self.scope.before:
            self.scope.before[location] = location.get()

    def store(self, location: Location, value: Any) -> None:
        self.note(location)
        location.set(value)

    def made(self, thing: Any) -> Any:
        if self.is_staging:
            self.scope.born[id(thing)] = thing
        return thing

    def is_older(self, thing: Any) -> bool:
        """Whether changing it would outlast a pass that is being staged."""
        return self.is_staging and id(thing) not in self.scope.born

    def keep(self, tensor: Tensor) -> Tensor:
        """What is kept is an op, and one with functions computes only the outputs that are used."""
        self.scope.kept.append(
            IDENTITY(tensor)
            if len(tensor.op.outputs) > 1 or tensor.op.definition.owns_functions
            else tensor
        )
        return tensor

    def demand(self, condition: Tensor, message: str) -> None:
        """Make a run fail unless the condition holds throughout."""
        if (known := peek(condition)) is None or not known.all():
            self.keep(require(condition, condition, message))

    def demand_once(
        self, parts: tuple[Any, ...], condition: Callable[[], Tensor], message: str
    ) -> None:
        """The same, unless it has been demanded of these tensors and numbers on the way here."""
        key = message, *(x if type(x) is int else id(x) for x in parts)
        if self.caution.is_careful or not any(key in x.demanded for x in self.scope.outward()):
            self.demand(condition(), message)
            self.scope.demanded[key] = parts

    def check(self, results: Sequence[Tensor]) -> None:
        """In a careful trace, compute these and what has been kept. What fails is forgotten."""
        if not self.caution.is_careful or self.is_staging:
            return
        kept = self.top.kept
        try:
            for tensor in [*kept[self._checked :], *results]:
                self.evaluator.value(tensor)
        except Failed:
            del kept[self._checked :]
            raise
        except Unknown:
            pass
        self._checked = len(kept)

    def constant(self, array: Array) -> Tensor:
        """At the top of the graph, where every scope can use it."""
        with at_top(self.graph):
            return from_array(array)

    def can_tell(self, tensor: Tensor) -> bool:
        try:
            self.evaluator.value(tensor)
        except (Unknown, Failed):
            return False
        return True

    def peek(self, tensor: Tensor) -> Array:
        """The tensor's value in this call, with no guard."""
        self.peeked.add(tensor)
        try:
            return self.evaluator.value(tensor)
        except Unknown:
            if self.is_staging:
                raise NotStageable("Python needs a value that changes as it runs") from None
            self.refuse("Python needs the value of a tensor, which only a session has.")
        except Failed as failure:
            if self.is_staging:
                raise NotStageable(str(failure)) from None
            self.take_care()
            self.refuse(f"An operation fails: {failure}")

    def guarded(self, tensor: Tensor) -> Array:
        """Its value. The graph holds from here on only for that value."""
        value = self.peek(tensor)
        if peek(tensor) is None:
            if not tensor.spec.is_static:
                self.guarded(shape(tensor))
            same = self.constant(value.copy())
            is_same = equal(tensor, same)
            if (value != value).any():
                is_same |= not_equal(tensor, tensor) & not_equal(same, same)
            self.demand(is_same, GUARD_FAILS)
            self.guards += 1
        return value

    @contextmanager
    def differentiating(self, sources: Sequence[Tensor]) -> Iterator[None]:
        """Meanwhile, what depends on the sources may not be taken for a constant."""
        outer = self._sources, self._dependence, self._reach
        self._sources = [*self._sources, *sources]
        self._dependence = Dependence(self._sources)
        self._reach = Dependence(self._sources, through_all=True)
        try:
            yield
        finally:
            self._sources, self._dependence, self._reach = outer

    @contextmanager
    def undifferentiated(self, arguments: Sequence[Tensor]) -> Iterator[None]:
        """For a function that brings its own derivative by these."""
        outer, self._dependence = self._dependence, Dependence(self._sources, ends=arguments)
        try:
            yield
        finally:
            self._dependence = outer

    def is_differentiated(self, tensor: Tensor) -> bool:
        return bool(self._sources) and tensor in self._dependence

    def is_steady(self, tensor: Tensor) -> bool:
        """Whether it will likely be the same in the next call, as a mask of the data is."""
        return self.plan.misses < 2 and tensor not in self._reach and self.can_tell(tensor)

    @contextmanager
    def suspended(self, is_suspended: bool = True) -> Iterator[None]:
        outer, self.is_suspended = self.is_suspended, is_suspended
        try:
            yield
        finally:
            self.is_suspended = outer


def current() -> Trace:
    if (trace := CURRENT.get()) is None:
        raise TracingError(
            "A value or a function from inside a transformed function is used after its call has "
            f"ended, or in another thread. Return the value instead.\n  at {user_line()}"
        )
    return trace
