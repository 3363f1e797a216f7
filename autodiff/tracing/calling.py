"""One call of a function on traced values, begun again until the trace is complete."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, NamedTuple

from autodiff.base.collecting import collector_paused
from autodiff.graph.tensor import Graph
from autodiff.tracing import hooks
from autodiff.tracing.conversion.statements import BLOCK
from autodiff.tracing.errors import Restart, TracingError
from autodiff.tracing.outside import Outside, Role
from autodiff.tracing.plain import settle_error
from autodiff.tracing.prologue import Slot
from autodiff.tracing.trace import CURRENT, Caution, Plan, Trace
from autodiff.tracing.versions import rewind


class Call(NamedTuple):
    function: Any
    role: Callable[[int | None], Role]
    """Of the argument at a position, or of a keyword's."""
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


class Raised(NamedTuple):
    """The function's outcome is an error. What it did before that still stands."""

    error: Exception


@contextmanager
def tracing(graph: Graph | None, plan: Plan, caution: Caution) -> Iterator[Outside]:
    """Into the user's graph, or with None into a new one."""
    trace = Trace(graph or Graph(), plan, caution, hooks)
    world, token = Outside(trace, joins_graph=graph is not None), CURRENT.set(trace)
    try:
        with trace.graph.as_default(), collector_paused():
            yield world
    except BaseException:
        rewind(list(world.rewinds.values()))
        raise
    finally:
        CURRENT.reset(token)


def outcome_of(call: Call, world: Outside) -> Any:
    trace, prologue = world.trace, world.prologue
    prologue.guard(
        f"len(args) == {len(call.args)} and list(kwargs) == {prologue.constant(list(call.kwargs))}"
    )

    def taken(source: str, key: Any, value: Any, role: Role) -> Any:
        slot: Slot = prologue.read(f"{source}[{prologue.constant(key)}]", value, (source, key))
        return world.take(value, slot, role)

    function = world.take(call.function, prologue.root(call.function))
    args = [taken("args", k, x, call.role(k)) for k, x in enumerate(call.args)]
    kwargs = {name: taken("kwargs", name, x, call.role(None)) for name, x in call.kwargs.items()}
    try:
        result = hooks.call(function, *args, **kwargs)
    except Exception as error:
        if isinstance(error, TracingError | RecursionError):
            raise
        if trace.has_promoted:
            trace.take_care()
        trace.use_once("it raises")
        settle_error(error)
        result = Raised(error)
    if trace.refusal:
        raise trace.refusal
    return result


def completed(attempt: Callable[[], Any]) -> Any:
    """Each restart learns something, and only so much can be learnt."""
    while True:
        try:
            return attempt()
        except Restart:
            pass


def users_frames(traceback: TracebackType | None) -> TracebackType | None:
    """Without our frames, and with one for each call of the user's rather than for each block."""
    kept: list[TracebackType] = []
    while traceback is not None:
        frame = traceback.tb_frame
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ("autodiff", "contextlib"):
            if frame.f_code.co_qualname.rpartition(".")[2].startswith(BLOCK) and kept:
                kept.pop()
            kept.append(traceback)
        traceback = traceback.tb_next
    for one in reversed(kept):
        traceback = TracebackType(traceback, one.tb_frame, one.tb_lasti, one.tb_lineno)
    return traceback
