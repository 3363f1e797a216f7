"""The errors that a run raises, under TensorFlow's names."""

from __future__ import annotations

from typing import Any


class OpError(Exception):
    """A failure in a run. `op` is the operation that failed, where there is one."""

    error_code = 2

    def __init__(self, node_def: Any, op: Any, message: str) -> None:
        super().__init__(message)
        self.node_def = node_def
        self.op = op
        self.message = message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, None, self.message)


class CancelledError(OpError):
    """The run was cancelled."""

    error_code = 1


class UnknownError(OpError):
    """A failure of no other class, such as an exception in a user's Python function."""


class InvalidArgumentError(OpError):
    """An op got a value that it cannot take, or a placeholder was not fed."""

    error_code = 3


class DeadlineExceededError(OpError):
    """The run took longer than it was allowed."""

    error_code = 4


class NotFoundError(OpError):
    """A file, or a name in one, does not exist."""

    error_code = 5


class AlreadyExistsError(OpError):
    """Something that was to be created exists already."""

    error_code = 6


class PermissionDeniedError(OpError):
    """The system refused access."""

    error_code = 7


class ResourceExhaustedError(OpError):
    """Memory or disk ran out."""

    error_code = 8


class FailedPreconditionError(OpError):
    """The state does not allow the op, as with a read of an uninitialized variable."""

    error_code = 9


class AbortedError(OpError):
    """The run was aborted."""

    error_code = 10


class OutOfRangeError(OpError):
    """An input has no more elements."""

    error_code = 11


class UnimplementedError(OpError):
    """The op does not support this case."""

    error_code = 12


class InternalError(OpError):
    """The library broke one of its own rules."""

    error_code = 13


class UnavailableError(OpError):
    """Something that the run needs, such as a C compiler, is not there."""

    error_code = 14


class DataLossError(OpError):
    """Stored data is damaged."""

    error_code = 15


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked a tensor for its value, as `if tensor:` does."""
