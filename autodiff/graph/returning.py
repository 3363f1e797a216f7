"""Which block of `control_dependencies` a user's function returns from.

A number or a variable that a branch returns becomes a tensor only after the block has ended.
Python does not tell a context manager whether a `return` is what ends it, but the bytecode does:
on the way out, a frame takes no decision and begins no later line. Any statement that follows a
`with` is on a later line.
"""

from __future__ import annotations

import dis
import functools
import inspect
from types import CodeType, FrameType
from typing import Generic, TypeVar

Op = TypeVar("Op")


class Call(Generic[Op]):
    """A call of a user's function, which the frame `caller` is making."""

    def __init__(self, caller: FrameType) -> None:
        self._caller = caller
        self.controls: tuple[Op, ...] | None = None
        """Those of the innermost block that it returns from."""

    def is_in_exit(self, frame: FrameType | None) -> bool:
        """Whether a context manager is ending, so that a block begun now holds no `return`."""
        while frame and frame is not self._caller and frame.f_code.co_name != "__exit__":
            frame = frame.f_back
        return frame is not self._caller

    def end_block(self, controls: tuple[Op, ...], frame: FrameType) -> None:
        """Keep the controls of the block that `frame` is ending, if the call ends with it."""
        if self.controls is None and self._ends_with(_past_context_managers(frame)):
            self.controls = controls

    def _ends_with(self, holder: FrameType) -> bool:
        """Whether the holder of the block returns, and each frame above returns what it gets."""
        if _way_out(holder.f_code, holder.f_lasti) != "POP_TOP":  # It drops what `__exit__` gives.
            return False
        frame = holder.f_back
        while frame and frame is not self._caller:
            if _way_out(frame.f_code, frame.f_lasti) not in ("RETURN_VALUE", "SWAP"):
                return False
            frame = frame.f_back
        return frame is not None


def _past_context_managers(frame: FrameType) -> FrameType:
    """The frame with the `with` statement. A user's context manager may wrap ours."""
    while (outer := frame.f_back) and "__exit__" in (frame.f_code.co_name, outer.f_code.co_name):
        frame = outer
    return frame


@functools.lru_cache(maxsize=1024)
def _way_out(code: CodeType, offset: int) -> str | None:
    """The instruction after the one at `offset`, if all that is left from there is to return."""
    if code.co_flags & inspect.CO_GENERATOR:
        return None
    first, line, resume = None, 0, offset + 1
    for instruction in dis.get_instructions(code):
        own_line = (instruction.positions and instruction.positions.lineno) or 0
        if instruction.offset <= offset:
            line = own_line
        elif instruction.offset < resume:
            continue
        elif own_line > line:
            return None
        elif instruction.opname == "JUMP_FORWARD":
            resume = instruction.argval
        elif instruction.opcode in dis.hasjrel or instruction.opname == "RAISE_VARARGS":
            return None
        else:
            first = first or instruction.opname
            if instruction.opname in ("RETURN_VALUE", "RETURN_CONST"):
                return first
    return None
