"""`get_variable`: creates a variable under a name, or shares the one that has it."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.dtypes import DType
from autodiff.base.internals import internals
from autodiff.base.shapes import TensorShape
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, init_scope
from autodiff.graph.tensor import Tensor
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.state.partitioned_variables import PartitionedVariable, layout, split_axis
from autodiff.ops.state.variables import Variable, claim, is_trainable
from autodiff.training.variables.initializers import dtype_of, initial_value_of, shard_values_of
from autodiff.training.variables.penalties import regularize
from autodiff.training.variables.scopes import (
    AUTO_REUSE,
    Getter,
    Reuse,
    get_variable_scope,
    name_in,
    store_of,
)

__all__ = ["get_local_variable", "get_variable", "no_regularizer"]


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Iterable[Any] | None = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Getter | None = None,
    constraint: Callable[[Tensor], Tensor] | None = None,
    synchronization: Any = None,
    aggregation: Any = None,
) -> Any:
    """Return a new variable in the current variable scope, or if that reuses, the existing one.

    `initializer` is a function of the shape and dtype, a value, or a function of nothing. The
    default is `glorot_uniform_initializer` for floats and zeros for the rest. With a `partitioner`,
    anything but a scalar is a `PartitionedVariable`.

    >>> with tf.variable_scope("model"):
    ...     tf.get_variable("w", [2, 3])
    <tf.Variable 'model/w:0' shape=(2, 3) dtype=float32>
    """
    if not isinstance(name, str) or not name:
        raise ValueError(f"get_variable needs a name, but got {name!r}.")
    scope = get_variable_scope()
    initializer = scope.initializer if initializer is None else initializer
    partitioner = scope.partitioner if partitioner is None else partitioner
    request = {
        "name": name_in(scope, name),
        "shape": shape,
        "dtype": dtype_of(dtype, initializer, scope.dtype),
        "initializer": initializer,
        "regularizer": scope.regularizer if regularizer is None else regularizer,
        "reuse": scope.reuse,
        "trainable": is_trainable(trainable, synchronization),
        "collections": collections,
        "caching_device": caching_device,
        "partitioner": None if partitioner is no_partitioner else partitioner,
        "validate_shape": validate_shape,
        "use_resource": use_resource,
        "constraint": scope.constraint if constraint is None else constraint,
        "synchronization": synchronization,
        "aggregation": aggregation,
    }
    getter = scope.custom_getter if custom_getter is None else custom_getter
    if getter is not None and not callable(getter):
        raise ValueError(f"custom_getter must be a function, not {getter!r}.")
    return _get(**request) if getter is None else _through(getter, request)


def _through(custom_getter: Getter, request: dict[str, Any]) -> Any:
    """TensorFlow passes `getter` by keyword. A function with another name for it gets it first."""
    try:
        inspect.signature(custom_getter).bind(getter=_get, **request)
    except (TypeError, ValueError):
        return custom_getter(_get, **request)
    return custom_getter(getter=_get, **request)


def get_local_variable(name: str, *args: Any, **kwargs: Any) -> Any:
    """Return what `get_variable` does, but in `LOCAL_VARIABLES`, and never trainable.

    >>> tf.get_local_variable("total", []) in tf.local_variables()
    True
    """
    request = inspect.signature(get_variable).bind(name, *args, **kwargs).arguments
    collections = [*(request.get("collections") or ()), GraphKeys.LOCAL_VARIABLES]
    request.update(collections=collections, trainable=False)
    return get_variable(**request)


vars(get_local_variable)["__signature__"] = inspect.signature(get_variable)


def no_regularizer(_: Any) -> None:
    """Return None: as a variable's regularizer, it sets aside that of the scope."""


def no_partitioner(shape: Any, dtype: Any) -> None:
    """As a variable's partitioner, it sets aside that of the scope."""


class _Request(NamedTuple):
    """What `get_variable` was asked for, under the full name."""

    name: str
    shape: TensorShape
    dtype: DType | None
    initializer: Any
    regularizer: Any
    reuse: bool | Reuse | None
    make: Callable[..., Variable]


