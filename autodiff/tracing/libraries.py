"""Whose code a module is, which decides what a call into it may do."""

from __future__ import annotations

import sys
import types
from typing import Any

NUMERICAL = frozenset(["numpy", "scipy", "math", "cmath", "statistics", "fractions", "decimal"])
"""Their functions give the same results for the same values, but for those in `HAS_EFFECTS`."""
STRUCTURAL = frozenset(
    [
        "builtins",
        "itertools",
        "functools",
        "operator",
        "collections",
        "dataclasses",
        "copy",
        "typing",
        "heapq",
        "bisect",
        "types",
        "re",
        "string",
    ]
)
"""Their functions only move their arguments about, or use their operators."""
HAS_EFFECTS = tuple(
    (  # noqa: SIM905
        "numpy.load numpy.save numpy.genfromtxt numpy.fromfile numpy.fromregex numpy.memmap "
        "numpy.seterr numpy.set_ numpy.setbufsize numpy.get numpy.printoptions numpy.testing "
        "numpy.ctypeslib numpy.random "
        "scipy.io scipy.datasets scipy.sparse.load_npz scipy.sparse.save_npz"
    ).split()
)
_NOT_CONVERTED = frozenset(
    (  # noqa: SIM905
        "autodiff numpy scipy pandas matplotlib jax jaxlib torch tensorflow keras numba sklearn "
        "sympy mpmath networkx tqdm xarray dask joblib h5py PIL autograd IPython pytest cython"
    ).split()
)
"""Large packages that rest on compiled code. Any other Python is taken to be the user's."""
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


def package_of(thing: Any) -> str:
    """Of a function, the package that holds its code. Of an object, that of its class."""
    if isinstance(scope := getattr(thing, "__globals__", None), dict):
        module = scope.get("__name__")
    elif isinstance(thing, types.ModuleType):
        module = thing.__name__
    else:
        module = getattr(thing, "__module__", None) or type(thing).__module__
    root = str(module).partition(".")[0]
    return root if root == "__main__" else root.lstrip("_")


def is_users(thing: Any) -> bool:
    package = package_of(thing)
    is_standard = not sys.stdlib_module_names.isdisjoint([package, f"_{package}"])
    return not (is_standard or package in _NOT_CONVERTED)


def is_users_type(kind: type) -> bool:
    is_python = kind.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE
    return is_python and is_users(kind)
