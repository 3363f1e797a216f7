"""The structure of a dataset's elements. Tuples and dicts nest, and a list is one tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from autodiff.base import dtypes, nest, specs
from autodiff.base.shapes import TensorShape
from autodiff.base.specs import Array, Shape, Spec
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.outside.callbacks import Callback


def as_tensor_structure(value: Any) -> Any:
    if not isinstance(value, tuple | Mapping):
        return as_tensor(value)
    children = [as_tensor_structure(value[key]) for key in nest.keys(value)]
    if isinstance(value, Mapping):
        return nest.pack_sequence_as(dict.fromkeys(value), children)
    return nest.sequence_like(value, children)


def outer_leaves(value: Any) -> list[Any]:
    """The leaves, of which a list is one."""
    if not isinstance(value, tuple | Mapping):
        return [value]
    return [leaf for key in nest.keys(value) for leaf in outer_leaves(value[key])]


def leaves_up_to(structure: Any, value: Any, what: str) -> list[Any]:
    """The part of `value` for each leaf of `structure`, even where that part is itself nested."""
    if not nest.is_nested(structure):
        return [value]
    kind = Mapping if isinstance(structure, Mapping) else (tuple, list)
    if not isinstance(value, kind) or list(nest.keys(value)) != list(nest.keys(structure)):
        raise TypeError(f"{what} must be nested like {structure}, but has {value!r}.")
    parts: Any = value
    keys = nest.keys(structure)
    return [leaf for key in keys for leaf in leaves_up_to(structure[key], parts[key], what)]


class ElementType(NamedTuple):
    output_types: Any
    """The dtypes, nested as an element is."""
    specs: tuple[Spec, ...]

    @staticmethod
    def of(tensors: Any) -> ElementType:
        leaves = nest.flatten(tensors)
        if not leaves:
            raise ValueError("An element of a dataset needs at least one tensor.")
        types = nest.map_structure(lambda x: x.dtype, tensors)
        return ElementType(types, tuple(Spec(x.dtype, x.spec.shape) for x in leaves))

    @staticmethod
    def declared(output_types: Any, output_shapes: Any) -> ElementType:
        if output_types is None or not nest.flatten(output_types):
            raise TypeError("output_types must give the dtype of each tensor in an element.")
        types = nest.map_structure(dtypes.as_dtype, output_types)
        types = tuple(types) if isinstance(types, list) else types
        leaves = nest.flatten(types)
        shapes = [None] * len(leaves)
        if output_shapes is not None:
            shapes = leaves_up_to(types, output_shapes, "output_shapes")
        return ElementType(types, tuple(map(Spec, leaves, (TensorShape(s).sizes for s in shapes))))

    def packed(self, leaves: Sequence[Any]) -> Any:
        return nest.pack_sequence_as(self.output_types, leaves)

    def with_shapes(self, shapes: Sequence[Shape]) -> ElementType:
        return self._replace(specs=tuple(map(Spec.like, self.specs, shapes)))


class HasElements:
    """What datasets and iterators say about their elements."""

    _element: ElementType

    @property
    def output_types(self) -> Any:
        return self._element.packed([spec.dtype for spec in self._element.specs])

    @property
    def output_shapes(self) -> Any:
        return self._element.packed([TensorShape(spec.shape) for spec in self._element.specs])

    @property
    def output_classes(self) -> Any:
        return self._element.packed([Tensor] * len(self._element.specs))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} shapes: {self.output_shapes}, types: {self.output_types}>"


class Generator(NamedTuple):
    """A user's generator function, whose values are checked and converted."""

    function: Callable[..., Any]
    element: ElementType

    def __call__(self, *arguments: Array) -> Iterator[list[Array]]:
        return map(Callback(self._converted), self._values(arguments))

    def _values(self, arguments: Sequence[Array]) -> Iterator[Any]:
        values = Callback(iter)(Callback(self.function)(*[np.array(x)[()] for x in arguments]))
        advance, end = Callback(next), object()
        while (value := advance(values, end)) is not end:
            yield value

    def _converted(self, value: Any) -> list[Array]:
        leaves = leaves_up_to(self.element.output_types, value, "What the generator yields")
        arrays = [to_array(x, s.dtype) for x, s in zip(leaves, self.element.specs, strict=True)]
        for array, spec in zip(arrays, self.element.specs, strict=True):
            if not specs.compatible(array.shape, spec.shape):
                raise ValueError(
                    f"The generator yielded the shape {array.shape} where output_shapes has "
                    f"{specs.describe_shape(spec.shape)}."
                )
        return arrays
