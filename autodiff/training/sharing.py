"""`get_variable`: creates a variable under a name, or shares the one that has it."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from typing import Any

from autodiff.graph import dtypes
from autodiff.graph.dtypes import DType
from autodiff.graph.graph import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of
from autodiff.graph.shapes import TensorShape
from autodiff.graph.tensor import Tensor
from autodiff.ops.conversion import as_tensor, to_array
from autodiff.ops.variables import Variable, claim
from autodiff.training.initializers import GlorotUniform, Zeros
from autodiff.training.scopes import (
    AUTO_REUSE,
    Getter,
    Reuse,
    get_variable_scope,
    refuse_partitioner,
    store_of,
)

__all__ = ["get_variable"]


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
    default is `glorot_uniform_initializer` for floats and zeros for the rest.

    >>> with tf.variable_scope("model"):
    ...     tf.get_variable("w", [2, 3])
    <tf.Variable 'model/w:0' shape=(2, 3) dtype=float32>
    """
    if not isinstance(name, str) or not name:
        raise ValueError(f"get_variable needs a name, but got {name!r}.")
    scope = get_variable_scope()
    initializer = scope.initializer if initializer is None else initializer
    request = {
        "name": scope.full_name(name),
        "shape": shape,
        "dtype": _dtype(dtype, initializer, scope.dtype),
        "initializer": initializer,
        "regularizer": scope.regularizer if regularizer is None else regularizer,
        "reuse": scope.reuse,
        "trainable": trainable is None or trainable,
        "collections": collections,
        "caching_device": caching_device,
        "partitioner": partitioner,
        "validate_shape": validate_shape,
        "use_resource": use_resource,
        "constraint": scope.constraint if constraint is None else constraint,
        "synchronization": synchronization,
        "aggregation": aggregation,
    }
    getter = scope.custom_getter if custom_getter is None else custom_getter
    if getter is not None and not callable(getter):
        raise ValueError(f"custom_getter must be a function, not {getter!r}.")
    return _get(**request) if getter is None else getter(_get, **request)


def _dtype(given: Any, initializer: Any, inherited: DType) -> DType | None:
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
) -> Variable:
    """What a custom getter is given to call. `name` is the full name."""
    refuse_partitioner(partitioner)
    if shape is not None and initializer is not None and not callable(initializer):
        raise ValueError(f"The initializer of {name} is a value, so leave out the shape.")
    shape, dtype = TensorShape(shape), None if dtype is None else dtypes.as_dtype(dtype)
    graph = get_default_graph()
    variables = store_of(graph).variables
    if name in variables:
        return _shared(name, variables[name], shape, dtype, reuse)
    if reuse and reuse is not AUTO_REUSE:
        raise ValueError(
            f"Variable {name} does not exist, or was not made by get_variable, so it cannot be "
            "reused. To create it if need be, open the scope with reuse=tf.AUTO_REUSE."
        )
    initial_value = _initial_value(name, initializer, shape, dtype)
    with graph.name_scope(None):
        # No earlier variable was asked for under this exact name, so none is adopted for it.
        exact = graph.unique_name(name, mark_as_used=False) + "/"
    variable = variables[name] = Variable(
        initial_value,
        trainable,
        collections,
        validate_shape,
        name=exact,
        dtype=dtype,
        constraint=constraint,
    )
    if regularizer is not None:
        with graph.building_in(graph.top), graph.name_scope(exact + "Regularizer/"):
            if (loss := regularizer(variable)) is not None:
                graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
    return variable


def _shared(
    name: str, variable: Variable, shape: TensorShape, dtype: DType | None, reuse: Any
) -> Variable:
    is_spare = any(variable is spare for spare in variable.graph.building.spare_variables)
    if not reuse and not is_spare:
        raise ValueError(
            f"Variable {name} already exists. To share it, open the scope with reuse=True or "
            f"reuse=tf.AUTO_REUSE.\nIt was made at {variable.op.line}"
        )
    if not shape.is_compatible_with(variable.shape):
        raise ValueError(
            f"Cannot share variable {name}: it has the shape {variable.shape}, not {shape}."
        )
    if dtype not in (None, variable.dtype):
        raise ValueError(
            f"Cannot share variable {name}: it has the dtype {variable.dtype.name}, "
            f"not {dtype.name}."
        )
    return claim(variable) if is_spare else variable


def _initial_value(name: str, initializer: Any, shape: TensorShape, dtype: DType | None) -> Any:
    """A value, or a function of nothing, which `Variable` calls outside any loop."""
    if initializer is None:
        initializer = GlorotUniform if dtype is None or dtype.is_floating else Zeros
    if isinstance(initializer, type):
        initializer = initializer()
    if not callable(initializer):
        return initializer
    takes_nothing = _takes_nothing(initializer)
    if not takes_nothing and not shape.is_fully_defined():
        raise ValueError(f"The shape of the new variable {name} must be fully known, not {shape}.")

    def build() -> Tensor:
        with get_default_graph().name_scope("Initializer"):
            made = initializer() if takes_nothing else _call(initializer, shape, dtype)
            value = as_tensor(made, dtype)
        if not shape.is_compatible_with(value.shape):
            raise ValueError(f"The initializer of {name} gave {value!r}, not the shape {shape}.")
        value.set_shape(shape)
        return value

    return build


def _call(initializer: Callable[..., Any], shape: TensorShape, dtype: DType | None) -> Any:
    extra = {"partition_info": None}
    wants_extra = "partition_info" in inspect.signature(initializer).parameters
    return initializer(shape.as_list(), dtype=dtype, **(extra if wants_extra else {}))
