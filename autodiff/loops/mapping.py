"""Elementwise native forms."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from autodiff.base.specs import Spec
from autodiff.loops.expressions import Number, leaves_of, operators_of, select
from autodiff.loops.grids import Grid, size_of
from autodiff.loops.memory import Element, Place
from autodiff.loops.writer import Writer


class IntegerCheck(NamedTuple):
    """A condition that integer operands must meet. The NumPy kernel checks it too."""

    condition: Callable[..., Number]
    message: str


def _reads_memory(x: Number) -> bool:
    """gcc 12 vectorises reads of neighbours under a condition wrongly, so a choice reads first."""
    return any(isinstance(leaf, Element) for leaf in leaves_of(x))


def mapped(
    writer: Writer,
    result: Spec,
    function: Callable[..., Number],
    inputs: Sequence[Grid],
    check: IntegerCheck | None = None,
) -> Grid:
    """The function's value at each place of the broadcast inputs."""
    sources = {
        x: writer.in_rows(x) if x.size == size_of(result.static_shape) else writer.reusable(x)
        for x in inputs
    }

    def element(place: Place) -> Number:
        found = {x: source.broadcast(place) for x, source in sources.items()}
        numbers = [found[x] for x in inputs]
        if check:
            writer.require(check.condition(*numbers), check.message)
        if select in operators_of(value := function(*numbers)):
            value = function(*(writer.compute(x) if _reads_memory(x) else x for x in numbers))
        return writer.compute(value, result.dtype)

    grid = writer.computed(result, element, *sources.values())
    # A check must see every element, whichever of them are used later.
    return writer.copy(grid) if check else grid
