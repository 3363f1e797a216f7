"""The disk cache of compiled libraries.

An entry is named `<key>-<digest of its bytes>`, and appears by one rename. So processes can share
the folder, and a damaged entry is found out before it is loaded.
"""

from __future__ import annotations

import _ctypes
import contextlib
import ctypes
import hashlib
import os
import shutil
import tempfile
import time
import weakref
from collections.abc import Sequence
from pathlib import Path

from autodiff.base.errors import UnavailableError
from autodiff.compiler.c import toolchain
from autodiff.compiler.c.units import Part, whole

MOST_BYTES = 256 << 20
_SUFFIX = ".dll" if os.name == "nt" else ".so"
_BUILDING = "autodiff-building-"
_LONGEST_BUILD_SECONDS = 24 * 3600
_unload = getattr(_ctypes, "FreeLibrary" if os.name == "nt" else "dlclose")


def folder() -> Path:
    import platformdirs

    chosen = os.environ.get("AUTODIFF_CACHE_DIR") or platformdirs.user_cache_dir("autodiff")
    # A compiler may take a relative path for an option, and the loader searches for a bare name.
    return Path(os.path.expanduser(chosen)).absolute()


def load(source: Sequence[Part]) -> ctypes.CDLL:
    """The library for this C source, compiled now unless the cache has it."""
    command = toolchain.require_compiler()
    key = _digest((toolchain.identity(command) + whole(source)).encode())
    with contextlib.suppress(OSError, UnavailableError):  # A full disk may stop the compiler, too.
        return _cached(_private(folder()), key, command, source)
    # A cache that cannot be used costs time, not the run.
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            return _cached(Path(scratch), key, command, source)
    except OSError as error:
        raise UnavailableError(
            None, None, f"The compiled program cannot be loaded: {error}"
        ) from None


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _private(path: Path) -> Path:
    """The folder, if no other user can put a library there."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    status = path.stat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"Others can write to {path}.")
    return path


def _cached(
    path: Path, key: str, command: toolchain.Command, source: Sequence[Part]
) -> ctypes.CDLL:
    for entry in path.glob(f"{key}-*{_SUFFIX}"):
        if entry.stem == f"{key}-{_digest(entry.read_bytes())}":
            with contextlib.suppress(OSError):
                entry.touch()
            return _opened(entry)
        entry.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix=_BUILDING, dir=path) as scratch:
        built = Path(scratch, f"program{_SUFFIX}")
        toolchain.build(command, source, built)
        entry = built.replace(path / f"{key}-{_digest(built.read_bytes())}{_SUFFIX}")
    library = _opened(entry)
    with contextlib.suppress(OSError):
        _evict(path)
    return library


def _opened(entry: Path) -> ctypes.CDLL:
    """The library, which is unloaded once neither it nor a function of it is held."""
    library = ctypes.CDLL(str(entry))
    weakref.finalize(library, _unload, library._handle).atexit = False
    return library


def _evict(path: Path) -> None:
    for left in path.glob(f"{_BUILDING}*"):  # By a process that was killed.
        if time.time() - left.stat().st_mtime > _LONGEST_BUILD_SECONDS:
            shutil.rmtree(left, ignore_errors=True)
    entries = [(entry.stat(), entry) for entry in path.glob(f"{'?' * 32}-{'?' * 32}{_SUFFIX}")]
    total = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            entry.unlink(missing_ok=True)
