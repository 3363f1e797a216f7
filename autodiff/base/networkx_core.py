"""networkx's own code for digraphs and searches, at a tenth of the time of `import networkx`.

That import runs 300 modules, and would be the longest step of a small program's first call. The few
that every run needs are run here into private modules, for which `networkx` means one flat
namespace. `sys.modules` is not touched, so anyone's `import networkx` gets the whole as usual.
"""

from __future__ import annotations

import builtins
import functools
import importlib
import importlib.util
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from networkx import DiGraph, ancestors, generic_bfs_edges, lexicographical_topological_sort
    from networkx.utils import UnionFind

__all__ = [
    "DiGraph",
    "UnionFind",
    "ancestors",
    "generic_bfs_edges",
    "lexicographical_topological_sort",
]

_MODULES = """
    exception utils.misc utils.union_find convert classes.coreviews classes.reportviews
    classes.graph classes.digraph algorithms.traversal.breadth_first_search algorithms.dag
"""
"""Each after those that it imports."""


def _whole(name: str) -> Any:
    networkx = importlib.import_module("networkx")
    return getattr(networkx if hasattr(networkx, name) else networkx.utils, name)


class _Flat(SimpleNamespace):
    def __getattr__(self, name: str) -> Any:
        return _whole(name)  # Another version may need more.


def _undecorated(function: Any = None, *_: Any, **__: Any) -> Any:
    """For the decorators that hand a call to a plug-in, or refuse other kinds of graph."""
    return function if callable(function) else _undecorated


@functools.cache
def _core() -> _Flat:
    flat = _Flat(_dispatchable=_undecorated, not_implemented_for=_undecorated)
    flat.utils = flat.convert = flat

    def imported(name: str, *rest: Any) -> Any:
        return flat if name.partition(".")[0] == "networkx" else __import__(name, *rest)

    spec: Any = importlib.util.find_spec("networkx")
    for name in _MODULES.split():
        file = Path(spec.origin).parent.joinpath(*name.split(".")).with_suffix(".py")
        code: Any = SourceFileLoader(name, str(file)).get_code(name)
        scope = {
            "__name__": f"networkx.{name}",
            "__builtins__": vars(builtins) | {"__import__": imported},
        }
        exec(code, scope)
        vars(flat).update({k: x for k, x in scope.items() if not k.startswith("__")})
    return flat


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(name)
    try:
        found = _whole(name) if "networkx" in sys.modules else getattr(_core(), name)
    except Exception:  # Its files are laid out otherwise, or zipped.
        found = _whole(name)
    return globals().setdefault(name, found)
