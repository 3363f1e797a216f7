"""What checkpoints need of a session: its variables and random counters, with no op built."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from autodiff.base.errors import FailedPreconditionError
from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.checkpoints.adapters import handle_in
from autodiff.checkpoints.formats.header import Counter
from autodiff.graph.scratch import scratch
from autodiff.graph.tensor import Operation, Tensor, origin_of
from autodiff.ops.random.random import RANDOM_KEY
from autodiff.runtime.runner import Runner
from autodiff.runtime.session import Session, check_open, get_default_session, state_of

T = TypeVar("T")


def checked_session(session: Any) -> Session:
    if not isinstance(session, Session):
        raise TypeError(f"'sess' must be a Session, not {session!r}.")
    check_open(session)
    return session


def given_or_default(session: Any) -> Session:
    session = get_default_session() if session is None else session
    if session is None:
        raise ValueError("There is no default session. Use `with tf.Session():`, or pass session=.")
    return checked_session(session)


def calling_hooks(session: Session, function: Callable[[], T]) -> T:
    """Call `function` with the variables locked. The ops that it builds do not stay."""
    with state_of(session).lock, session.as_default(), scratch(session.graph):
        return function()


def run_once(session: Session, fetches: Sequence[Tensor | Operation]) -> list[Any]:
    """The values of the tensors among the fetches. The program is neither compiled nor kept."""
    if not fetches:
        return []
    elements = [session.graph.as_graph_element(fetch) for fetch in fetches]
    return Runner(session.graph, elements, [], "numpy").run([], state_of(session))


def _name(session: Session, handle: Tensor) -> str:
    if handle.graph is not session.graph:
        raise ValueError(f"The variable '{handle.op.name}' is not in the session's graph.")
    return handle.op.name


def is_initialized(session: Session, handle: Tensor) -> bool:
    return _name(session, handle) in state_of(session).values


def borrowed_value(session: Session, handle: Tensor) -> Array:
    """A variable's own array, which holds still only while the caller has the state's lock."""
    if not is_initialized(session, handle):
        raise FailedPreconditionError(
            None,
            handle.op,
            f"Attempting to use uninitialized value {handle.op.name}. Run its initializer, or "
            f"tf.global_variables_initializer().\n  in {origin_of(handle.op)}",
        )
    state_of(session).separate([handle.op.name])
    return np.asarray(state_of(session).values[handle.op.name])


def give_value(session: Session, handle: Tensor, array: Array) -> None:
    """Set a variable to an array that nothing else refers to."""
    with state_of(session).lock:
        state_of(session).check_writable([handle.op.name])
        state_of(session).values[_name(session, handle)] = array


def step_number(session: Session, step: Any) -> int:
    """A step that is given as an integer, a variable, a tensor or a tensor's name."""
    if isinstance(step, int | np.integer | np.ndarray) and np.asarray(step).dtype.kind in "iu":
        return int(step)
    if isinstance(step, float | np.generic | np.ndarray):
        raise TypeError(f"A step must be an integer, a variable or a tensor, not {step!r}.")
    element = session.graph.as_graph_element(step, allow_operation=False)
    with state_of(session).lock:
        handle = handle_in(element)
        value = (
            run_once(session, [element])[0] if handle is None else borrowed_value(session, handle)
        )
        return int(value.item())


def random_counters(session: Session) -> dict[str, Counter]:
    """The counters of the seeded ops. To rewind an unseeded op would only repeat its numbers."""
    return {
        op.name: Counter(seeds, state_of(session).draws.get(op.name, 0))
        for op in session.graph.get_operations()
        if op.definition is RANDOM_KEY and (seeds := op.attributes["seeds"])
    }


def set_random_counters(session: Session, counters: Mapping[str, Counter]) -> None:
    """An op that is built later gets its counter too, but not a namesake with other seeds."""
    for name, counter in counters.items():
        op = internals(session.graph).ops.get(name)
        if op is None or op.attributes.get("seeds") == counter.seeds:
            state_of(session).draws[name] = counter.draws
