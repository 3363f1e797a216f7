"""Slots: variables that belong to another, as its momentum or its moving average does."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from autodiff.base import dtypes, nest
from autodiff.base.shapes import TensorShape
from autodiff.checkpoints.trackable import Slot, Trackable
from autodiff.graph.building import at_top
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.tensor import Graph, Tensor, TensorLike
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import fill
from autodiff.ops.state.partitioned_variables import PartitionedVariable
from autodiff.ops.state.variables import SaveSliceInfo, Variable
from autodiff.training.variables.initializers import initial_value_of
from autodiff.training.variables.scopes import get_variable_scope, name_in, store_of, variable_scope


def listed(variables: Any) -> list[Any]:
    """The items of a nest or any other collection, with a partitioned variable as its parts."""
    if isinstance(variables, Iterable) and not (
        nest.is_nested(variables) or isinstance(variables, TensorLike | str | bytes)
    ):
        variables = list(variables)
    return [
        part
        for item in nest.flatten(variables)
        for part in (list(item) if isinstance(item, PartitionedVariable) else [item])
    ]


def create_slot(
    primary: Variable | Tensor, name: str, initial_value: Any, sizes: TensorShape
) -> Variable:
    """A variable called `primary/name` in the current variable scope, as TensorFlow names it.

    It takes neither the scope's regularizer nor its constraint, which are meant for weights. A
    scope that reuses shares the slot of an earlier visit, if there is one.
    """
    graph, wanted = primary.graph, f"{primary.op.name}/{name}"
    with at_top(graph), graph.name_scope(None):
        outer, shared = get_variable_scope(), store_of(graph).variables
        with variable_scope(None, wanted, auxiliary_name_scope=False) as own:
            key = own.name + "/"
        if outer.reuse and key in shared:
            found: Variable = shared[key]
            return found
        slot = Variable(
            initial_value,
            trainable=False,
            validate_shape=sizes.is_fully_defined(),
            name=name_in(outer, wanted),
            shape=sizes,
        )
    shared.setdefault(key, slot)
    if place := getattr(primary, "_save_slice_info", None):
        _slice_alike(slot, place, slot.op.name.removeprefix(name_in(outer, primary.op.name)))
    return slot


def reused_slot(primary: Variable, name: str) -> Variable | None:
    """In a scope that reuses, the first slot that was made there under this name."""
    scope = get_variable_scope()
    key = name_in(scope, f"{primary.op.name}/{name}/")
    return store_of(primary.graph).variables.get(key) if scope.reuse else None


def _slice_alike(slot: Variable, place: SaveSliceInfo, suffix: str) -> None:
    """The slots of a partitioned variable's parts are saved as the slices of one whole too."""
    rank = slot.shape.ndims
    if rank and slot.shape.as_list() == place.var_shape[:rank]:
        spans = (sizes[:rank] for sizes in (place.full_shape, place.var_offset, place.var_shape))
        slot._set_save_slice_info(SaveSliceInfo(place.full_name + suffix, *spans))


def filled_slot(primary: Variable | Tensor, name: str, value: complex) -> Variable:
    """A slot of the primary's shape and dtype, which starts with `value` in every element."""

    def filled() -> Tensor:
        is_static = primary.shape.is_fully_defined()
        sizes = primary.shape.as_list() if is_static else shape(primary)
        return fill(sizes, as_tensor(value, primary.dtype))

    return create_slot(primary, name, filled, primary.shape)


class OptimizerState(Trackable):
    """Slots, each of which belongs to one trained variable, and variables that belong to none."""

    def __init__(self) -> None:
        self._slots: dict[str, dict[Variable, Variable]] = {}
        self._non_slot_dict: dict[tuple[str, Graph], Variable] = {}

    def get_slot(self, var: Variable, name: str) -> Any:
        """Return the variable that this optimizer keeps for `var` under `name`, or None."""
        return self._slots.get(name, {}).get(var)

    def get_slot_names(self) -> list[str]:
        """Return the names that `get_slot` takes, in order."""
        return sorted(self._slots)

    def variables(self) -> list[Variable]:
        """Return this optimizer's own variables in the default graph, in order of their names."""
        slots = [slot.variable for slot in self._slot_variables()]
        own = [v for v in (*slots, *self._non_slot_variables()) if v.graph is get_default_graph()]
        return sorted(own, key=lambda variable: variable.name)

    def _slot_dict(self, slot_name: str) -> dict[Variable, Variable]:
        return self._slots.setdefault(slot_name, {})

    def _slot(self, var: Variable, slot_name: str, create: Callable[[], Variable]) -> Variable:
        slots = self._slot_dict(slot_name)
        if var not in slots:
            slots[var] = create()
        return slots[var]

    def _zeros_slot(self, var: Variable, slot_name: str, op_name: str) -> Variable:
        """Return a slot, which is made as zeros called `var/op_name` if it is new."""
        return self._filled_slot(var, 0, slot_name, op_name)

    def _filled_slot(self, var: Variable, value: float, slot_name: str, op_name: str) -> Variable:
        """In a complex slot, both parts start from the value."""
        first = complex(value, value) if var.dtype.is_complex else value
        return self._slot(var, slot_name, lambda: filled_slot(var, op_name, first))

    def _get_or_make_slot(self, var: Variable, val: Any, slot_name: str, op_name: str) -> Variable:
        value = as_tensor(val)
        return self._slot(var, slot_name, lambda: create_slot(var, op_name, value, value.shape))

    def _get_or_make_slot_with_initializer(
        self, var: Variable, initializer: Any, shape: Any, dtype: Any, slot_name: str, op_name: str
    ) -> Variable:
        sizes = TensorShape(shape)
        value = initial_value_of(var.op.name, initializer, sizes, dtypes.as_dtype(dtype))
        return self._slot(var, slot_name, lambda: create_slot(var, op_name, value, sizes))

    def _create_non_slot_variable(
        self, initial_value: Any, name: str, colocate_with: Variable
    ) -> Variable:
        """Return a variable of the optimizer as a whole, one for each graph."""
        key = name, colocate_with.graph
        if key not in self._non_slot_dict:
            with colocate_with.graph.as_default():
                self._non_slot_dict[key] = Variable(initial_value, trainable=False, name=name)
        return self._non_slot_dict[key]

    def _get_non_slot_variable(self, name: str, graph: Graph | None = None) -> Any:
        return self._non_slot_dict.get((name, graph or get_default_graph()))

    def _non_slot_variables(self) -> Iterable[Variable]:
        return self._non_slot_dict.values()

    def _slot_variables(self) -> list[Slot]:
        return [
            Slot(name, primary, variable)
            for name in self.get_slot_names()
            for primary, variable in self._slots[name].items()
        ]

    def _trackable_children(self, save_type: str = "checkpoint", **kwargs: Any) -> dict[str, Any]:
        """The non-slot variables, and whatever was tracked by name.

        As in TensorFlow, attributes are not followed, not even a variable learning rate.
        """
        graph = get_default_graph()
        own = {name: v for (name, home), v in self._non_slot_dict.items() if home is graph}
        return {**dict(sorted(own.items())), **vars(self).get("_tracked_children", {})}
