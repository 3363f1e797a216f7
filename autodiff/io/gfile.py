"""`tf.io.gfile`: local files, with TensorFlow's names and error classes."""

from __future__ import annotations

import errno
import glob as _glob
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

from autodiff.graph import errors
from autodiff.namespaces import publish as _publish

__all__ = [
    "GFile",
    "copy",
    "exists",
    "glob",
    "isdir",
    "listdir",
    "makedirs",
    "mkdir",
    "remove",
    "rename",
    "rmtree",
    "stat",
    "walk",
]

_ERRORS: dict[int | None, type[errors.OpError]] = {
    errno.ENOENT: errors.NotFoundError,
    errno.EEXIST: errors.AlreadyExistsError,
    errno.EACCES: errors.PermissionDeniedError,
    errno.ENOSPC: errors.ResourceExhaustedError,
}


def _translated(error: OSError) -> errors.OpError:
    return _ERRORS.get(error.errno, errors.FailedPreconditionError)(None, None, str(error))


@contextmanager
def _translating() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise _translated(error) from None


def _local(path: Any) -> str:
    text = os.fsdecode(path).removeprefix("file://")
    if "://" in text:
        raise errors.UnimplementedError(None, None, f"'{text}' is not a local file.")
    return text


def _target(path: Any, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(None, None, f"'{path}' exists. Pass overwrite=True.")
    return _local(path)


class GFile:
    """An open file, as from `open`, which also has `size()`. Text is UTF-8, and keeps its ends.

    >>> with tf.io.gfile.GFile(tf.__file__) as file:
    ...     file.size() == len(file.read().encode())
    True
    """

    def __init__(self, name: Any, mode: str = "r") -> None:
        text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "\n"}
        with _translating():
            self._file: IO[Any] = open(_local(name), mode, **text)  # noqa: SIM115

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_file"), name)

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        return next(self._file)

    def write(self, file_content: str | bytes) -> int:
        """Write text or bytes, whatever the mode."""
        data = file_content.encode() if isinstance(file_content, str) else file_content
        if "b" in self._file.mode:
            return self._file.write(data)
        self._file.flush()
        return int(self.buffer.write(data))

    def size(self) -> int:
        self._file.flush()
        return os.fstat(self._file.fileno()).st_size


class FileStatistics(NamedTuple):
    length: int
    mtime_nsec: int
    is_directory: bool


def exists(path: Any) -> bool:
    return os.path.exists(_local(path))


def isdir(path: Any) -> bool:
    return os.path.isdir(_local(path))


@_translating()
def stat(path: Any) -> FileStatistics:
    found = os.stat(_local(path))
    return FileStatistics(found.st_size, found.st_mtime_ns, isdir(path))


@_translating()
def listdir(path: Any) -> list[str]:
    return sorted(os.listdir(_local(path)))


def glob(pattern: Any) -> list[str]:
    """Return the paths that match a pattern, or each of a list of them in turn."""
    patterns = pattern if isinstance(pattern, list | tuple) else [pattern]
    return [x for p in patterns for x in sorted(_glob.glob(_local(p), include_hidden=True))]


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Return what `os.walk` does. `onerror` gets the error of a folder that cannot be listed."""
    report = None if onerror is None else lambda error: onerror(_translated(error))
    return os.walk(_local(top), topdown, report)


@_translating()
def makedirs(path: Any) -> None:
    """Make a folder and its parents, unless it exists."""
    os.makedirs(_local(path) or ".", exist_ok=True)


@_translating()
def mkdir(path: Any) -> None:
    if not isdir(path):
        os.mkdir(_local(path))


@_translating()
def remove(path: Any) -> None:
    os.remove(_local(path))


@_translating()
def rmtree(path: Any) -> None:
    """Remove a folder with all that it holds, or a file, or a link but not what it leads to."""
    is_folder = isdir(path) and not os.path.islink(_local(path))
    (shutil.rmtree if is_folder else os.remove)(_local(path))


@_translating()
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    shutil.copyfile(_local(src), _target(dst, overwrite))


@_translating()
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    os.replace(_local(src), _target(dst, overwrite))


_publish(__name__)
