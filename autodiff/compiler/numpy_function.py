"""Runs the `numpy` back end's source, and traces an exception back to its op by the line number."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from autodiff.compiler.failures import RunFailure
from autodiff.compiler.numpy_source import write_functions
from autodiff.compiler.program import Instruction, Program, Region
from autodiff.graph import errors
from autodiff.ops.lists import NO_MEMORY


class NumpyFunction:
    """Calls the program with its parameters, and gives the list of its results."""

    def __init__(self, program: Program, regions: Mapping[Region, Callable[..., Any]] = {}) -> None:
        source = write_functions(program)
        self._sites = [line.site for line in source.lines]
        self._globals: dict[str, Any] = {"np": np} | {
            name: regions[thing] if isinstance(thing, Region) else thing
            for name, thing in source.names.items()
        }
        exec(compile(source.text, "<autodiff program>", "exec"), self._globals)
        self._run: Callable[..., list[Any]] = np.errstate(all="ignore")(self._globals["run"])

    def __call__(self, *arguments: Any) -> list[Any]:
        try:
            return self._run(*arguments)
        except Exception as error:
            raise self._failure(error) from error.__cause__

    def _failure(self, error: Exception) -> Exception:
        site, variables = None, {}
        for frame, line_number in traceback.walk_tb(error.__traceback__):
            if frame.f_globals is self._globals:
                site = self._sites[line_number - 1]
                variables.update(frame.f_locals)
        if site is None:
            return error
        iterations = [int(variables[name]) for name in site.iterations]
        if isinstance(error, RunFailure):
            return RunFailure(
                error.error,
                error.cause,
                error.origin or site.node.origin,
                iterations + error.iterations,
            )
        kind: type[errors.OpError] = errors.InternalError
        if isinstance(error, errors.OpError):
            kind = type(error)
        elif isinstance(error, MemoryError):
            kind = errors.ResourceExhaustedError
        elif isinstance(site.node, Instruction) and isinstance(
            error, ArithmeticError | LookupError | ValueError
        ):
            kind = site.node.primitive.raises
            if isinstance(site.node, Instruction) and any(
                type(v) is list and v for v in variables.values()
            ):
                error = MemoryError(f"{error}; {NO_MEMORY}".lstrip("; "))
        cause = str(error) if kind is not errors.InternalError else repr(error)
        return RunFailure(kind, cause.strip() or "out of memory", site.node.origin, iterations)
