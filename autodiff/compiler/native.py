"""The native back end: builds the regions of a program, and gives the function that runs it.

The layers above reach `compiler.c` only through here. A program on NumPy never imports it.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any, NamedTuple

from autodiff.base.collecting import collector_paused
from autodiff.base.errors import UnavailableError
from autodiff.compiler.c import cache, recipes
from autodiff.compiler.c.cache import MOST_BYTES as MOST_CACHED_BYTES
from autodiff.compiler.c.cache import folder as cache_folder
from autodiff.compiler.c.calling import RegionCall
from autodiff.compiler.c.host import host_of
from autodiff.compiler.c.printing import CFile, print_file
from autodiff.compiler.c.scipy_binding import bind_routines
from autodiff.compiler.c.toolchain import find_compiler, give_up, is_worth_trying, require_compiler
from autodiff.compiler.codegen.lowering import Routine, lower_region
from autodiff.compiler.numpy.function import NumpyFunction
from autodiff.compiler.pacing import Steps
from autodiff.compiler.program import Program, Region, walk

__all__ = [
    "MOST_CACHED_BYTES",
    "RegionCall",
    "cache_folder",
    "find_compiler",
    "give_up",
    "is_worth_trying",
    "native_function",
    "require_compiler",
    "translate",
]


class Translation(NamedTuple):
    routines: list[Routine]
    file: CFile


def _regions(program: Program) -> list[Region]:
    return [node for node in walk(program.block.nodes) if isinstance(node, Region)]


@collector_paused()
def translate(program: Program) -> Translation:
    """All the regions of a partitioned program, as one C file."""
    routines = [lower_region(region, program.mutable) for region in _regions(program)]
    return Translation(routines, print_file(routines))


def native_function(program: Program) -> Steps[Callable[..., list[Any]]]:
    """The partitioned program as one call to C, or else as NumPy source that calls its regions."""
    if not (regions := _regions(program)):
        return NumpyFunction(program)
    key = recipes.key_of(regions, program.mutable)
    recipe = recipes.recall(key, regions) if key else None
    if recipe is None or (library := cache.find(recipe.library)) is None:
        yield 0
        routines, file = translate(program)
        recipe = recipes.recipe_of(cache.key_of(file.text), routines, file.entries)
        del routines
        library = yield from cache.loading(file.parts, recipe.library)
        if key:
            recipes.keep(key, regions, recipe)
    return _function(program, recipe, library)


def _function(
    program: Program, recipe: recipes.Recipe, library: ctypes.CDLL
) -> Callable[..., list[Any]]:
    regions, (_, routines, entries) = _regions(program), recipe
    if not all(hasattr(library, entry.name) for entry in entries):
        raise UnavailableError(None, None, "The C compiler left the program out of its library.")
    bind_routines(library)
    services = host_of(library)
    calls = {
        region: RegionCall(region, routine, entry, library, services)
        for region, routine, entry in zip(regions, routines, entries, strict=True)
    }
    for called in (x[0] for routine in routines for x in routine.constants if x.dtype == object):
        called.take_regions(calls)
    first = regions[0]
    signature = program.parameters, program.block.results
    is_whole = program.block.nodes == (first,) and (first.inputs, first.outputs) == signature
    return calls[first] if is_whole else NumpyFunction(program, calls)
