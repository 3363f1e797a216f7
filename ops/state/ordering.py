"""Putting a read, a computation and a write of a variable in order as one step."""

from __future__ import annotations

from contextlib import AbstractContextManager
from typing import Any

from autodiff.graph.scopes import control_dependencies
from autodiff.ops.state.state import Write, write

TAKE_TURN = Write("TakeTurn", lambda current: current, lambda variable: variable)
"""Changes nothing, but waits as a write does for the writes that were built before it."""


def in_turn(variable: Any) -> AbstractContextManager[None]:
    """A block whose reads follow each earlier write that the run has, without forcing any.

    Reads otherwise come before all writes, so of two steps in one run, the second would compute
    from the old state and write over what the first did.
    """
    return control_dependencies([write(TAKE_TURN, variable, name=None)])
