"""Variables: tensors whose values a session keeps between runs."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autodiff.base.dtypes import DType
from autodiff.base.internals import internals
from autodiff.base.origins import user_line
from autodiff.base.shapes import TensorShape, as_shape
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of
from autodiff.graph.tensor import HOOKS, Graph, Operation, Tensor, TensorLike
from autodiff.ops.arrays.indexing import IndexedSlices, gather
from autodiff.ops.arrays.scattering import gather_nd
from autodiff.ops.base.conversion import convert_to_tensor
from autodiff.ops.state import state, variable_writes

__all__ = ["Variable", "VariableAggregation", "VariableSynchronization"]

VariableAggregation = enum.Enum("VariableAggregation", "NONE SUM MEAN ONLY_FIRST_REPLICA", start=0)
VariableSynchronization = enum.Enum(
    "VariableSynchronization", "AUTO NONE ON_WRITE ON_READ", start=0
)


def _by_rows(scatter: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(
        self: Variable, sparse_delta: Any, use_locking: bool = False, name: str | None = None
    ) -> Tensor:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"{scatter.__name__} takes an IndexedSlices, not {sparse_delta!r}.")
        return scatter(self, sparse_delta.indices, sparse_delta.values, name=name)

    method.__doc__ = f"Return `tf.{scatter.__name__}` of the rows of an `IndexedSlices`."
    return method


def _by_tuples(scatter: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def method(self: Variable, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        return scatter(self, indices, updates, name=name)

    method.__doc__ = f"Return `tf.{scatter.__name__}` of this variable."
    return method


class SaveSliceInfo:
    """The place of one variable within a larger whole, under whose name it is saved.

    >>> tf.Variable.SaveSliceInfo("table", [5, 2], [3, 0], [2, 2]).spec
    '5 2 3,2:0,2'
    """

    def __init__(
        self,
        full_name: str,
        full_shape: Sequence[int],
        var_offset: Sequence[int],
        var_shape: Sequence[int],
    ) -> None:
        self.full_name = full_name
        self.full_shape = list(map(int, full_shape))
        self.var_offset = list(map(int, var_offset))
        self.var_shape = list(map(int, var_shape))

    @property
    def spec(self) -> str:
        """The whole shape, and then the start and the length along each axis."""
        spans = map("{},{}".format, self.var_offset, self.var_shape)
        return f"{' '.join(map(str, self.full_shape))} {':'.join(spans)}"

    def __repr__(self) -> str:
        return f"<SaveSliceInfo '{self.full_name}' {self.spec}>"


class Variable(TensorLike):
    """A value that lasts between runs. Each use of it in an op is a new read.

    >>> v = tf.Variable([1.0, 2.0], name="v")
    >>> tf.global_variables_initializer().run()
    >>> (v * 2).eval().tolist()
    [2.0, 4.0]
    """

    _save_slice_info: SaveSliceInfo | None = None

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Iterable[Any] | None = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        *,
        dtype: Any = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: Any = None,
        aggregation: Any = None,
        shape: Any = None,
        expected_shape: Any = None,
    ) -> None:
        if initial_value is None:
            raise ValueError("A Variable needs an initial_value.")
        if constraint is not None and not callable(constraint):
            raise ValueError(f"A variable's constraint must be a function, not {constraint!r}.")
        if collections is not None and not isinstance(collections, list | tuple | set):
            raise ValueError(f"collections must be a list of keys, not {collections!r}.")
        self.trainable = is_trainable(trainable, synchronization)
        self.constraint = constraint
        graph = graph_of([initial_value]) or get_default_graph()
        self._request = name, user_line()
        spares = internals(graph).building.spare_variables
        if earlier := [spare for spare in spares if spare._request == self._request]:  # noqa: SLF001
            vars(self).update(vars(claim(earlier[0])))
            return
        _note(self, graph)
        with at_top(graph), graph.name_scope(name or "Variable") as scope:
            self.initial_value = _initial_tensor(
                initial_value, dtype, validate_shape and shape is None
            )
            self.initial_value.shape.assert_is_compatible_with(expected_shape)
            sizes = self.initial_value.spec.shape if validate_shape else None
            self.handle = state.VARIABLE(
                dtype=self.initial_value.dtype,
                shape=sizes if shape is None else as_shape(shape),
                name=scope,
            )
            self.initializer: Operation = state.assign(self.handle, self.initial_value).op
        # The schedule and `compile` find a variable's initializer from its handle.
        self.handle.op.attributes["initializer"] = self.initializer
        names = [GraphKeys.GLOBAL_VARIABLES] if collections is None else list(collections)
        if self.trainable:
            names.append(GraphKeys.TRAINABLE_VARIABLES)
        graph.add_to_collections(names, self)

    @property
    def graph(self) -> Graph:
        return self.handle.graph

    @property
    def op(self) -> Operation:
        return self.handle.op

    @property
    def name(self) -> str:
        return self.handle.name

    @property
    def dtype(self) -> DType:
        return self.handle.dtype

    @property
    def shape(self) -> TensorShape:
        return self.handle.shape

    @property
    def device(self) -> str:
        return self.handle.device

    def set_shape(self, shape: Any) -> None:
        self.handle.set_shape(shape)

    def eval(self, session: Any = None) -> Any:  # type: ignore[override]
        """Return the value in `session`, or else in the default session. It takes no feeds."""
        return super().eval(session=session)

    def read_value(self) -> Tensor:
        """Return a snapshot of the value, taken after the current control dependencies."""
        return state.read(self.handle)

    value = _as_tensor = read_value

    def initialized_value(self) -> Tensor:
        """Return the value if there is one, and else the initial value."""
        with at_top(self.graph):
            has_value = state.is_variable_initialized(self)
            value: Tensor = HOOKS.cond(has_value, self.read_value, lambda: self.initial_value)
        return value

    def sparse_read(self, indices: Any, name: str | None = None) -> Tensor:
        return gather(self, indices, name=name)

    def gather_nd(self, indices: Any, name: str | None = None) -> Tensor:
        return gather_nd(self, indices, name=name)

    def __getitem__(self, key: Any) -> Tensor:
        """Return a slice, whose `assign(value)` gives the whole variable's new value.

        >>> v = tf.Variable([1, 2, 3])
        >>> v.initializer.run()
        >>> v[1:].assign([8, 9]).eval().tolist()
        [1, 8, 9]
        """
        part: Tensor = HOOKS.subscript(self, key)
        vars(part)["assign"] = functools.partial(variable_writes.assign_slice, self, key)
        return part

    def assign(
        self,
        value: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        return _result(state.assign(self, value, name=name), read_value)

    def assign_add(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        return _result(state.assign_add(self, delta, name=name), read_value)

    def assign_sub(
        self,
        delta: Any,
        use_locking: bool = False,
        name: str | None = None,
        read_value: bool = True,
    ) -> Any:
        return _result(state.assign_sub(self, delta, name=name), read_value)

    scatter_update = _by_rows(variable_writes.scatter_update)
    scatter_add = _by_rows(variable_writes.scatter_add)
    scatter_sub = _by_rows(variable_writes.scatter_sub)
    scatter_mul = _by_rows(variable_writes.scatter_mul)
    scatter_div = _by_rows(variable_writes.scatter_div)
    scatter_min = _by_rows(variable_writes.scatter_min)
    scatter_max = _by_rows(variable_writes.scatter_max)
    scatter_nd_update = _by_tuples(variable_writes.scatter_nd_update)
    scatter_nd_add = _by_tuples(variable_writes.scatter_nd_add)
    scatter_nd_sub = _by_tuples(variable_writes.scatter_nd_sub)

    def count_up_to(self, limit: Any) -> Tensor:
        return variable_writes.count_up_to(self, limit)

    def load(self, value: Any, session: Any = None) -> None:
        """Set the value in a session, without adding an op to the graph."""
        self.initializer.run({self.initial_value: value}, session)

    def _set_save_slice_info(self, save_slice_info: SaveSliceInfo) -> None:
        self._save_slice_info = save_slice_info

    def _get_save_slice_info(self) -> SaveSliceInfo | None:
        return self._save_slice_info

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    SaveSliceInfo = SaveSliceInfo


def is_trainable(trainable: bool | None, synchronization: Any) -> bool:
    is_summed_on_read = synchronization is VariableSynchronization.ON_READ
    return not is_summed_on_read if trainable is None else bool(trainable)


def claim(spare: Variable) -> Variable:
    """Take up a variable from an earlier call of the loop body that is now being called again."""
    building = internals(spare.graph).building
    building.spare_variables[:] = [v for v in building.spare_variables if v is not spare]
    _note(spare, spare.graph)
    return spare


def _note(variable: Variable, graph: Graph) -> None:
    for made in internals(graph).building.variables_made:
        if not any(variable is earlier for earlier in made):
            made.append(variable)


def _initial_tensor(value: Any, dtype: Any, needs_shape: bool) -> Tensor:
    tensor = convert_to_tensor(value() if callable(value) else value, dtype, "initial_value")
    if tensor.op.body is not internals(tensor.graph).top:
        raise ValueError(
            f"The initial value {tensor!r} is inside a loop or a branch, but a variable is "
            "initialized outside. Pass a function that builds it: tf.Variable(lambda: ...)."
        )
    if needs_shape and not tensor.spec.is_static:
        raise ValueError(
            f"The initial value {tensor!r} must have a known shape. Or pass validate_shape=False."
        )
    return tensor


def _result(written: Tensor, read_value: bool) -> Tensor | Operation:
    return written if read_value else written.op
