"""Runs the `numpy` back end's source, and traces an exception back to its op by the line number."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autodiff.base import errors
from autodiff.base.collecting import collector_paused
from autodiff.compiler.failures import RunFailure
from autodiff.compiler.numpy.source import write_functions
from autodiff.compiler.program import Instruction, Node, Program, Region, walk
from autodiff.graph import kernels
from autodiff.ops.lists.elements import NO_MEMORY

_TOO_BIG = ("array is too big", "Maximum allowed", "iterator is too large")
"""How NumPy's refusal of a size that overflows begins."""


class NumpyFunction:
    """Calls the program with its parameters, and gives the list of its results."""

    @collector_paused()
    def __init__(self, program: Program, regions: Mapping[Region, Callable[..., Any]] = {}) -> None:
        source = write_functions(program)
        self._files = {f"<autodiff program {k}>": f for k, f in enumerate(source.functions)}
        self._globals: dict[str, Any] = kernels.GLOBALS | {
            name: regions[thing] if isinstance(thing, Region) else thing
            for name, thing in source.names.items()
        }
        # Python compiles the functions of a long program a third faster one by one than together.
        for file, lines in self._files.items():
            exec(compile("\n".join([line.text for line in lines]), file, "exec"), self._globals)
        self._run: Callable[..., list[Any]] = np.errstate(all="ignore")(self._globals["run"])
        steps = [node for node in walk(program.block.nodes) if isinstance(node, Instruction)]
        specs = (value.spec for node in steps for value in (*node.inputs, *node.outputs))
        self._blas_setting = kernels.blas_setting(specs, source.names.values())

    def __call__(self, *arguments: Any) -> list[Any]:
        try:
            with self._blas_setting:
                return self._run(*arguments)
        except Exception as error:
            raise self._failure(error) from error.__cause__

    def _failure(self, error: Exception) -> Exception:
        line, variables = None, {}
        for frame, line_number in traceback.walk_tb(error.__traceback__):
            if frame.f_globals is self._globals:
                line = self._files[frame.f_code.co_filename][line_number - 1]
                variables.update(frame.f_locals)
        if line is None or line.node is None:
            return error
        iterations = [int(variables[name]) for name in line.iterations]
        if isinstance(error, RunFailure):
            return RunFailure(
                error.error,
                error.cause,
                error.origin or line.node.origin,
                iterations + error.iterations,
            )
        kind, cause = classified(error, line.node)
        if isinstance(error, MemoryError) and any(type(v) is list for v in variables.values()):
            cause = f"{cause}; {NO_MEMORY}"
        return RunFailure(kind, cause, line.node.origin, iterations)


def classified(error: Exception, node: Node) -> tuple[type[errors.OpError], str]:
    if isinstance(error, errors.OpError):
        return type(error), str(error)
    is_too_big = isinstance(error, ValueError) and str(error).startswith(_TOO_BIG)
    if isinstance(error, MemoryError) or is_too_big:
        return errors.ResourceExhaustedError, str(error) or "out of memory"
    if isinstance(node, Instruction) and isinstance(
        error, ArithmeticError | LookupError | ValueError
    ):
        return node.primitive.raises, str(error).strip()
    return errors.InternalError, repr(error)
