"""The disk cache: of libraries, of the fixed run-time library's object files, and of recipes.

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
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from autodiff.base.errors import UnavailableError
from autodiff.compiler.c import toolchain
from autodiff.compiler.c.units import Part, fixed_unit, split_into_units, whole
from autodiff.compiler.pacing import Steps, finish

T = TypeVar("T")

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


def key_of(text: str) -> str:
    """The key for what this machine's compiler makes of the text."""
    return _digest((toolchain.identity(toolchain.require_compiler()) + text).encode())


def read(key: str, suffix: str) -> bytes | None:
    with contextlib.suppress(OSError):
        entry = _entry(key, suffix)
        return entry.read_bytes() if entry else None
    return None


def write(key: str, suffix: str, contents: bytes) -> None:
    with contextlib.suppress(OSError), _scratch(_private(folder())) as scratch:
        (file := Path(scratch, f"entry{suffix}")).write_bytes(contents)
        _publish(file, key)


def find(key: str) -> ctypes.CDLL | None:
    with contextlib.suppress(OSError):
        entry = _entry(key, _SUFFIX)
        return _opened(entry) if entry else None
    return None


def load(source: Sequence[Part]) -> ctypes.CDLL:
    """The library for this C source, compiled now unless the cache has it."""
    return finish(loading(source, key_of(whole(source))))


def loading(source: Sequence[Part], key: str) -> Steps[ctypes.CDLL]:
    """`load`, a few units at a time. Between steps it holds no process and no file."""
    if library := find(key):
        return library
    command, at_once = toolchain.require_compiler(), toolchain.units_at_once()
    units, fixed = split_into_units(source, at_once), fixed_unit(source)
    kept = read(key_of(fixed), ".o") if fixed else None
    objects, missing = [kept] if kept else [], [fixed] if fixed and not kept else []
    for start in range(0, len(units), at_once):
        yield start / len(units)
        batch = units[start : start + at_once] + missing
        objects += _in_scratch(partial(toolchain.compile_units, command, batch))
        if missing:
            write(key_of(missing.pop()), ".o", objects[-1])
    return _in_scratch(partial(_linked, command, objects, key))


def _in_scratch(work: Callable[[Path], T]) -> T:
    """Do the work in an empty folder, whose parent is the cache unless that cannot be used."""
    failures = OSError, UnavailableError  # A full disk may stop the compiler, too.
    with contextlib.suppress(*failures), _scratch(_private(folder())) as scratch:
        return work(Path(scratch))
    try:
        with _scratch(None) as parent, _scratch(Path(parent)) as scratch:
            return work(Path(scratch))
    except OSError as error:
        raise UnavailableError(
            None, None, f"The compiled program cannot be loaded: {error}"
        ) from None


def _scratch(parent: Path | None) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=_BUILDING, dir=parent, ignore_cleanup_errors=True)


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _private(path: Path) -> Path:
    """The folder, if no other user can put a library there."""
    path.mkdir(0o700, parents=True, exist_ok=True)
    status = path.stat()
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & 0o022):
        raise PermissionError(f"Others can write to {path}.")
    return path


def _entry(key: str, suffix: str) -> Path | None:
    for entry in _private(folder()).glob(f"{key}-*{suffix}"):
        if entry.stem == f"{key}-{_digest(entry.read_bytes())}":
            with contextlib.suppress(OSError):
                entry.touch()
            return entry
        entry.unlink(missing_ok=True)
    return None


def _publish(file: Path, key: str) -> Path:
    """Move it from its scratch folder to the parent of that."""
    return file.replace(file.parent.with_name(f"{key}-{_digest(file.read_bytes())}{file.suffix}"))


def _linked(
    command: toolchain.Command, objects: list[bytes], key: str, scratch: Path
) -> ctypes.CDLL:
    toolchain.link(command, objects, built := scratch / f"program{_SUFFIX}")
    library = _opened(_publish(built, key))
    with contextlib.suppress(OSError):
        _evict(scratch.parent)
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
    entries = [(entry.stat(), entry) for entry in path.glob(f"{'?' * 32}-{'?' * 32}.*")]
    total = 0
    for status, entry in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            entry.unlink(missing_ok=True)
