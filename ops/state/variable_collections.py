"""A graph's collections of variables, and the ops that initialize them."""

from __future__ import annotations

from collections.abc import Iterable

from autodiff.base import dtypes
from autodiff.graph.scopes import GraphKeys, get_collection, name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.arrays.selecting import boolean_mask
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.state.state import is_variable_initialized
from autodiff.ops.state.variables import Variable

__all__ = [
    "global_variables",
    "global_variables_initializer",
    "local_variables",
    "local_variables_initializer",
    "model_variables",
    "moving_average_variables",
    "trainable_variables",
    "variables_initializer",
    "all_variables",
    "initialize_all_tables",
    "initialize_all_variables",
    "initialize_local_variables",
    "initialize_variables",
    "report_uninitialized_variables",
    "tables_initializer",
]


def global_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables that `global_variables_initializer` initializes.

    >>> v = tf.Variable(1, name="v")
    >>> tf.global_variables()
    [<tf.Variable 'v:0' shape=() dtype=int32>]
    """
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables of the collection `LOCAL_VARIABLES`."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables that were not built with `trainable=False`."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables of the collection `MODEL_VARIABLES`, as `contrib.layers` makes."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    """Return the variables of which an `ExponentialMovingAverage` keeps the average.

    >>> update = tf.train.ExponentialMovingAverage(0.9).apply([tf.Variable(1.0, name="w")])
    >>> [v.name for v in tf.moving_average_variables()]
    ['w:0']
    """
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    """Return an op that gives each of these variables its initial value."""
    return group([variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """Return an op that gives every global variable its initial value."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """Return an op that gives every local variable its initial value."""
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """Return an op that runs the collection `TABLE_INITIALIZERS`."""
    return group(get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def report_uninitialized_variables(
    var_list: Iterable[Variable] | None = None, name: str = "report_uninitialized_variables"
) -> Tensor:
    """Return the names of those variables that have no value: by default, of global and local ones.

    >>> a, b = tf.Variable(1, name="a"), tf.Variable(2, name="b")
    >>> a.initializer.run()
    >>> tf.report_uninitialized_variables().eval().tolist()
    [b'b']
    """
    variables = global_variables() + local_variables() if var_list is None else list(var_list)
    with name_scope(name, values=variables):
        names = as_tensor([variable.op.name for variable in variables], dtypes.string)
        has_value = as_tensor(list(map(is_variable_initialized, variables)), dtypes.bool)
        return boolean_mask(names, ~has_value)


all_variables = global_variables
initialize_all_tables = tables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_variables = variables_initializer
