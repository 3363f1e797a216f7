"""A local variable of a converted function, and what staging may leave in it besides a value."""

from __future__ import annotations

from dataclasses import dataclass
from types import CellType, FunctionType
from typing import Any, NamedTuple

from autodiff.base.origins import Line
from autodiff.graph.tensor import Tensor
from autodiff.tracing.cells import Lost
from autodiff.tracing.errors import Site
from autodiff.tracing.prologue import MISSING
from autodiff.tracing.trace import current

Facts = tuple[tuple[int, int], tuple[str, ...], tuple[str, ...]]
"""Of a construct: its line and column, the names that it sets, and those that only it mentions."""


class Variable:
    def __init__(self, cell: CellType, name: str = "", *, is_private: bool = False) -> None:
        self._cell, self.name, self.is_private = cell, name, is_private

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Variable) and self._cell is other._cell

    def __hash__(self) -> int:
        return id(self._cell)

    def get(self) -> Any:
        try:
            return self._cell.cell_contents
        except ValueError:
            return MISSING

    def set(self, value: Any) -> None:
        if value is MISSING:
            del self._cell.cell_contents
        else:
            self._cell.cell_contents = value


class Construct(NamedTuple):
    site: Site
    variables: list[Variable]

    @classmethod
    def of(cls, kind: str, facts: Facts, block: FunctionType) -> Construct:
        place, names, private = facts
        cells = dict(zip(block.__code__.co_freevars, block.__closure__ or (), strict=True))
        variables = [Variable(cells[name], name, is_private=name in private) for name in names]
        return cls(site_of(kind, place, block), variables)

    def including(self, variable: Variable) -> Construct:
        return self._replace(variables=[*self.variables, variable])


def site_of(kind: str, place: tuple[int, int], block: Any) -> Site:
    return Site(kind, Line(block.__code__.co_filename, place[0]), place[1])


def holding(value: Any) -> Variable:
    """A variable of our own."""
    return Variable(CellType(value))


@dataclass
class Maybe:
    """The value of a variable that only some runs have set."""

    is_set: Tensor
    value: Any


def bound(value: Any) -> Any:
    """What a variable holds, for the function to use."""
    if type(value) is Lost:
        value.fail()
    if type(value) is Maybe:
        current().demand(value.is_set, "a variable is read before it is set")
        return value.value
    return value


def will_set(reader: FunctionType) -> None:
    """A function is about to set the variable that `reader` reads, which is of another function."""
    for cell in reader.__closure__ or ():
        current().note(Variable(cell))
