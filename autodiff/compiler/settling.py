"""How a run shows its writes so far, for as long as one op that reaches outside the program runs.

A `py_func` or a dataset then sees them through the session. If the op ends its loop with
`OutOfRangeError`, as at the end of the data, they are the writes that stand. Nothing is copied: the
`Settle`s on both sides of the op are ordinary uses of the values, so no update in place is early.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

from autodiff.base.specs import Array

LISTENER: ContextVar[Callable[[dict[str, Array] | None], None] | None] = ContextVar(
    "run", default=None
)
"""Set by the innermost run. It gets the values before the op, and none after it."""


def settle(*parts: Array, variables: tuple[str, ...]) -> None:
    """`parts` has each variable's value, and whether it has one."""
    if (listener := LISTENER.get()) is not None:
        held = zip(variables, parts[::2], parts[1::2], strict=False)
        listener({name: value for name, value, is_initialized in held if is_initialized})


def keep_settled() -> None:
    """Have the run copy what it shows, whose memory is about to go."""
    if (listener := LISTENER.get()) is not None:
        listener(None)
