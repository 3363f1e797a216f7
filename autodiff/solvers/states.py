"""What the solvers' public functions share: a user's nest as one vector, and their options."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import DType
from autodiff.base.origins import user_line
from autodiff.base.specs import compatible
from autodiff.controlflow.structures import as_leaf, check_same_structure
from autodiff.graph.building import call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.elementwise import cast
from autodiff.ops.base.identities import IDENTITY, stop_gradient, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import constant

Built = TypeVar("Built")


class State:
    """A nest of tensors of one dtype. A list that holds only numbers is one tensor."""

    def __init__(self, value: Any, what: str, dtype: DType | None = None) -> None:
        self._what, self._structure = what, _with_arrays(value)
        given = nest.flatten(self._structure)
        typed = [as_tensor(leaf) for leaf in given if _has_dtype(leaf)]
        self.dtype = typed[0].dtype if typed else dtype or dtypes.float32
        self.leaves = [as_tensor(x if _has_dtype(x) else _numbers(x), self.dtype) for x in given]
        kinds = {x.dtype for x in self.leaves}
        if kinds not in ({dtypes.float32}, {dtypes.float64}):
            raise TypeError(
                f"{what} must be all float32 or all float64, not {self.leaves}.\n  at {user_line()}"
            )
        # Built now, a shape stays outside a function that is traced later.
        self._shapes = [x.spec.shape if x.spec.is_static else shape(x) for x in self.leaves]
        self._sizes: list[Any] = [x.spec.size if x.spec.is_static else size(x) for x in self.leaves]
        self.vector = joined(self.leaves)

    def nested(self, vector: Tensor) -> Any:
        """The nest that the last axis of the tensor holds. Axes before that lead in each leaf."""
        ends, leading = [0, *itertools.accumulate(self._sizes)], vector.shape[:-1]
        parts = [vector[..., a:b] if len(ends) > 2 else vector for a, b in itertools.pairwise(ends)]
        leaves = []
        for part, like, own in zip(parts, self.leaves, self._shapes, strict=True):
            known = leading.concatenate(like.shape)
            sizes = (
                known.sizes if known.is_fully_defined() else concat([shape(vector)[:-1], own], 0)
            )
            leaves.append(with_shape(_reshaped(part, sizes), known.sizes))
        return nest.pack_sequence_as(self._structure, leaves)

    def flattened(self, value: Any, maker: str) -> Tensor:
        """The vector for a nest like this one, which the function `maker` has returned."""
        if nest.is_nested(self._structure):
            demand = f"{maker} must return the structure of {self._what}"
            check_same_structure(self._structure, value, demand)
        given = nest.flatten(value) if nest.is_nested(self._structure) else [value]
        leaves = []
        for part, like, sizes in zip(given, self.leaves, self._shapes, strict=True):
            found = self._converted(part, maker)
            if not compatible(found.spec.shape, like.spec.shape):
                raise ValueError(
                    f"{maker} returns the shape {found.shape} where {self._what} has "
                    f"{like.shape}.\n  at {user_line()}"
                )
            leaves.append(_reshaped(with_shape(found, like.spec.shape), sizes))
        return with_shape(joined(leaves), self.vector.spec.shape)

    def as_many(self, value: Any, maker: str) -> Tensor:
        """The vector for any nest with as many elements as this one."""
        found = joined([self._converted(x, maker) for x in nest.flatten(_with_arrays(value))])
        if not compatible(found.spec.shape, self.vector.spec.shape):
            raise ValueError(
                f"{maker} returns {found.spec.size} numbers, and {self._what} has "
                f"{self.vector.spec.size}. They must be as many.\n  at {user_line()}"
            )
        count = sum(self._sizes[1:], self._sizes[0])
        return with_shape(_reshaped(found, (count,)), self.vector.spec.shape)

    def _converted(self, value: Any, maker: str) -> Tensor:
        found = as_leaf(_numbers(value), self.vector)
        if not isinstance(found, Tensor) or found.dtype is not self.dtype:
            raise TypeError(
                f"{maker} returns {value!r}, where {self._what} is {self.dtype.name}."
                f"\n  at {user_line()}"
            )
        return found


class _Numbers:
    """A Python list of numbers, hidden from `nest`."""

    def __init__(self, numbers: list[Any]) -> None:
        self.numbers = numbers


def _numbers(leaf: Any) -> Any:
    return leaf.numbers if isinstance(leaf, _Numbers) else leaf


def _with_arrays(value: Any) -> Any:
    if type(value) is list and value and all(isinstance(x, Real) for x in nest.flatten(value)):
        return _Numbers(value)
    if isinstance(value, dict):
        return type(value)(value | {key: _with_arrays(part) for key, part in value.items()})
    is_sequence = isinstance(value, list | tuple)
    return nest.sequence_like(value, list(map(_with_arrays, value))) if is_sequence else value


def _has_dtype(leaf: Any) -> bool:
    return any(hasattr(x, "dtype") for x in nest.flatten(_numbers(leaf)))


def _reshaped(x: Tensor, sizes: Any) -> Tensor:
    """With no op if none is needed, since pictures would show it."""
    is_same = x.spec.is_static and isinstance(sizes, tuple) and sizes == x.spec.shape
    return x if is_same else reshape(x, sizes)


def joined(tensors: list[Tensor]) -> Tensor:
    vectors = [x if x.spec.rank == 1 else reshape(x, [-1]) for x in tensors]
    return vectors[0] if len(vectors) == 1 else concat(vectors, 0)


def with_state(value: Any, what: str, build: Callable[[State], Built]) -> Built:
    """`build` of the state. Python numbers are float32, unless the function needs float64."""
    if not (leaves := nest.flatten(value)):
        raise ValueError(f"{what} holds no tensor.\n  at {user_line()}")
    try:
        return build(State(value, what))
    except TypeError as error:
        if any(map(_has_dtype, leaves)) or "float64" not in str(error):
            raise
    return build(State(value, what, dtypes.float64))


def called(function: Callable[..., Any], convert: Callable[[Any], Tensor], *given: Any) -> Tensor:
    """What a user's function returns, after the control dependencies around its `return`."""
    value, controls = call_traced(get_default_graph(), function, *given)
    with control_dependencies(controls):
        return IDENTITY(convert(value))


def check_callable(**functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"{name} must be a function, not {function!r}.\n  at {user_line()}")


def setting(value: Any, dtype: DType, name: str) -> Tensor:
    """A positive scalar that steers a solver, and has no gradient."""
    is_whole = not (dtype.is_integer and isinstance(value, Real)) or float(value).is_integer()
    if isinstance(value, Real) and (
        isinstance(value, bool) or not float(value) > 0 or not is_whole
    ):
        kind = "whole number" if dtype.is_integer else "number"
        raise ValueError(f"{name} must be a positive {kind}, not {value!r}.\n  at {user_line()}")
    if isinstance(value, Real):
        return constant(int(float(value)) if dtype.is_integer else float(value), dtype, name=name)
    return stop_gradient(cast(with_shape(as_tensor(value, dtype), ()), dtype))
