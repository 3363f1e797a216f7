"""`make_template`: a function that makes its variables in its first call, and then shares them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from autodiff.base import nest
from autodiff.checkpoints.trackable import Trackable
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of
from autodiff.graph.tensor import Graph
from autodiff.ops.state.variables import Variable
from autodiff.training.variables.scopes import (
    Getter,
    VariableScope,
    name_in,
    store_of,
    variable_scope,
)


class Template(Trackable):
    """A function with a variable scope of its own. A checkpoint saves the variables there."""

    def __init__(
        self,
        name: str,
        func: Callable[..., Any],
        unique_name: str | None,
        getter: Getter | None,
        opens_now: bool,
    ) -> None:
        self.name, self.func = name, func
        self.variable_scope: VariableScope | None = None
        self._unique_name, self._getter = unique_name, getter
        self._graph: Graph = get_default_graph()
        self._was_called = False
        if opens_now:
            with self._scope(names_ops=False) as scope:
                self._settle(scope)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        graph = graph_of(nest.flatten([args, list(kwargs.values())])) or get_default_graph()
        with graph.as_default(), self._scope() as scope:
            self._settle(scope)
            return self._again(*args, **kwargs) if self._was_called else self._first(args, kwargs)

    def _scope(self, names_ops: bool = True) -> variable_scope:
        if self.variable_scope is not None:
            return variable_scope(self.variable_scope, reuse=self._was_called)
        return variable_scope(
            self._unique_name, self.name, custom_getter=self._getter, auxiliary_name_scope=names_ops
        )

    def _settle(self, scope: VariableScope) -> None:
        if self.variable_scope is None:
            self.variable_scope, self._graph = scope, get_default_graph()
            store_of(self._graph).templates[scope.name] = self

    def _first(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        self._was_called = True  # Already now, for a function that calls its own template.
        try:
            return self.func(*args, **kwargs)
        except BaseException:
            self._was_called = False
            raise

    def _again(self, /, *args: Any, **kwargs: Any) -> Any:
        trainable = get_default_graph().get_collection_ref(GraphKeys.TRAINABLE_VARIABLES)
        count = len(trainable)
        result = self.func(*args, **kwargs)
        if len(trainable) > count:
            raise ValueError(
                f"A later call of the template '{self.name}' made {trainable[count:]}. "
                "To share a variable, make it with tf.get_variable, not tf.Variable."
            )
        return result

    @property
    def variable_scope_name(self) -> str | None:
        return None if self.variable_scope is None else name_in(self.variable_scope, "")

    def _collected(self, key: str) -> list[Variable]:
        with self._graph.as_default():
            return [] if self.variable_scope is None else self.variable_scope.get_collection(key)

    @property
    def global_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Variable]:
        return self.global_variables + self.local_variables

    @property
    def trainable_variables(self) -> list[Variable]:
        return self._collected(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Variable]:
        return [variable for variable in self.global_variables if not variable.trainable]

    weights, trainable_weights = variables, trainable_variables
    non_trainable_weights = non_trainable_variables

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """What lies in the scope, by its name there, but not what lies in an inner template's."""
        prefix, store = self.variable_scope_name, store_of(self._graph)
        if prefix is None:
            return {}
        named: dict[str, Any] = {v.op.name: v for v in self.variables if not v._save_slice_info}
        named |= store.partitioned | store.templates
        inner = tuple(f"{name}/" for name in store.templates if name.startswith(prefix))
        return {
            name.removeprefix(prefix): child
            for name, child in named.items()
            if name.startswith(prefix) and not name.startswith(inner)
        }


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Getter | None = None,
    **kwargs: Any,
) -> Template:
    """Return `func_` with `kwargs` filled in, such that all its calls share the same variables.

    They lie in the scope `name_`, numbered if that is taken, or in `unique_name_`. The scope is
    opened in the first call, or with `create_scope_now_` here.

    >>> scale = tf.make_template("scale", lambda x: x * tf.get_variable("factor", []))
    >>> a, b = scale(1.0), scale(2.0)
    >>> scale.variables
    [<tf.Variable 'scale/factor:0' shape=() dtype=float32>]
    """
    if not isinstance(name_, str):
        raise ValueError(f"A template needs a name, not {name_!r}.")
    if not callable(func_):
        raise TypeError(f"A template needs a function, not {func_!r}.")
    function = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, function, unique_name_, custom_getter_, create_scope_now_)
