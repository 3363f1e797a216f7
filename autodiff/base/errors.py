"""The errors that a run raises, under TensorFlow's names."""

from __future__ import annotations

from typing import Any

OK, CANCELLED, UNKNOWN, INVALID_ARGUMENT, DEADLINE_EXCEEDED, NOT_FOUND, ALREADY_EXISTS = range(7)
PERMISSION_DENIED, RESOURCE_EXHAUSTED, FAILED_PRECONDITION, ABORTED, OUT_OF_RANGE = range(7, 12)
UNIMPLEMENTED, INTERNAL, UNAVAILABLE, DATA_LOSS, UNAUTHENTICATED = range(12, 17)


class OpError(Exception):
    """A failure in a run. `op` is the operation that failed, where there is one."""

    error_code = UNKNOWN

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(message)
        if error_code is not None:
            self.error_code = error_code
        self.node_def = node_def
        self.op = op
        self.message = message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (None, None, self.message, self.error_code)


class CancelledError(OpError):
    """The run was cancelled."""

    error_code = CANCELLED


class UnknownError(OpError):
    """A failure of no other class, such as an exception in a user's Python function."""


class InvalidArgumentError(OpError):
    """An op got a value that it cannot take, or a placeholder was not fed."""

    error_code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    """The run took longer than it was allowed."""

    error_code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    """A file, or a name in one, does not exist."""

    error_code = NOT_FOUND


class AlreadyExistsError(OpError):
    """Something that was to be created exists already."""

    error_code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    """The system refused access."""

    error_code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    """Memory or disk ran out."""

    error_code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    """The state does not allow the op, as with a read of an uninitialized variable."""

    error_code = FAILED_PRECONDITION


class AbortedError(OpError):
    """The run was aborted."""

    error_code = ABORTED


class OutOfRangeError(OpError):
    """An input has no more elements."""

    error_code = OUT_OF_RANGE


class UnimplementedError(OpError):
    """The op does not support this case."""

    error_code = UNIMPLEMENTED


class InternalError(OpError):
    """The library broke one of its own rules."""

    error_code = INTERNAL


class UnavailableError(OpError):
    """Something that the run needs, such as a C compiler, is not there."""

    error_code = UNAVAILABLE


class DataLossError(OpError):
    """Stored data is damaged."""

    error_code = DATA_LOSS


class UnauthenticatedError(OpError):
    """The caller has not shown who it is."""

    error_code = UNAUTHENTICATED


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked a tensor for its value, as `if tensor:` does."""
