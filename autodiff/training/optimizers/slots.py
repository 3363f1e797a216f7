"""Slots: variables that belong to another, as its momentum or its moving average does."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from autodiff.base import nest
from autodiff.base.shapes import TensorShape
from autodiff.graph.building import at_top
from autodiff.graph.tensor import Tensor, TensorLike
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.shaping import shape
from autodiff.ops.base.sources import fill
from autodiff.ops.state.partitioned_variables import PartitionedVariable
from autodiff.ops.state.variables import SaveSliceInfo, Variable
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


def filled_slot(primary: Variable | Tensor, name: str, value: float) -> Variable:
    """A slot of the primary's shape and dtype, which starts with `value` in every element."""

    def filled() -> Tensor:
        is_static = primary.shape.is_fully_defined()
        sizes = primary.shape.as_list() if is_static else shape(primary)
        return fill(sizes, as_tensor(value, primary.dtype))

    return create_slot(primary, name, filled, primary.shape)
