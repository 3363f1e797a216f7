"""What `grad`, `jit` and their kin return: a function that keeps its traces and reuses them."""

from __future__ import annotations

import functools
import sys
import threading
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

from autodiff.base.origins import user_line
from autodiff.compiler.executable import chosen_backend
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import control_dependencies, graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.identities import IDENTITY
from autodiff.runtime.compiling import c_source_of, source_of
from autodiff.runtime.explanation import Explanation, explain
from autodiff.tracing import nests
from autodiff.tracing.calling import Call, Raised, completed, outcome_of, tracing, users_frames
from autodiff.tracing.epilogue import Exporter
from autodiff.tracing.errors import Site
from autodiff.tracing.outside import MeetsTensor, Role, outside
from autodiff.tracing.plain import adopted
from autodiff.tracing.python.calls import Callback, call
from autodiff.tracing.staging.sealed import to_tensors
from autodiff.tracing.trace import CURRENT, Caution, Plan
from autodiff.tracing.versions import Miss, Version, rewind

__all__ = ["TransformedFunction"]

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result", covariant=True)
_MOST_VERSIONS = 8
_MOST_MISSES_TO_COMPILE = 16
"""After so many failed guards, a new trace is compiled only once its runs have paid for that."""


class Transform:
    """What is made of the function. This one leaves it as it is."""

    name = "jit"

    def role(self, position: int | None) -> Role:
        return Role.ARGUMENT

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return call(function, *args, **kwargs)


class TracedExplanation(Explanation):
    unstaged: dict[Site, str]
    """The branches and loops that Python ran, and why."""
    guards: int
    """How many values the graph takes to be as they were."""
    single_use: str | None
    """Why each call is traced anew, if it is."""


