"""The graph, and the state of building in it: name scopes, control dependencies, the open body."""

from __future__ import annotations

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, NoReturn

from autodiff.base.locks import lock_for
from autodiff.base.origins import user_line
from autodiff.graph.bodies import Body, out_of_reach
from autodiff.graph.definitions import Definition
from autodiff.graph.operation import Operation
from autodiff.graph.returning import Call, Returned
from autodiff.graph.tensor import HOOKS, Bundle, Comparison, Tensor

_VALID_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*")

_NO_GRAPH_DEF = "Saved graphs, such as GraphDef, are left out. Build the graph in code."


class StandIn(NamedTuple):
    """What a tensor in the rule of a `custom_gradient` function is differentiated as."""

    original: Tensor
    function: Operation


class _Building(threading.local):
    """Where and how this thread's next op is built."""

    def __init__(self, top: Body) -> None:
        self.body = top
        self.scope = ""
        self.controls: tuple[Operation, ...] = ()
        self.call: Call | None = None
        self.overrides: Mapping[str, str] = {}
        self.forward_op: Operation | None = None
        self.spare_variables: list[Any] = []
        self.variables_made: tuple[list[Any], ...] = ()
        self.is_scratch = False
        self.substitute: Callable[[Tensor], Tensor] | None = None
        """Gives the tensor that a new op gets in place of one that it was given."""


