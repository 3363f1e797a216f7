"""Lets C call SciPy's special functions, with no Python in between.

A library calls through pointers of its own, and exports a table that says which routine each is
for. Whoever loads it fills them in. So a cached library holds no address, and suits any SciPy.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import re
from collections.abc import Collection, Sequence

from autodiff.base.errors import UnavailableError
from autodiff.compiler.c.units import Part
from autodiff.loops.scipy_routines import ScipyRoutine

_TABLE = "scipy_routines"
_FLAG = "int __pyx_skip_dispatch"
"""Cython's last parameter. It matters only to methods."""


class _Row(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("arity", ctypes.c_int64),
        ("pointer", ctypes.POINTER(ctypes.c_void_p)),
    )


def routine_call(routine: ScipyRoutine, operands: Sequence[str]) -> str:
    return f"scipy_{routine.name}({', '.join(operands)}, 0)"


def routine_parts(routines: Collection[ScipyRoutine]) -> list[Part]:
    """The pointers and their table. Of several units, one has them and the others declare them."""
    if not routines:
        return []
    pointers = [f"double (*scipy_{r.name})({'double, ' * r.arity}int);\n" for r in routines]
    rows = [f'    {{"{r.name}", {r.arity}, &scipy_{r.name}}},\n' for r in routines]
    head = f"EXPORT struct {{ const char *name; int64_t arity; void *pointer; }} {_TABLE}[] = {{\n"
    text = "".join([*pointers, head, *rows, "    {0},\n};\n"])
    return [Part(text, "".join(f"extern {pointer}" for pointer in pointers))]


def bind_routines(library: ctypes.CDLL) -> None:
    """Fill in the library's pointers. SciPy is imported only if there are some."""
    if not hasattr(library, _TABLE):
        return
    rows = ctypes.pointer(_Row.in_dll(library, _TABLE))
    for row in itertools.takewhile(lambda row: row.name, (rows[k] for k in itertools.count())):
        row.pointer[0] = _address(row.name.decode(), row.arity)


@functools.cache
def _address(name: str, arity: int) -> int:
    """A routine for several types has a numbered capsule for each, and versions number them
    differently. The name of a capsule is its C signature."""
    from scipy.special import cython_special

    signature = f"double ({'double, ' * arity}{_FLAG})".encode()
    takes = ctypes.py_object, ctypes.c_char_p
    has_name = ctypes.PYFUNCTYPE(ctypes.c_int, *takes)(("PyCapsule_IsValid", ctypes.pythonapi))
    opened = ctypes.PYFUNCTYPE(ctypes.c_void_p, *takes)(("PyCapsule_GetPointer", ctypes.pythonapi))
    for key, capsule in getattr(cython_special, "__pyx_capi__", {}).items():
        if re.fullmatch(rf"(__pyx_fuse_[\d_]+)?{name}", key) and has_name(capsule, signature):
            return int(opened(capsule, signature))
    raise UnavailableError(
        None,
        None,
        f"This SciPy does not offer {name} to C as `{signature.decode()}`. Use backend='numpy'.",
    )
