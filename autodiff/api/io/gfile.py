"""`tf.io.gfile`: local files, with TensorFlow's names and error classes."""

from __future__ import annotations

import glob as _glob
import os
import shutil
from collections.abc import Callable, Iterator
from typing import IO, Any, NamedTuple

from autodiff.base import errors
from autodiff.base.files import as_op_error, local_path, system_errors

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


def _target(path: Any, overwrite: bool) -> str:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(None, None, f"'{path}' exists. Pass overwrite=True.")
    return local_path(path)


class GFile:
    """An open file, as from `open`, which also has `size()`. Text is UTF-8, and keeps its ends.

    >>> with tf.io.gfile.GFile(tf.__file__) as file:
    ...     file.size() == len(file.read().encode())
    True
    """

    def __init__(self, name: Any, mode: str = "r") -> None:
        text: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": "\n"}
        with system_errors():
            self._file: IO[Any] = open(local_path(name), mode, **text)  # noqa: SIM115

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_file"), name)

    def __enter__(self) -> GFile:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __iter__(self) -> GFile:
        return self

    def __next__(self) -> Any:
        # The file's own `next` would forbid `tell`.
        if line := self.readline():
            return line
        raise StopIteration

    @system_errors()
    def read(self, n: int = -1) -> Any:
        """Return the next `n` bytes or characters, or all that are left."""
        return self._file.read(n)

    @system_errors()
    def readline(self, size: int = -1) -> Any:
        return self._file.readline(size)

    @system_errors()
    def close(self) -> None:
        self._file.close()

    @system_errors()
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
    """Return whether there is a file or a folder at the path."""
    return os.path.exists(local_path(path))


def isdir(path: Any) -> bool:
    """Return whether there is a folder at the path."""
    return os.path.isdir(local_path(path))


@system_errors()
def stat(path: Any) -> FileStatistics:
    """Return the `length`, `mtime_nsec` and `is_directory` of a file."""
    found = os.stat(local_path(path))
    return FileStatistics(found.st_size, found.st_mtime_ns, isdir(path))


@system_errors()
def listdir(path: Any) -> list[str]:
    """Return the names in a folder, in order."""
    return sorted(os.listdir(local_path(path)))


def glob(pattern: Any) -> list[str]:
    """Return the paths that match a pattern, or each of a list of them in turn."""
    patterns = pattern if isinstance(pattern, list | tuple) else [pattern]
    return [x for p in patterns for x in sorted(_glob.glob(local_path(p), include_hidden=True))]


def walk(
    top: Any, topdown: bool = True, onerror: Callable[[errors.OpError], Any] | None = None
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Return what `os.walk` does. `onerror` gets the error of a folder that cannot be listed."""
    report = None if onerror is None else lambda error: onerror(as_op_error(error))
    return os.walk(local_path(top), topdown, report)


@system_errors()
def makedirs(path: Any) -> None:
    """Make a folder and its parents, unless it exists."""
    os.makedirs(local_path(path) or ".", exist_ok=True)


@system_errors()
def mkdir(path: Any) -> None:
    """Make a folder whose parent exists, unless it exists itself."""
    if not isdir(path):
        os.mkdir(local_path(path))


@system_errors()
def remove(path: Any) -> None:
    """Remove a file."""
    os.remove(local_path(path))


@system_errors()
def rmtree(path: Any) -> None:
    """Remove a folder with all that it holds, or a file, or a link but not what it leads to."""
    is_folder = isdir(path) and not os.path.islink(local_path(path))
    (shutil.rmtree if is_folder else os.remove)(local_path(path))


@system_errors()
def copy(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Copy a file. Without `overwrite`, a `dst` that exists raises `AlreadyExistsError`."""
    shutil.copyfile(local_path(src), _target(dst, overwrite))


@system_errors()
def rename(src: Any, dst: Any, overwrite: bool = False) -> None:
    """Move a file or a folder. Without `overwrite`, a `dst` that exists raises."""
    os.replace(local_path(src), _target(dst, overwrite))
