"""Values made of several tensors, such as a `SparseTensor`."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from autodiff.base import nest
from autodiff.base.shapes import TensorShape
from autodiff.graph.operators import Comparable
from autodiff.graph.tensor import Graph, Tensor


class Bundle(Comparable, nest.Composite):
    """Several tensors that travel as one value: through loops, branches, feeds and fetches."""

    @abstractmethod
    def _components(self) -> list[Tensor]:
        """The tensors."""

    @classmethod
    def _fetched(cls, arrays: Sequence[Any]) -> Any:
        """What a run gives for such a bundle, from the values of its components."""
        raise TypeError(f"A {cls.__name__} cannot be fetched. Fetch a tensor that is made from it.")

    def _fed(self, value: Any) -> Sequence[Any]:
        """The values of the components, from what a user feeds for this bundle."""
        raise TypeError(f"A {type(self).__name__} cannot be fed.")

    def _component_shapes(self, shape: TensorShape) -> list[TensorShape]:
        """The shape invariant of each component, from the one that a user gives for the bundle."""
        return [TensorShape(None) for _ in self._components()]

    @property
    def graph(self) -> Graph:
        return self._components()[0].graph


def when_fetched(bundle: Bundle) -> Callable[[Sequence[Any]], Any]:
    return type(bundle)._fetched


def when_fed(bundle: Bundle, value: Any) -> Sequence[Any]:
    return bundle._fed(value)


def component_shapes(bundle: Bundle, shape: TensorShape) -> list[TensorShape]:
    return bundle._component_shapes(shape)
