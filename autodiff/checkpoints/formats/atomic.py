"""Files that appear whole or not at all, and stay after a power cut."""

from __future__ import annotations

import contextlib
import errno
import glob
import os
import secrets
import sys
from collections.abc import Iterator
from typing import BinaryIO

from autodiff.base.files import system_errors

_UNFINISHED = ".autodiff-unfinished-"


@contextlib.contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A new file, which takes the place of `path` once the block has ended and it is on disk."""
    folder = os.path.dirname(path) or os.curdir
    temporary = os.path.join(folder, _UNFINISHED + secrets.token_hex(8))
    with system_errors(f"write {path}"):
        _make_folder(folder)
        _remove_abandoned(folder)
        try:
            with open(temporary, "xb") as file:
                _claim(file)
                yield file
                file.flush()
                os.fsync(file.fileno())
                if sys.platform == "win32":  # Elsewhere the claim must last until the rename.
                    file.close()
                os.replace(temporary, path)
        finally:
            with contextlib.suppress(OSError):
                os.remove(temporary)
        _sync_folder(folder)


def _make_folder(folder: str) -> None:
    missing = []
    ancestor = os.path.abspath(folder)
    while not os.path.exists(ancestor) and ancestor not in missing:
        missing.append(ancestor)
        ancestor = os.path.dirname(ancestor)
    if not os.path.isdir(ancestor):
        raise ValueError(f"Cannot save in {folder}: {ancestor} is not a folder.")
    os.makedirs(folder, exist_ok=True)
    for made in missing:
        _sync_folder(os.path.dirname(made))


def _sync_folder(folder: str) -> None:
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # Windows opens no folders.
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):
            raise
    finally:
        os.close(descriptor)


def _claim(file: BinaryIO) -> bool:
    """Lock a file until it is closed or this process dies. False if that cannot be done."""
    if sys.platform == "win32":  # There a file that is open cannot be removed.
        return True
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True


def _remove_abandoned(folder: str) -> None:
    """Free the space that killed saves took. An empty file may be about to be claimed."""
    for path in glob.glob(os.path.join(glob.escape(folder), _UNFINISHED + "*")):
        with contextlib.suppress(OSError):
            with open(path, "r+b") as file:
                is_abandoned = os.path.getsize(path) > 0 and _claim(file)
            if is_abandoned:
                os.remove(path)
