"""A lowered program with its back end, and its versions for the shapes that it has met."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from autodiff.base.errors import UnavailableError
from autodiff.base.locks import cached_property, lock_for
from autodiff.compiler import costs, pipeline
from autodiff.compiler.codegen.regions import partition
from autodiff.compiler.numpy.function import NumpyFunction
from autodiff.compiler.pacing import Steps, finish, held
from autodiff.compiler.patterns import Pattern, Shapes
from autodiff.compiler.program import Program

if TYPE_CHECKING:
    from autodiff.compiler.native import RegionCall

BACKENDS = ("auto", "numpy", "native")
MOST_VERSIONS = 8
"""After so many sets of shapes, the sizes that have changed become names."""


def chosen_backend(backend: str | None) -> str:
    """The given back end, else that of AUTODIFF_BACKEND, else "auto"."""
    source = "AUTODIFF_BACKEND" if backend is None else "backend"
    name = os.environ.get("AUTODIFF_BACKEND") or "auto" if backend is None else backend
    if name not in BACKENDS:
        raise ValueError(f"{source} must be one of {', '.join(map(repr, BACKENDS))}, not {name!r}.")
    if name == "native":
        from autodiff.compiler import native

        native.require_compiler()
    return name


class Version:
    """The program for one set of shapes."""

    def __init__(self, program: Program, backend: str, runs_ahead: int = costs.RUNS_AHEAD) -> None:
        self.program, self._runs_ahead = program, runs_ahead
        self.backend = backend
        self.runs = 0
        self.is_native = False
        self.direct: RegionCall | None = None
        """The function, once it is one call to C."""
        self._function: Callable[..., list[Any]] | None = None
        self._steps: Steps[Callable[..., list[Any]]] | None = None
        """What is left of compiling."""
        self._share_done = 0.0
        self._is_settled = False
        self._lock = lock_for(self, "_lock")

    @cached_property
    def partitioned(self) -> Program:
        return pipeline.run_pass(partition, self.program)

    @cached_property
    def _timetable(self) -> costs.Timetable:
        return costs.timetable(self.partitioned, self._runs_ahead)

    @cached_property
    def _may_pay_at_once(self) -> bool:
        return costs.may_pay_at_once(self.program)

    def _share_due(self, run: int) -> float:
        """How much of the compiling is to be done by this run: below 0 none, and from 1 all."""
        if self.backend != "auto":
            return 1 if self.backend == "native" else -math.inf
        return self._timetable.share_due(run) if run > 1 or self._may_pay_at_once else -math.inf

    def would_be_native(self) -> bool:
        """Whether the next run uses C."""
        from autodiff.compiler import native

        if self._is_settled:
            return self.is_native
        is_due = self._share_due(self.runs + 1) >= 1
        return is_due and (self.backend == "native" or native.find_compiler() is not None)

    def function(self) -> Callable[..., list[Any]]:
        """What to call for the next run."""
        if not self._is_settled:
            with self._lock:
                self._choose()
        assert self._function is not None
        return self._function

    def _choose(self) -> None:
        if self._is_settled:  # By another thread.
            return
        due = self._share_due(self.runs + 1)
        if due >= self._share_done:
            try:
                self._compile(at_once=due >= 1)
            except UnavailableError as error:
                if self.backend == "native":
                    raise
                from autodiff.compiler import native

                native.give_up()
                warnings.warn(f"autodiff stays on NumPy. {error}", RuntimeWarning, stacklevel=2)
        self._function = self._function or NumpyFunction(self.program)
        self.runs += 1
        self._is_settled = due >= 1 or self.backend == "numpy"

    def _compile(self, at_once: bool) -> None:
        """Take the next step, or all. A warm cache spares work, but does not hasten the switch."""
        from autodiff.compiler import native

        if self.backend == "auto" and not native.is_worth_trying():
            return
        # After Ctrl-C or a fork in the middle of a step, the work starts again.
        steps = self._steps or held(native.native_function(self.partitioned))
        self._steps, self._share_done = None, 0
        if not at_once:
            self._share_done, self._steps = next(steps), steps
            return
        self._function, self.is_native = finish(steps), True
        self.direct = self._function if isinstance(self._function, native.RegionCall) else None


class Executable:
    def __init__(self, program: Program, backend: str) -> None:
        self.program = pipeline.observed("lower", program)
        self.backend = backend
        self.runs_ahead = costs.RUNS_AHEAD
        self._versions: dict[Shapes, Version] = {}
        self._general: dict[Pattern, Version] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Executable, (self.program, self.backend)

    def version(self, shapes: Shapes) -> Version:
        if shapes in self._versions:
            return self._versions[shapes]
        if len(self._versions) < MOST_VERSIONS:
            return self._versions.setdefault(shapes, self._version_for(shapes))
        for pattern, version in self._general.items():
            if pattern.admits(shapes):
                return version
        pattern = Pattern([*self._versions, *(one.example for one in self._general)], shapes)
        version = self._version_for(pattern.shapes)
        self._general = dict([*self._general.items(), (pattern, version)][-MOST_VERSIONS:])
        return version

    def _version_for(self, shapes: Shapes) -> Version:
        count = len(self.program.feeds)
        program = pipeline.optimize(self.program, shapes[:count], shapes[count:])
        return Version(program, self.backend, self.runs_ahead)

    def for_all_shapes(self, initialized: Sequence[bool], *, in_place: bool) -> Program:
        slots = zip(self.program.variables, initialized, strict=True)
        variables = [is_initialized and slot.value.spec.shape for slot, is_initialized in slots]
        feeds = [feed.spec.shape for feed in self.program.feeds]
        return pipeline.optimize(self.program, feeds, variables, in_place=in_place)
