"""`autodiff info`: what this installation computes with."""

from __future__ import annotations

import importlib
import os
import platform
import shlex
import subprocess

import autodiff
from autodiff.base.threads import thread_count
from autodiff.compiler import native


def report() -> str:
    rows = {
        "autodiff": f"{autodiff.__version__}, in {os.path.dirname(autodiff.__file__)}",
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "Back end": os.environ.get("AUTODIFF_BACKEND") or "auto",
        "C compiler": _compiler(),
        "Threads": str(thread_count()),
        "NumPy's BLAS": _blas("numpy"),
        "SciPy's BLAS": _blas("scipy"),
        "Compile cache": _cache(),
    }
    return "\n".join(f"{label + ':':<15}{text}" for label, text in rows.items())


def _compiler() -> str:
    command = native.find_compiler()
    if command is None:
        chosen = os.environ.get("CC", "").strip()
        cause = f"CC is {chosen!r}, which was not found" if chosen else "none was found"
        return f"{cause}, so programs run on NumPy. Install gcc or clang, or `pip install ziglang`."
    try:
        done = subprocess.run(
            [*command, "--version"], capture_output=True, errors="replace", check=True, timeout=60
        )
    except (OSError, subprocess.SubprocessError):
        return f"{shlex.join(command)}, which fails when it is asked for its version"
    release, _, _ = done.stdout.strip().partition("\n")
    return f"{shlex.join(command)}, {release}"


def _blas(package: str) -> str:
    module = importlib.import_module(package)
    blas = module.show_config(mode="dicts").get("Build Dependencies", {}).get("blas", {})
    release = f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip()
    return f"{release}, with {package} {module.__version__}"


def _cache() -> str:
    folder = native.cache_folder()
    try:
        sizes = [entry.stat().st_size for entry in folder.iterdir() if entry.is_file()]
    except FileNotFoundError:
        sizes = []
    except OSError as error:
        return f"{folder}, which cannot be read: {error.strerror}"
    most = native.MOST_CACHED_BYTES >> 20
    return f"{folder}, {len(sizes)} files, {sum(sizes) / 2**20:.1f} of {most} MiB"
