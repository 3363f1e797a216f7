"""Variables whose initializers give the values of a checkpoint."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from autodiff.base.errors import InvalidArgumentError, NotFoundError
from autodiff.base.files import PathLike
from autodiff.base.internals import internals
from autodiff.base.specs import Array
from autodiff.checkpoints.adapters import VariableSaveable
from autodiff.checkpoints.inspection import prefix_of
from autodiff.checkpoints.restoring import Restoration
from autodiff.checkpoints.sources import Source
from autodiff.checkpoints.trackable import is_partitioned
from autodiff.graph.building import at_top
from autodiff.graph.tensor import number_of
from autodiff.ops.base.conversion import from_array
from autodiff.ops.state import state
from autodiff.ops.state.variable_collections import global_variables, local_variables
from autodiff.ops.state.variables import Variable


def init_from_checkpoint(ckpt_dir_or_file: PathLike, assignment_map: Any) -> None:
    """Make some variables' initializers give values that are read now from a checkpoint.

    `assignment_map` goes from a tensor's name to a variable, its name or its shards, or from
    "scope/" to "scope/", where "/" is the root. Build `global_variables_initializer` afterwards.

    >>> import tempfile
    >>> tf.Variable(5.0, name="old/v").initializer.run()
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = tf.train.Saver().save(tf.get_default_session(), f"{folder}/model")
    ...     v = tf.Variable(0.0, name="new/v")
    ...     tf.train.init_from_checkpoint(folder, {"old/": "new/"})
    >>> v.initializer.run()
    >>> print(v.eval())
    5.0
    """
    pairs = assignment_map.items() if isinstance(assignment_map, Mapping) else assignment_map
    named: dict[str, list[Variable]] = {}
    for variable in dict.fromkeys(global_variables() + local_variables()):
        place = variable._save_slice_info
        named.setdefault(place.full_name if place else variable.op.name, []).append(variable)
    targets = [target for key, value in pairs for target in _targets(key, value, named)]
    saveables = [
        VariableSaveable(v, v._save_slice_info.spec if v._save_slice_info else "", key)
        for key, v in targets
    ]
    with Source(prefix_of(ckpt_dir_or_file)) as source:
        try:
            arrays = Restoration(source, saveables, verify_all=False).take(saveables)
        except (InvalidArgumentError, NotFoundError) as error:
            raise ValueError(error.message) from None
    for (_, variable), (array,) in zip(targets, arrays, strict=True):
        _set_initial_value(variable, array)


def _targets(key: Any, value: Any, named: dict[str, list[Variable]]) -> Iterator[tuple[str, Any]]:
    if not isinstance(key, str):
        raise TypeError(f"A key of assignment_map must be a string, not {key!r}.")
    if isinstance(value, str) and value.removesuffix(":0") in named:
        value = named[value.removesuffix(":0")]
    if isinstance(value, str):
        yield from _scope_targets(key, value, named)
        return
    for variable in value if isinstance(value, list | tuple) or is_partitioned(value) else [value]:
        if not isinstance(variable, Variable):
            raise TypeError(f"assignment_map gives '{key}' to {variable!r}, which is no variable.")
        yield key, variable


def _scope_targets(
    key: str, scope: str, named: dict[str, list[Variable]]
) -> Iterator[tuple[str, Variable]]:
    if not key.endswith("/"):
        raise ValueError(
            f"No variable is named '{scope}'. To map a scope, end both names with '/'."
        )
    old, new = (f"{name.rstrip('/')}/".lstrip("/") for name in (key, scope))
    inside = [name for name in named if name.startswith(new)]
    if not inside:
        raise ValueError(f"No variable is in the scope '{scope}'.")
    for name in inside:
        for variable in named[name]:
            yield old + name.removeprefix(new), variable


def _set_initial_value(variable: Variable, array: Array) -> None:
    graph, place = variable.graph, number_of(variable.initializer)
    with at_top(graph, scope=variable.op.name):
        variable.initial_value = from_array(array, "checkpoint_initializer")
        variable.initializer = state.assign(variable, variable.initial_value).op
    # It takes the old one's place in the order, before the initial values that read the variable.
    internals(variable.initial_value.op).number = place - 1
    internals(variable.initializer).number = place
    variable.op.attributes["initializer"] = variable.initializer