def _get(
    name: str,
    shape: Any = None,
    dtype: Any = dtypes.float32,
    initializer: Any = None,
    regularizer: Any = None,
    reuse: bool | Reuse | None = None,
    trainable: bool | None = None,
    collections: Iterable[Any] | None = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    constraint: Callable[[Tensor], Tensor] | None = None,
    synchronization: Any = None,
    aggregation: Any = None,
) -> Variable | PartitionedVariable:
    """What a custom getter is given to call. `name` is the full name."""
    if initializer is not None and not callable(initializer):
        if shape is not None and partitioner is None:
            raise ValueError(f"The initializer of {name} is a value, so leave out the shape.")
        if partitioner is not None:
            with init_scope():
                initializer = as_tensor(initializer, dtype and dtypes.as_dtype(dtype))
            shape, dtype = initializer.shape.merge_with(shape), dtype or initializer.dtype
    make = functools.partial(
        Variable,
        trainable=trainable,
        collections=collections,
        validate_shape=validate_shape,
        constraint=constraint,
    )
    dtype = None if dtype is None else dtypes.as_dtype(dtype)
    request = _Request(name, TensorShape(shape), dtype, initializer, regularizer, reuse, make)
    store = store_of(get_default_graph())
    if name in store.partitioned:
        return _shared_shards(request, store.partitioned[name], partitioner)
    if partitioner is None or request.shape.rank == 0:
        return _whole(request)
    if name in store.variables:
        raise ValueError(f"Variable {name} already exists, and is not partitioned.")
    made = store.partitioned[name] = _partitioned(request, partitioner)
    return made


def _whole(request: _Request) -> Variable:
    graph = get_default_graph()
    variables = store_of(graph).variables
    if request.name in variables:
        return _shared(request, variables[request.name])
    _check_may_create(request)
    initial_value = initial_value_of(
        request.name, request.initializer, request.shape, request.dtype
    )
    with graph.name_scope(None):
        # No earlier variable was asked for under this exact name, so none is adopted for it.
        exact = graph.unique_name(request.name.rstrip("/"), mark_as_used=False) + "/"
    variable = request.make(initial_value, name=exact, dtype=request.dtype)
    variables[request.name] = variable
    if request.regularizer is not None:
        regularize(variable, request.regularizer, exact)
    return variable


def _check_may_create(request: _Request) -> None:
    if request.reuse and request.reuse is not AUTO_REUSE:
        raise ValueError(
            f"Variable {request.name} does not exist, or was not made by get_variable, so it "
            "cannot be reused. To create it if need be, open the scope with reuse=tf.AUTO_REUSE."
        )


def _shared(request: _Request, variable: Variable) -> Variable:
    is_spare = any(
        variable is spare for spare in internals(variable.graph).building.spare_variables
    )
    if not request.reuse and not is_spare:
        raise ValueError(
            f"Variable {request.name} already exists. To share it, open the scope with reuse=True "
            f"or reuse=tf.AUTO_REUSE.\nIt was made at {variable.op.line}"
        )
    _check_fits(request, variable)
    return claim(variable) if is_spare else variable


def _check_fits(request: _Request, variable: Variable | PartitionedVariable) -> None:
    refusal = f"Cannot share variable {request.name}: it has the"
    if not request.shape.is_compatible_with(variable.shape):
        raise ValueError(f"{refusal} shape {variable.shape}, not {request.shape}.")
    if request.dtype not in (None, variable.dtype):
        raise ValueError(f"{refusal} dtype {variable.dtype.name}, not {request.dtype.name}.")


def _partitions(partitioner: Any, name: str, shape: TensorShape, dtype: DType | None) -> list[int]:
    if not callable(partitioner):
        raise ValueError(f"The partitioner of {name} must be a function, not {partitioner!r}.")
    if not shape.is_fully_defined():
        raise ValueError(f"The shape of the partitioned {name} must be fully known, not {shape}.")
    partitions = partitioner(shape=shape, dtype=dtype or dtypes.float32)
    split_axis(partitions, shape)
    return list(partitions)


def _partitioned(request: _Request, partitioner: Any) -> PartitionedVariable:
    _check_may_create(request)
    name, shape = request.name, request.shape
    partitions = _partitions(partitioner, name, shape, request.dtype)
    initializer = shard_values_of(name, request.initializer, shape, request.dtype)
    shards = []
    for k, place in enumerate(layout(name, list(map(int, shape)), partitions)):
        own = request._replace(
            name=f"{name}/part_{k}",
            shape=TensorShape(place.var_shape),
            initializer=functools.partial(initializer, place),
        )
        shards.append(_whole(own))
        shards[-1]._set_save_slice_info(place)
    return PartitionedVariable(name, shape, shards[0].dtype, shards, partitions)


def _shared_shards(
    request: _Request, variable: PartitionedVariable, partitioner: Any
) -> PartitionedVariable:
    for shard in variable:
        _shared(request._replace(shape=shard.shape), shard)
    _check_fits(request, variable)
    if partitioner is not None:
        asked = _partitions(partitioner, request.name, variable.shape, variable.dtype)
        if asked != variable._get_partitions():
            raise ValueError(
                f"Cannot share variable {request.name}: it has the partitions "
                f"{variable._get_partitions()}, not {asked}."
            )
    return variable