class Graph:
    """A set of operations. New ops join the graph of their inputs, or else the default graph.

    >>> graph = tf.Graph()
    >>> with graph.as_default():
    ...     x = tf.constant(1.0, name="x")
    >>> graph.get_tensor_by_name("x:0") is x
    True
    """

    def __init__(self) -> None:
        self._top = Body(self, None)
        self._building = _Building(self._top)
        self.seed: int | None = None
        self._lock = lock_for(self, "_lock", Graph._forget_dependencies)
        self.finalized = False
        self.version = 0
        self._unlinked: list[Operation] = []
        """Ops that are new, or have a new output, since `analysis` last looked."""
        self._dependencies: Any = None
        self._variable_store: Any = None
        """What `get_variable` has made, once it has been called."""
        self._gradient_scopes: set[str] = set()
        """The name scopes that hold gradients."""
        self._stand_ins: dict[Tensor, StandIn] = {}
        self._ops: dict[str, Operation] = {}
        self._kept_scratch: set[int] = set()
        """The numbers of the scratch ops that something still referred to at the last look."""
        self._reshaped: list[int] = []
        """The number of the op behind each `set_shape`, which outdates programs that hold it."""
        self._name_counts: dict[str, int] = {}
        self._collections: dict[Any, list[Any]] = {}

    def _add_op(
        self,
        definition: Definition,
        inputs: Sequence[Tensor],
        attributes: dict[str, Any],
        name: str | None,
        *,
        local: bool = True,
    ) -> Operation:
        """Build an op in the open body. With `local`, outer inputs are captured first."""
        self._check_not_finalized()
        building = self._building
        body = building.body
        if local:
            inputs = list(map(building.substitute, inputs)) if building.substitute else inputs
            inputs = [x if x.op.body is body else body.capture(x) for x in inputs]
        specs = definition.checked_outputs([x.spec for x in inputs], attributes, name)
        with self._lock:
            op = Operation(
                body, definition, self._op_name(name, definition), tuple(inputs), attributes
            )
            self._place(op, building)
            for spec in specs:
                is_blank_tensor = spec.blank and not spec.depth
                op._add_output(spec._replace(blank=False) if is_blank_tensor else spec)
        return op

    def _place(self, op: Operation, building: _Building) -> None:
        op.control_inputs = [c for c in building.controls if op.body.is_within(c.body)]
        op._forward_op = building.forward_op
        op.line = user_line() if op._forward_op is None else op._forward_op.line
        if op.definition.takes_overrides:
            op._gradient_name = building.overrides.get(op.type)
        op._number = self.version = self.version + 1
        self._ops[op.name] = op
        op.body.ops.append(op)
        self._unlinked.append(op)

    def _op_name(self, name: str | None, definition: Definition) -> str:
        if name is not None and not isinstance(name, str):
            raise TypeError(f"The name of an op must be a string, not {name!r}.")
        if name and name.endswith("/"):
            exact = _checked(name[:-1])
            self._name_counts.setdefault(exact.lower(), 1)
            return self._unused(exact) if exact in self._ops else exact
        return self.unique_name(name or definition.name)

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """Return `name` in the current scope, with a number after it if it is taken."""
        scope = self._building.scope
        return self._unused(_checked(f"{scope}/{name}" if scope else name), mark_as_used)

    def _unused(self, name: str, mark_as_used: bool = True) -> str:
        with self._lock:
            count = self._name_counts.get(name.lower(), 0)
            unique = name
            while unique.lower() in self._name_counts:
                unique, count = f"{name}_{count}", count + 1
            if mark_as_used:
                self._name_counts[name.lower()] = count
                self._name_counts[unique.lower()] = 1
            return unique

    def _discard(self, body: Body) -> None:
        """Forget the ops of a body that will never be completed, and free their names."""

        def is_inside(item: Any) -> bool:
            op = item.op if isinstance(item, Tensor) else item
            return isinstance(op, Operation) and op.body.is_within(body)

        with self._lock:
            for op in list(filter(is_inside, self._ops.values())):
                del self._ops[op.name]
                self._name_counts.pop(op.name.lower(), None)
            for items in self._collections.values():
                items[:] = [item for item in items if not is_inside(item)]

    def _forget_dependencies(self) -> None:
        self._dependencies, self._unlinked = None, list(self._ops.values())

    @contextmanager
    def _calling_body(self, made_before: list[Any]) -> Iterator[list[Any]]:
        """Collect the variables that a loop's body makes, and offer it those of its last call."""
        building, made = self._building, list[Any]()
        building.spare_variables += made_before
        try:
            with self._changed(variables_made=(*building.variables_made, made)):
                yield made
        finally:
            offered = set(made_before)
            building.spare_variables[:] = [v for v in building.spare_variables if v not in offered]

    @contextmanager
    def _changed(self, **changes: Any) -> Iterator[None]:
        state = vars(self._building)
        before = {key: state[key] for key in changes}
        state.update(changes)
        try:
            yield
        finally:
            state.update(before)

    @contextmanager
    def _building_in(self, body: Body, **changes: Any) -> Iterator[None]:
        """Build in `body`, free of the control dependencies that hold around it."""
        with self.as_default(), self._changed(body=body, controls=(), **changes):
            yield

    def _differentiating(self, op: Operation, scope: str) -> AbstractContextManager[None]:
        """Build the ops of `op`'s gradient."""
        return self._changed(forward_op=op, scope=scope)

    @contextmanager
    def as_default(self) -> Iterator[Graph]:
        """Make this the graph that new ops join, in this thread."""
        _defaults.stack.append(self)
        try:
            yield self
        finally:
            stack = _defaults.stack
            del stack[len(stack) - 1 - stack[::-1].index(self)]

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix the names of new ops. A name that ends in "/" re-enters that scope."""
        if not isinstance(name, str | None):
            raise TypeError(f"The name of a scope must be a string, not {name!r}.")
        scope = "" if not name else name[:-1] if name.endswith("/") else self.unique_name(name)
        with self._changed(scope=scope):
            yield scope and scope + "/"

    def get_name_scope(self) -> str:
        return self._building.scope

    def control_dependencies(
        self, control_inputs: Iterable[Any] | None
    ) -> AbstractContextManager[None]:
        """Make new ops run after these. None lifts the dependencies that hold."""
        if control_inputs is None:
            return self._controlled_by(())
        if not isinstance(control_inputs, Iterable):
            raise TypeError(f"The control inputs must come in a list: write [{control_inputs!r}].")
        ops = [op for item in control_inputs for op in self._controlling_ops(item)]
        return self._controlled_by(tuple(dict.fromkeys([*self._building.controls, *ops])))

    @contextmanager
    def _controlled_by(self, controls: tuple[Operation, ...]) -> Iterator[None]:
        call = self._building.call
        is_watched = call is not None and not call.is_in_exit(sys._getframe())
        with self._changed(controls=controls):
            yield
        if call and is_watched:
            call.end_block(controls, sys._getframe())

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Returned:
        """Call a user's function whose result is still to be made into tensors."""
        with self._changed(call=Call(sys._getframe())):
            value = function(*arguments)
            return Returned(value, (self._building.call and self._building.call.controls) or ())

    def _controlling_ops(self, item: Any) -> list[Operation]:
        parts = item._components() if isinstance(item, Bundle) else [self.as_graph_element(item)]
        ops = [part.op if isinstance(part, Tensor) else part for part in parts]
        visible = self._building.body.visible()
        for op in ops:
            if op.body not in visible:
                raise ValueError(out_of_reach(op, self))
        return ops

    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> AbstractContextManager[None]:
        """Give new ops of each type the rule registered under another name."""
        if not isinstance(op_type_map, Mapping) or not all(
            isinstance(name, str) for pair in op_type_map.items() for name in pair
        ):
            raise TypeError(f"op_type_map must be a dict of strings, not {op_type_map!r}.")
        return self._changed(overrides={**self._building.overrides, **op_type_map})

    def device(self, device_name_or_function: Any) -> AbstractContextManager[None]:
        """A hint, which changes nothing: every op runs on the CPU."""
        return nullcontext()

    def colocate_with(self, op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
        """A hint, which changes nothing: every op runs on the CPU."""
        return nullcontext()

    def as_graph_element(
        self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True
    ) -> Tensor | Operation:
        """Return the tensor or op of this graph that `obj` is, names or holds."""
        obj = obj._as_tensor() if isinstance(obj, Comparison) else obj
        element = self._named(obj) if isinstance(obj, str | bytes) else getattr(obj, "handle", obj)
        if not isinstance(element, Tensor | Operation):
            raise TypeError(f"{obj!r} is not a tensor, a variable, an op or the name of one.")
        if element.graph is not self:
            raise ValueError(f"{element!r} is not an element of this graph.")
        if not (allow_tensor if isinstance(element, Tensor) else allow_operation):
            wanted = "a tensor, named like 'op:0'" if allow_tensor else "an op"
            raise ValueError(f"{element!r} is not {wanted}.")
        return element

    def _named(self, name: str | bytes) -> Tensor | Operation:
        text = name.decode() if isinstance(name, bytes) else name
        op_name, colon, position = text.partition(":")
        if colon and not position.isdecimal():
            raise ValueError(f"'{text}' is not a tensor's name, which looks like 'op:0'.")
        if op_name not in self._ops:
            raise KeyError(f"The graph has no op named '{op_name}'.")
        op = self._ops[op_name]
        if colon and int(position) >= len(op.outputs):
            raise KeyError(f"There is no tensor '{text}': the op has {len(op.outputs)} outputs.")
        return op.outputs[int(position)] if colon else op

    def get_operations(self) -> list[Operation]:
        with self._lock:
            return list(self._ops.values())

    def _find_operation(self, name: str) -> Operation | None:
        return self._ops.get(name)

    def get_operation_by_name(self, name: str) -> Operation:
        op = self.as_graph_element(name, allow_tensor=False)
        assert isinstance(op, Operation)
        return op

    def get_tensor_by_name(self, name: str) -> Tensor:
        tensor = self.as_graph_element(name, allow_operation=False)
        assert isinstance(tensor, Tensor)
        return tensor

    def add_to_collection(self, name: Any, value: Any) -> None:
        self._check_not_finalized()
        self.get_collection_ref(name).append(value)

    def add_to_collections(self, names: Any, value: Any) -> None:
        for name in [names] if isinstance(names, str) else dict.fromkeys(names):
            self.add_to_collection(name, value)

    def get_collection_ref(self, name: Any) -> list[Any]:
        return self._collections.setdefault(name, [])

    def get_collection(self, name: Any, scope: str | None = None) -> list[Any]:
        """Return a collection's items, or those whose names start with the regex `scope`."""
        items = self._collections.get(name, [])
        if scope is None:
            return list(items)
        return [item for item in items if hasattr(item, "name") and re.match(scope, item.name)]

    @property
    def collections(self) -> list[Any]:
        return self.get_all_collection_keys()

    def prevent_feeding(self, tensor: Tensor) -> None:
        tensor._value_was_used = True

    def as_graph_def(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AttributeError(_NO_GRAPH_DEF)

    def get_all_collection_keys(self) -> list[Any]:
        return list(self._collections)

    def clear_collection(self, name: Any) -> None:
        self._check_not_finalized()
        self._collections.pop(name, None)

    def finalize(self) -> None:
        """Refuse new ops from now on."""
        self.finalized = True

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "A graph cannot be pickled or copied, nor can its tensors and variables. Pickle the "
            "result of tf.compile, or build the graph again and restore a checkpoint."
        )

    def _repr_html_(self) -> str:
        return str(HOOKS["html"](self))

    def __repr__(self) -> str:
        return f"<tf.Graph of {len(self._ops):,} op{'s' * (len(self._ops) != 1)}>"

    def _check_not_finalized(self) -> None:
        if self.finalized:
            raise RuntimeError("Graph is finalized and cannot be modified.")


def _checked(name: str) -> str:
    if not _VALID_NAME.fullmatch(name):
        raise ValueError(
            f"{name!r} is not a valid name. Use letters, digits and _ . - /, "
            "and start with a letter, a digit or a dot."
        )
    return name


class _Defaults(threading.local):
    def __init__(self) -> None:
        self.stack: list[Graph] = []


_defaults = _Defaults()
_global_graph = Graph()


def get_default_graph() -> Graph:
    """Return the graph that new ops join in this thread.

    >>> tf.constant(1).graph is tf.get_default_graph()
    True
    """
    stack = _defaults.stack
    return stack[-1] if stack else _global_graph


def reset_default_graph() -> None:
    """Replace the global default graph by an empty one. Not for use inside `as_default`."""
    global _global_graph
    if _defaults.stack:
        raise AssertionError(
            "reset_default_graph cannot clear a graph that `as_default` or a session has opened. "
            "Leave that block first, or make a new tf.Graph()."
        )
    _global_graph = Graph()


HOOKS["default_graph"] = get_default_graph


class GraphToDraw:
    """What old scripts pass to a `FileWriter` as a `GraphDef`. It has none of one's contents."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(_NO_GRAPH_DEF)
