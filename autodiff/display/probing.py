"""The values of any tensors, at any depth of loops and branches, from one run that changes nothing.

A value gets out of a body as it does for a gradient: on a loop's stack, or as a branch's export.
"""

from __future__ import annotations

import copy
from collections.abc import Iterable, Mapping
from typing import Any

from autodiff.checking.point import uncaptured
from autodiff.display.pruning import Request
from autodiff.graph.functions import keep
from autodiff.graph.tensor import Function, Tensor
from autodiff.runtime.compiling import compile
from autodiff.runtime.session import Session


def nesting(body: Function) -> list[Function]:
    """The loops and branches around a body, from the outside in, and then the body itself."""
    return list(body.outward())[-2::-1]


def _deciding(body: Function) -> list[Tensor]:
    """What says how often a function runs: a trip count, a predicate, or nothing if it is once."""
    return [body.trip_count] if body.is_loop else [body.guard.predicate] if body.guard else []


def _lifted(tensor: Tensor) -> Tensor:
    while tensor.op.body.owner is not None:
        tensor = keep(tensor)
    return tensor


class Probe:
    """Runs a request, and keeps the values of `tensors`. Make it inside `without_trace`."""

    def __init__(
        self,
        request: Request,
        session: Session | None,
        tensors: Iterable[Tensor],
        bodies: Iterable[Function] = (),
    ) -> None:
        """`bodies` are further ones, of which to know how often they ran."""
        graph, fetches, feeds = request
        wanted = dict.fromkeys(map(uncaptured, tensors))
        inner = dict.fromkeys([*bodies, *(x.op.body for x in wanted)])
        around = (outer for body in inner for outer in nesting(body))
        wanted |= dict.fromkeys(uncaptured(x) for body in around for x in _deciding(body))
        outputs = [list(map(_lifted, wanted)), list(fetches)]
        with graph.as_default():
            function = compile(list(feeds), outputs, "numpy", session)
        # A copy of a compiled function has variables and random counters of its own.
        self._values = dict(zip(wanted, copy.copy(function)(*feeds.values())[0], strict=True))

    def __contains__(self, tensor: Tensor) -> bool:
        return uncaptured(tensor) in self._values

    def at(self, tensor: Tensor, iterations: Mapping[Function, int]) -> Any:
        """The value in these iterations of the loops around it, or None in a branch not taken."""
        tensor = uncaptured(tensor)
        value = self._values[tensor]
        for body in nesting(tensor.op.body):
            if body.is_loop:
                value = value[iterations[body]]
            elif not self.runs(body, iterations):
                return None
        return value

    def runs(self, body: Function, iterations: Mapping[Function, int]) -> int:
        """How often the body ran, in these iterations of the loops around it."""
        if body.is_loop:
            return int(self.at(body.trip_count, iterations))
        guard = body.guard
        return 0 if guard and bool(self.at(guard.predicate, iterations)) != guard.holds else 1

    def ran(self, body: Function) -> bool:
        return bool(self._visits(body))

    def every(self, tensor: Tensor) -> list[Any]:
        """All the values that the tensor had, in the order of the run."""
        return [self.at(tensor, visit) for visit in self._visits(uncaptured(tensor).op.body)]

    def _visits(self, inner: Function) -> list[dict[Function, int]]:
        found: list[dict[Function, int]] = [{}]
        for body in nesting(inner):
            found = [{**outer, body: k} for outer in found for k in range(self.runs(body, outer))]
        return found