class TransformedFunction(Generic[Parameters, Result]):
    """What `grad`, `jit` and their kin return. It is safe in threads, and it pickles."""

    def __init__(
        self, function: Callable[..., Any], transform: Transform, backend: str | None
    ) -> None:
        if not callable(function):
            raise TypeError(
                f"{transform.name} takes a function, not {function!r}.\n  at {user_line()}"
            )
        functools.update_wrapper(self, function, updated=())
        self._function, self._transform, self._backend = (
            function,
            transform,
            backend and chosen_backend(backend),
        )
        self._versions: tuple[Version, ...] = ()
        self._plan, self._lock = Plan(), threading.RLock()

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        result: Result
        if CURRENT.get() is not None:
            return Callback(self._within_trace)(*args, **kwargs)  # type: ignore[no-any-return]
        try:
            for version in self._versions:
                if (found := version.prologue(args, kwargs)) is not None:
                    try:
                        result = version.again(*found)
                    except Miss:
                        continue
                    if version is not self._versions[0]:
                        self._keep(version)
                    return result
            result = self._anew(args, kwargs)
        except Exception as error:
            error.__traceback__ = users_frames(error.__traceback__)
            raise
        return result

    def _within_trace(self, /, *args: Any, **kwargs: Any) -> Any:
        world = outside()
        is_older = id(self) in world.slots
        function = (
            world.take(self._function, world.prologue.root(self._function))
            if is_older
            else self._function
        )
        return self._transform(function, *adopted((args, kwargs)))

    def _role(self, position: int | None) -> Role:
        own, inner = self._transform.role(position), self._function
        if not isinstance(inner, TransformedFunction) or own is Role.DIFFERENTIATED:
            return own
        return max(own, inner._role(position), key=list(Role).index)  # noqa: SLF001

    def _call(self, args: Any, kwargs: Any) -> Call:
        count = len(args)
        return Call(
            self,
            lambda k: max(
                (self._role(k), self._role(None if k is None else k - count)), key=list(Role).index
            ),
            args,
            kwargs,
        )

    def _keep(self, version: Version) -> None:
        self._versions = (version, *(x for x in self._versions if x is not version))[
            :_MOST_VERSIONS
        ]

    def _traced(self, args: Any, kwargs: Any, caution: Caution) -> tuple[Version, Any, list[Any]]:
        backend = chosen_backend(self._backend or _backend_of(self._function))
        is_restless = backend == "native" and self._plan.misses > _MOST_MISSES_TO_COMPILE

        def attempt() -> tuple[Version, Any, list[Any]]:
            with tracing(None, self._plan, caution) as world:
                outcome = outcome_of(self._call(args, kwargs), world)
                error = outcome.error if type(outcome) is Raised else None
                version = Version(
                    world, None if error else outcome, "auto" if is_restless else backend
                )
                return version, error, list(world.rewinds.values())

        with self._lock:
            return completed(attempt)  # type: ignore[no-any-return]

    def _anew(self, args: Any, kwargs: Any) -> Any:
        self._plan.misses += any(x.prologue(args, kwargs) for x in self._versions)
        caution = Caution()
        while True:
            try:
                version, error, rewinds = self._traced(args, kwargs, caution)
                first, version.first = version.first, ([], [])
                result = version.run(*first)
                break
            except MeetsTensor:
                return self._in_users_graph(args, kwargs)
            except Miss as miss:
                if caution.is_careful:
                    raise miss.__cause__ or miss from None
                rewind(rewinds)
                caution.is_careful = True
        if error:
            raise error
        if not version.single_use:
            self._keep(version)
        return result

    def _in_users_graph(self, args: Any, kwargs: Any) -> Any:
        graph, plan, caution = (
            graph_of(nests.leaves((args, kwargs), nests.is_record)) or get_default_graph(),
            Plan(),
            Caution(),
        )

        def attempt() -> Any:
            with tracing(graph, plan, caution) as world:
                if type(outcome := outcome_of(self._call(args, kwargs), world)) is Raised:
                    raise outcome.error
                if world.draws or Exporter(world).changes():
                    world.trace.refuse(
                        "On tensors, a function cannot print, draw from NumPy or change anything "
                        "outside."
                    )
                result = to_tensors(outcome)
                with control_dependencies(world.trace.top.kept):
                    return nests.mapped(
                        lambda x: IDENTITY(x) if isinstance(x, Tensor) else x,
                        result,
                        nests.is_record,
                    )

        return completed(attempt)

    def _version_for(self, args: Any, kwargs: Any) -> tuple[Version, Any]:
        """It makes no draw and no change, unless the function calls code that cannot be traced."""
        fitting = (
            x
            for x in self._versions
            if not x.has_draws and (found := x.prologue(args, kwargs)) and x.holds(found[0])
        )
        if version := next(fitting, None):
            feeds = version.prologue(args, kwargs)[0]
        else:
            version, error, rewinds = self._traced(args, kwargs, Caution())
            rewind(rewinds)
            if error:
                raise error
            feeds = version.first[0]
        return version, version.runner.version(version.runner.arrays(feeds), version.state)

    def explain(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> TracedExplanation:
        """Return what is staged and what runs as C for these arguments, and why the rest is not."""
        version, compiled = self._version_for(args, kwargs)
        below = explain(compiled)
        lines = [
            below,
            *(
                f"The {site.kind} at {site.line} is run by Python: {why}"
                for site, why in version.unstaged.items()
            ),
        ]
        if version.guards:
            lines.append(
                f"It is traced again if any of {version.guards} values that Python needed changes."
            )
        if version.single_use:
            lines.append(f"It is traced again in each call: {version.single_use}")
        explanation = TracedExplanation("\n".join(lines))
        vars(explanation).update(
            vars(below),
            unstaged=version.unstaged,
            guards=version.guards,
            single_use=version.single_use,
        )
        return explanation

    def source(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> str:
        """Return the NumPy program for these arguments. It takes each array that `f` reads."""
        return source_of(self._version_for(args, kwargs)[0].runner)

    def c_source(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> str:
        """Return the C for these arguments. No compiler is needed."""
        return c_source_of(self._version_for(args, kwargs)[1])

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __reduce__(self) -> Any:
        """By name if it is a decorator's result, since that name no longer leads to `f`."""
        name, found = getattr(self, "__qualname__", ""), cast(Any, sys.modules.get(self.__module__))
        for part in name.split("."):
            found = getattr(found, part, None)
        is_named = found is self
        return (
            name
            if is_named and self.__module__ != "__main__"
            else (type(self), (self._function, self._transform, self._backend))
        )

    def __repr__(self) -> str:
        return f"<{self._transform.name} of {self._function!r}>"


def _backend_of(function: Any) -> str | None:
    is_transformed = isinstance(function, TransformedFunction)
    return function._backend or _backend_of(function._function) if is_transformed else None  # noqa: SLF001
