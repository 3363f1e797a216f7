"""From any kind of initializer that `get_variable` takes to a variable's initial value."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.shapes import TensorShape
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import graph_of
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays import slicing
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.state.variables import SaveSliceInfo
from autodiff.training.variables.initializers import GlorotUniform, Zeros, fills_whole


def dtype_of(given: Any, initializer: Any, inherited: DType) -> DType | None:
    """A value decides the dtype that was not given. For a function of nothing, None lets it."""
    if given is not None:
        return dtypes.as_dtype(given)
    if initializer is None or isinstance(initializer, type):
        return inherited
    if callable(initializer):
        return None if _takes_nothing(initializer) else inherited
    if graph_of([initializer]):
        return getattr(initializer, "dtype", None)
    array = to_array(initializer)
    return dtypes.as_dtype(array.dtype)


def _takes_nothing(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return False
    return not any(
        parameter.kind is parameter.VAR_POSITIONAL or parameter.name == "shape"
        for parameter in inspect.signature(function).parameters.values()
    )


def shard_values_of(
    name: str, initializer: Any, shape: TensorShape, dtype: DType | None
) -> Callable[[SaveSliceInfo], Any]:
    """A shard's initial value, from its place. Where it can be, the whole is built just once."""
    initializer = _or_default(initializer, dtype)
    takes_shape = callable(initializer) and not _takes_nothing(initializer)
    if takes_shape and not fills_whole(initializer, shape.as_list()):
        return lambda place: _call(initializer, place.var_shape, dtype, place)
    value = initial_value_of(name, initializer, shape, dtype)
    whole = functools.cache(lambda: value() if callable(value) else value)
    return lambda place: slicing.slice(whole(), place.var_offset, place.var_shape)


def _or_default(initializer: Any, dtype: DType | None) -> Any:
    if initializer is None:
        is_float = dtype is None or dtype.is_floating
        initializer = GlorotUniform if is_float else Zeros
    return initializer() if isinstance(initializer, type) else initializer


def initial_value_of(name: str, initializer: Any, shape: TensorShape, dtype: DType | None) -> Any:
    """A value, or a function of nothing, which `Variable` calls outside any loop."""
    initializer = _or_default(initializer, dtype)
    if not callable(initializer):
        return initializer
    takes_nothing = _takes_nothing(initializer)
    if not takes_nothing and not shape.is_fully_defined():
        raise ValueError(f"The shape of the new variable {name} must be fully known, not {shape}.")

    def build() -> Tensor:
        with get_default_graph().name_scope("Initializer"):
            made = initializer() if takes_nothing else _call(initializer, shape.as_list(), dtype)
            value = as_tensor(made, dtype)
        if not shape.is_compatible_with(value.shape):
            raise ValueError(f"The initializer of {name} gave {value!r}, not the shape {shape}.")
        value.set_shape(shape)
        return value

    return build


def _call(
    initializer: Callable[..., Any],
    sizes: Any,
    dtype: DType | None,
    place: SaveSliceInfo | None = None,
) -> Any:
    wants_place = "partition_info" in inspect.signature(initializer).parameters
    return initializer(sizes, dtype=dtype, **({"partition_info": place} if wants_place else {}))
