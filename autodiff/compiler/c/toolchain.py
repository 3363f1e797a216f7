"""Finds the machine's C compiler, and builds a shared library with it."""

from __future__ import annotations

import functools
import importlib.util
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from autodiff.base import processor
from autodiff.base.errors import UnavailableError
from autodiff.base.threads import thread_count

Command = tuple[str, ...]

_NATIVE = "-mcpu=native" if platform.machine().lower() in ("arm64", "aarch64") else "-march=native"
FLAGS = (
    "-O2",
    _NATIVE,
    "-ftree-vectorize",
    "-fopenmp-simd",
    *(["-mprefer-vector-width=512"] if processor.VECTOR_BYTES == 64 else []),
    # The same roundings as NumPy: no fused multiply-add, and integers that wrap around.
    "-ffp-contract=off",
    "-fwrapv",
    "-fno-math-errno",
    "-fno-trapping-math",
    "-fno-strict-aliasing",  # The workspace holds one dtype after another.
    "-fvisibility=hidden",
    "-pipe",
    "-w",
)
POSIX_FLAGS = ("-fPIC", "-pthread")
"""Windows needs neither these nor `-lm`, and clang for MSVC refuses them."""
GCC_FLAGS = (
    # Short loops are written out, so that lanes and small arrays become registers.
    "-fpeel-loops",
    "--param=max-completely-peel-times=4",
    "-funswitch-loops",
    "-fno-tree-sink",  # It would turn a running maximum into masked stores, which are slow.
    # These would copy the work after each clamp in `exp` into both of its sides.
    "-fno-tree-pre",
    "-fno-code-hoisting",
    # gcc 12 may lay an array out there for a stack that it then does not align, and so crash.
    *(["-mno-red-zone"] if platform.machine().lower() in ("x86_64", "amd64") else []),
)
"""Clang refuses some of these."""

_MOST_UNITS = 4

_broken: set[Command | str] = set()
"""The compilers that failed, and the values of `CC` that named none."""


def find_compiler() -> Command | None:
    """The command of `CC`, else of `cc`, `gcc` or `clang`, else of the `ziglang` package."""
    command = _search(os.environ.get("CC", ""), os.environ.get("PATH"))
    return None if command in _broken else command


@functools.cache
def _search(chosen: str, path: str | None) -> Command | None:
    if chosen and (found := shutil.which(chosen, path=path)):  # It may hold spaces or backslashes.
        return (found,)
    try:
        commands = [shlex.split(chosen)] if chosen.strip() else [["cc"], ["gcc"], ["clang"]]
    except ValueError:  # A quotation mark is left open.
        return None
    for program, *arguments in commands:
        if found := shutil.which(program, path=path):
            return (found, *arguments)
    if not chosen.strip() and importlib.util.find_spec("ziglang"):
        return sys.executable, "-m", "ziglang", "cc"
    return None


def require_compiler() -> Command:
    chosen = os.environ.get("CC", "")
    command = _search(chosen, os.environ.get("PATH"))
    if command is None:
        cause = f"CC is {chosen!r}, which was not found" if chosen.strip() else "none was found"
        raise UnavailableError(
            None,
            None,
            f"The native back end needs a C compiler, and {cause}. Install gcc or clang, or run "
            "`pip install ziglang`, or use backend='numpy'.",
        )
    return command


def is_worth_trying() -> bool:
    """Whether `auto` should compile. With a `CC` that names nothing it tries once, to say so."""
    chosen = os.environ.get("CC", "")
    command = _search(chosen, os.environ.get("PATH"))
    return bool(command or chosen.strip()) and (command or chosen) not in _broken


def give_up() -> None:
    """Let `auto` not try this compiler again."""
    chosen = os.environ.get("CC", "")
    _broken.add(_search(chosen, os.environ.get("PATH")) or chosen)


def identity(command: Command) -> str:
    """All that a library depends on besides its source, found without running the compiler."""
    try:
        status = os.stat(command[0])
    except OSError as error:
        raise UnavailableError(None, None, f"The C compiler is gone: {error}") from None
    machine = platform.machine(), processor.FEATURES, _cpu_flags()
    flags = FLAGS, POSIX_FLAGS, GCC_FLAGS
    return repr((command, flags, status.st_size, status.st_mtime_ns, sys.platform, machine))


@functools.cache
def _cpu_flags() -> str:
    """Linux lists features that NumPy does not look for, and that -march=native uses."""
    try:
        with open("/proc/cpuinfo", encoding="ascii", errors="replace") as lines:
            return next((line for line in lines if line.startswith(("flags", "Features"))), "")
    except OSError:
        return ""


@functools.cache
def _version(command: Command) -> bytes:
    """What it says of itself. Its name does not tell: on macOS, `gcc` is clang."""
    try:
        return subprocess.run([*command, "--version"], capture_output=True, check=False).stdout
    except OSError:
        return b""


def units_at_once() -> int:
    return min(thread_count(), _MOST_UNITS)


def compile_units(command: Command, units: Sequence[str], scratch: Path) -> list[bytes]:
    """The object file of each. All are compiled at the same time."""
    jobs = {}
    for number, unit in enumerate(units):
        (file := scratch / f"unit{number}.c").write_text(unit, "utf-8")
        jobs[file.with_suffix(".o")] = ["-c", str(file)]
    _run_together(_with_flags(command), jobs)
    return [file.read_bytes() for file in jobs]


def link(command: Command, objects: Sequence[bytes], library: Path) -> None:
    files = [library.with_name(f"unit{k}.o") for k in range(len(objects))]
    for file, contents in zip(files, objects, strict=True):
        file.write_bytes(contents)
    libraries = ["-lm"] if _is_posix(command) else []
    _run_together(_with_flags(command), {library: ["-shared", *map(str, files), *libraries]})


def _is_posix(command: Command) -> bool:
    return sys.platform != "win32" and b"-windows-msvc" not in _version(command)


def _with_flags(command: Command) -> Command:
    is_gcc = b"Free Software Foundation" in _version(command)
    return command + FLAGS + POSIX_FLAGS * _is_posix(command) + GCC_FLAGS * is_gcc


def _run_together(command: Command, jobs: dict[Path, list[str]]) -> None:
    """Make each file, from its arguments. A failure or Ctrl-C stops the other compilers too."""
    with ExitStack() as stack:
        started = {}
        for output, arguments in jobs.items():
            started[output] = stack.enter_context(_start([*command, "-o", str(output), *arguments]))
            stack.callback(started[output].kill)
        for output, process in started.items():
            printed = process.communicate()[0].decode(errors="replace").strip()[-2000:]
            if process.returncode or not output.exists():
                cause = f"failed with status {process.returncode}. {printed}"
                raise UnavailableError(None, None, f"The C compiler {command[0]} {cause}")


def _start(arguments: list[str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    except OSError as error:
        raise UnavailableError(
            None, None, f"The C compiler {arguments[0]} did not start: {error}"
        ) from None
