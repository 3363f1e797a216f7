"""What the solvers' public functions share: a user's nest as one vector, and their options.

The vector is real: a complex number is its two parts in it. So no solver knows of complex numbers,
and a function of them need not be holomorphic.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from numbers import Complex, Real
from typing import Any, TypeVar

import numpy as np

from autodiff.base import dtypes, nest
from autodiff.base.dtypes import DType
from autodiff.base.origins import user_line
from autodiff.base.specs import compatible
from autodiff.controlflow.structures import as_leaf, check_same_structure
from autodiff.graph.building import call_traced
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import control_dependencies
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.complex_numbers import PAIR
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.identities import IDENTITY, stop_gradient, with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.real_pairs import as_pairs
from autodiff.ops.base.shaping import reshape, shape, size
from autodiff.ops.base.sources import constant

Built = TypeVar("Built")


class State:
    """A nest of tensors of one precision. A list that holds only numbers is one tensor."""

    def __init__(self, value: Any, what: str, dtype: DType) -> None:
        """`dtype` is that of Python's numbers, if there is no tensor to follow."""
        self._what, self._structure = what, _with_arrays(value)
        given = nest.flatten(self._structure)
        typed = [as_tensor(_numbers(leaf)) for leaf in given if _has_dtype(leaf)]
        self.dtype = typed[0].dtype.real_dtype if typed else dtype
        """That of the vector."""
        self.leaves = [as_tensor(_numbers(x), _dtype_for(x, self.dtype)) for x in given]
        if {x.dtype.real_dtype for x in self.leaves} not in ({dtypes.float32}, {dtypes.float64}):
            raise TypeError(
                f"{what} must be all float32 or all float64, with which complex64 or complex128 "
                f"may be mixed, not {self.leaves}.\n  at {user_line()}"
            )
        # Built now, a shape stays outside a function that is traced later.
        self._shapes = [x.spec.shape if x.spec.is_static else shape(x) for x in self.leaves]
        reals = list(map(as_pairs, self.leaves))
        self._sizes: list[Any] = [x.spec.size if x.spec.is_static else size(x) for x in reals]
        self.vector = joined(reals)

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
            leaves.append(with_shape(_reshaped(_numbers_in(part, like.dtype), sizes), known.sizes))
        return nest.pack_sequence_as(self._structure, leaves)

    def flattened(self, value: Any, maker: str) -> Tensor:
        """The vector for a nest like this one, which the function `maker` has returned."""
        if nest.is_nested(self._structure):
            demand = f"{maker} must return the structure of {self._what}"
            check_same_structure(self._structure, value, demand)
        given = nest.flatten(value) if nest.is_nested(self._structure) else [value]
        leaves = []
        for part, like, sizes in zip(given, self.leaves, self._shapes, strict=True):
            found = self._converted(part, like, maker)
            if found.dtype is not like.dtype:
                raise self._wrong_dtype(part, like, maker)
            if not compatible(found.spec.shape, like.spec.shape):
                raise ValueError(
                    f"{maker} returns the shape {found.shape} where {self._what} has "
                    f"{like.shape}.\n  at {user_line()}"
                )
            leaves.append(as_pairs(_reshaped(with_shape(found, like.spec.shape), sizes)))
        return with_shape(joined(leaves), self.vector.spec.shape)

    def as_many(self, value: Any, maker: str) -> Tensor:
        """The vector for any nest with as many real numbers as this one."""
        parts = nest.flatten(_with_arrays(value))
        found = joined([as_pairs(self._converted(x, self.leaves[0], maker)) for x in parts])
        if not compatible(found.spec.shape, self.vector.spec.shape):
            raise ValueError(
                f"{maker} returns {found.spec.size} numbers, and {self._what} has "
                f"{self.vector.spec.size}. They must be as many. A complex number counts as two."
                f"\n  at {user_line()}"
            )
        count = sum(self._sizes[1:], self._sizes[0])
        return with_shape(_reshaped(found, (count,)), self.vector.spec.shape)

    def _converted(self, value: Any, like: Tensor, maker: str) -> Tensor:
        found = as_leaf(_numbers(value), like)
        if not isinstance(found, Tensor) or found.dtype.real_dtype is not self.dtype:
            raise self._wrong_dtype(value, like, maker)
        return found

    def _wrong_dtype(self, value: Any, like: Tensor, maker: str) -> TypeError:
        return TypeError(
            f"{maker} returns {value!r}, where {self._what} is {like.dtype.name}."
            f"\n  at {user_line()}"
        )


class _Numbers:
    """A Python list of numbers, hidden from `nest`."""

    def __init__(self, numbers: list[Any]) -> None:
        self.numbers = numbers


def _numbers(leaf: Any) -> Any:
    return leaf.numbers if isinstance(leaf, _Numbers) else leaf


def _with_arrays(value: Any) -> Any:
    if type(value) is list and value and all(isinstance(x, Complex) for x in nest.flatten(value)):
        return _Numbers(value)
    if isinstance(value, dict):
        return type(value)(value | {key: _with_arrays(part) for key, part in value.items()})
    is_sequence = isinstance(value, list | tuple)
    return nest.sequence_like(value, list(map(_with_arrays, value))) if is_sequence else value


def _has_dtype(leaf: Any) -> bool:
    return any(hasattr(x, "dtype") for x in nest.flatten(_numbers(leaf)))


def _is_complex(leaf: Any) -> bool:
    return not isinstance(leaf, TensorLike) and np.iscomplexobj(_numbers(leaf))


def _dtype_for(leaf: Any, usual: DType) -> DType:
    return dtypes.complex_of(usual) if _is_complex(leaf) else usual


def _numbers_in(reals: Tensor, dtype: DType) -> Tensor:
    """Those of this dtype that the last axis holds."""
    return PAIR(reals[..., ::2], reals[..., 1::2]) if dtype.is_complex else reals


def _reshaped(x: Tensor, sizes: Any) -> Tensor:
    """With no op if none is needed, since pictures would show it."""
    is_same = x.spec.is_static and isinstance(sizes, tuple) and sizes == x.spec.shape
    return x if is_same else reshape(x, sizes)


def joined(tensors: list[Tensor]) -> Tensor:
    vectors = [x if x.spec.rank == 1 else reshape(x, [-1]) for x in tensors]
    return vectors[0] if len(vectors) == 1 else concat(vectors, 0)


def with_state(value: Any, what: str, build: Callable[[State], Built]) -> Built:
    """`build` of the state. Python's numbers are float32, or with a complex one among them in
    double precision, unless the function needs the other precision."""
    if not (leaves := nest.flatten(value)):
        raise ValueError(f"{what} holds no tensor.\n  at {user_line()}")
    precisions = [dtypes.float32, dtypes.float64]
    first, other = precisions[::-1] if any(map(_is_complex, leaves)) else precisions
    try:
        return build(State(value, what, first))
    except TypeError as error:
        is_needed = any(x.name in str(error) for x in (other, dtypes.complex_of(other)))
        if any(map(_has_dtype, leaves)) or not is_needed:
            raise
    return build(State(value, what, other))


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
    return stop_gradient(implicit_cast(with_shape(as_tensor(value, dtype), ()), dtype))
