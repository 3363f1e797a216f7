"""A user's paths, and failures of the file system as TensorFlow's classes of error."""

from __future__ import annotations

import errno
import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from autodiff.base import errors

PathLike = str | bytes | os.PathLike[Any]

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_ERRORS: dict[int | None, type[errors.OpError]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    **dict.fromkeys([errno.EACCES, errno.EPERM, errno.EROFS], errors.PermissionDeniedError),
    **dict.fromkeys([errno.ENOSPC, errno.EDQUOT, errno.EFBIG], errors.ResourceExhaustedError),
    **dict.fromkeys([errno.EISDIR, errno.ENOTDIR, errno.ENOTEMPTY], errors.FailedPreconditionError),
}


def local_path(path: PathLike) -> str:
    """The path as text. A URL is refused, or a save to "gs://a" would make the folder "gs:"."""
    text = os.fsdecode(path).removeprefix("file://")
    if _URL.match(text):
        raise errors.UnimplementedError(None, None, f"'{text}' is not a local file.")
    return text


def as_op_error(error: OSError, action: str | None = None) -> errors.OpError:
    if isinstance(error, io.UnsupportedOperation):
        return errors.PermissionDeniedError(None, None, f"The file's mode forbids this: {error}.")
    message = f"Cannot {action}: {error.strerror or error}." if action else str(error)
    return _ERRORS.get(error.errno, errors.UnknownError)(None, None, message)


@contextmanager
def system_errors(action: str | None = None) -> Iterator[None]:
    """Raise TensorFlow's class of error for a failure of the file system."""
    try:
        yield
    except OSError as error:
        raise as_op_error(error, action) from error
