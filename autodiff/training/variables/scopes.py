"""Variable scopes: the prefix of a variable's name, and the defaults that it is made with."""

from __future__ import annotations

import copy
import enum
import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.graph.building import open_function
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, get_collection, graph_of
from autodiff.graph.tensor import Graph
from autodiff.ops.state.partitioned_variables import PartitionedVariable
from autodiff.ops.state.variables import Variable
from autodiff.training.variables.default_names import DefaultNames

__all__ = ["AUTO_REUSE", "VariableScope", "get_variable_scope", "variable_scope"]

Getter = Callable[..., Any]


class Reuse(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = Reuse.AUTO_REUSE
"""As `reuse`: share a variable if it exists, and create it if not."""


class VariableScope:
    """What `get_variable` takes from its surroundings. `variable_scope` can enter it again."""

    def __init__(
        self,
        reuse: bool | Reuse,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Getter | None = None,
        name_scope: str = "",
        dtype: Any = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        self.reuse, self.name, self.original_name_scope = reuse, name, name_scope
        self.initializer, self.regularizer, self.constraint = initializer, regularizer, constraint
        self.partitioner, self.custom_getter, self.dtype = partitioner, custom_getter, dtype
        self.caching_device, self.use_resource = caching_device, use_resource

    def reuse_variables(self) -> None:
        """Share existing variables for the rest of this block."""
        self.reuse = True

    def set_initializer(self, initializer: Any) -> None:
        self.initializer = initializer

    def set_regularizer(self, regularizer: Any) -> None:
        self.regularizer = regularizer

    def set_custom_getter(self, custom_getter: Getter | None) -> None:
        self.custom_getter = custom_getter

    def set_dtype(self, dtype: Any) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def set_partitioner(self, partitioner: Any) -> None:
        self.partitioner = partitioner

    def set_caching_device(self, caching_device: Any) -> None:
        """A hint, which changes nothing: every op runs on the CPU."""
        self.caching_device = caching_device

    def set_use_resource(self, use_resource: bool | None) -> None:
        """A hint, which changes nothing: there is one kind of variable."""
        self.use_resource = use_resource

    def get_collection(self, name: str) -> list[Any]:
        """Return the items of a collection whose names lie in this scope."""
        prefix = name_in(self, "")
        return [x for x in get_collection(name) if getattr(x, "name", "").startswith(prefix)]

    def global_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def trainable_variables(self) -> list[Variable]:
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)


def name_in(scope: VariableScope, name: str) -> str:
    return f"{scope.name}/{name}" if scope.name else name


class _Position(threading.local):
    """Where this thread is among the variable scopes of one graph."""

    def __init__(self) -> None:
        self.scope = VariableScope(reuse=False)
        self.names = DefaultNames()


class Store:
    """The variables that `get_variable` made in one graph, and each thread's scope there."""

    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.partitioned: dict[str, PartitionedVariable] = {}
        self.templates: dict[str, Any] = {}
        self.penalties: dict[Any, Callable[[], Any]] = {}
        """For each loss of a regularizer or of another function, the function that built it."""
        self.layer_counts: Counter[str] = Counter()
        self.position = _Position()


def store_of(graph: Graph) -> Store:
    # The graph holds it, since a table of graphs would keep them alive through their variables.
    with internals(graph).lock:
        store: Store = internals(graph).variable_store or Store()
        internals(graph).variable_store = store
    return store


def get_variable_scope() -> VariableScope:
    """Return the variable scope that this thread is in.

    >>> with tf.variable_scope("outer"), tf.variable_scope("inner"):
    ...     tf.get_variable_scope().name
    'outer/inner'
    """
    return store_of(get_default_graph()).position.scope


class variable_scope:
    """A block whose `get_variable` calls take a prefix and defaults. It gives a `VariableScope`.

    A name nests in the current scope and inherits its settings. A `VariableScope` brings back its
    own name and settings. Without either, `default_name` is used, with a number if it is taken.

    >>> with tf.variable_scope("layer"):
    ...     w = tf.get_variable("w", [2])
    >>> with tf.variable_scope("layer", reuse=True):
    ...     tf.get_variable("w") is w, w.name
    (True, 'layer/w:0')
    """

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Iterable[Any] | None = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Getter | None = None,
        reuse: bool | Reuse | None = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        _check_naming(name_or_scope, default_name, reuse)
        if not isinstance(auxiliary_name_scope, bool):
            raise TypeError(f"auxiliary_name_scope must be a bool, not {auxiliary_name_scope!r}.")
        self._target, self._default_name = name_or_scope, default_name or ""
        self._graph = graph_of(values or ())
        self._opens_name_scope = auxiliary_name_scope
        self._custom_getter = custom_getter
        self._settings = {
            "initializer": initializer,
            "regularizer": regularizer,
            "constraint": constraint,
            "partitioner": partitioner,
            "caching_device": caching_device,
            "use_resource": use_resource,
            "dtype": None if dtype is None else dtypes.as_dtype(dtype),
            "reuse": reuse or None,  # False inherits too: sharing cannot be turned off inside.
        }
        self._blocks: list[AbstractContextManager[VariableScope]] = []

    def __enter__(self) -> VariableScope:
        block = self._block()
        scope = block.__enter__()
        self._blocks.append(block)
        return scope

    def __exit__(self, *error: Any) -> None:
        self._blocks.pop().__exit__(None, None, None)

    @contextmanager
    def _block(self) -> Iterator[VariableScope]:
        graph, target = self._graph or get_default_graph(), self._target
        position = store_of(graph).position
        is_jump = isinstance(target, VariableScope)
        if isinstance(target, VariableScope):
            scope, label = self._adjusted(target), target.name.rpartition("/")[2]
        else:
            scope, label = self._adjusted(position.scope), target or self._default_name
            scope.name = name_in(scope, label if target is None else target)
            if target is None:
                scope.name = position.names.unused(scope.name)
        with (
            graph.as_default() if self._graph else nullcontext(),
            graph.name_scope(label) if label and self._opens_name_scope else nullcontext(),
            position.names.inside(scope.name, open_function(graph), is_jump),
        ):
            if not is_jump:
                scope.original_name_scope = graph.get_name_scope() and graph.get_name_scope() + "/"
            outer, position.scope = position.scope, scope
            try:
                yield scope
            finally:
                position.scope = outer

    def _adjusted(self, base: VariableScope) -> VariableScope:
        scope = copy.copy(base)
        vars(scope).update({k: value for k, value in self._settings.items() if value is not None})
        scope.custom_getter = _chained(self._custom_getter, base.custom_getter)
        return scope


def _check_naming(name_or_scope: Any, default_name: Any, reuse: Any) -> None:
    if not isinstance(
        default_name if name_or_scope is None else name_or_scope, str | VariableScope
    ):
        raise TypeError(
            "variable_scope needs a name, a VariableScope or a default_name, "
            f"but got {name_or_scope!r}."
        )
    if reuse not in (None, False, True, AUTO_REUSE):
        raise ValueError(f"reuse must be True, False, None or tf.AUTO_REUSE, not {reuse!r}.")
    if reuse and name_or_scope is None:
        raise ValueError("reuse needs a name or a scope, since a default_name makes a new scope.")


def _chained(inner: Getter | None, outer: Getter | None) -> Getter | None:
    """A custom getter that is `inner`, getting its variables from `outer`."""
    if inner is None or outer is None:
        return inner or outer
    return lambda getter, *args, **kwargs: inner(functools.partial(outer, getter), *args, **kwargs)
