"""Exponential moving averages of variables and tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from autodiff.base import dtypes
from autodiff.base.internals import internals
from autodiff.base.shapes import TensorShape
from autodiff.graph.defaults import get_default_graph
from autodiff.graph.scopes import GraphKeys, graph_of, name_scope
from autodiff.graph.tensor import Operation, Tensor
from autodiff.ops.base.calling import public
from autodiff.ops.base.casts import implicit_cast
from autodiff.ops.base.conversion import as_tensor
from autodiff.ops.base.effects import group
from autodiff.ops.base.elementwise import cast, minimum
from autodiff.ops.state.state import assign, assign_sub, handle_of, in_turn
from autodiff.ops.state.variable_collections import (
    global_variables,
    moving_average_variables,
    trainable_variables,
)
from autodiff.ops.state.variables import Variable
from autodiff.training.optimizers.slots import create_slot, filled_slot, listed, reused_slot

__all__ = ["ExponentialMovingAverage", "assign_moving_average"]


class _Debiasing(NamedTuple):
    """An average that started from zero, and the number of its updates."""

    biased: Variable
    updates: Variable

    @staticmethod
    def of(average: Variable) -> _Debiasing:
        biased, updates = reused_slot(average, "biased"), reused_slot(average, "local_step")
        if biased is not None and updates is not None:
            return _Debiasing(biased, updates)
        zero = functools.partial(as_tensor, 0, average.dtype.real_dtype)
        biased = filled_slot(average, "biased", 0)
        return _Debiasing(biased, create_slot(average, "local_step", zero, TensorShape([])))


def _moved(
    average: Any, value: Tensor, weight: Tensor, debiasing: _Debiasing | None, name: str | None
) -> Tensor:
    """The new value of `average`, which moves by the share `weight` of the way to `value`."""
    dtype = handle_of(average).dtype
    with name_scope(name, "AssignMovingAvg") as scope, in_turn(average):
        if debiasing is None:
            return assign_sub(average, (average - value) * cast(weight, dtype), name=scope)
        biased, updates = debiasing
        moved = biased.assign_sub((biased - value) * cast(weight, dtype))
        total_weight = 1 - (1 - weight) ** updates.assign_add(1)
        return assign(average, moved / cast(total_weight, dtype), name=scope)


@public
def assign_moving_average(
    variable: Any, value: Any, decay: Any, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    """Return the variable's value after `variable -= (1 - decay) * (variable - value)`.

    With `zero_debias`, it becomes the weighted mean of the values so far, whatever it held before.
    That makes the variables `biased` and `local_step`, which need initializing. A variable scope
    that reuses shares them.

    >>> average = tf.Variable(8.0)
    >>> update = tf.train.assign_moving_average(average, 0.0, 0.75, zero_debias=False)
    >>> average.initializer.run()
    >>> print(update.eval())
    6.0
    """
    dtype = handle_of(variable).dtype
    if not dtype.is_inexact:
        raise TypeError(f"A moving average is kept in a float variable, not {variable!r}.")
    debiasing = _Debiasing.of(variable) if zero_debias else None
    weight = implicit_cast(1 - decay, dtype.real_dtype)
    return _moved(variable, as_tensor(value, dtype), weight, debiasing, name)


class ExponentialMovingAverage:
    """Keeps `average -= (1 - decay) * (average - value)` for some variables or tensors.

    A variable's average starts from its initial value, and a tensor's from zero, a bias that
    `zero_debias` corrects. With `num_updates=n`, the decay is at most `(1 + n) / (10 + n)`.

    >>> w = tf.Variable(8.0)
    >>> averages = tf.train.ExponentialMovingAverage(0.75)
    >>> update = averages.apply([w])
    >>> tf.global_variables_initializer().run()
    >>> w.load(0.0)
    >>> update.run()
    >>> print(averages.average(w).eval())
    6.0
    """

    def __init__(
        self,
        decay: Any,
        num_updates: Any = None,
        zero_debias: bool = False,
        name: str = "ExponentialMovingAverage",
    ) -> None:
        self._decay, self._num_updates, self._zero_debias = decay, num_updates, zero_debias
        self._name = name
        self._averages: dict[Variable | Tensor, Variable] = {}
        self._debiasing: dict[Variable | Tensor, _Debiasing] = {}

    @property
    def name(self) -> str:
        return self._name

    def apply(self, var_list: Any = None) -> Operation:
        """Return an op that updates the averages of these, or of the trainable variables."""
        items = list(dict.fromkeys(trainable_variables() if var_list is None else listed(var_list)))
        for item in items:
            _check_averageable(item)
        with (graph_of(items) or get_default_graph()).as_default():
            for item in items:
                if item not in self._averages:
                    self._create(item)
            with name_scope(self._name) as scope:
                weight = 1 - self._current_decay()
                return group([self._update(item, weight) for item in items], name=scope)

    def average(self, var: Any) -> Variable | None:
        """Return the variable that holds the average, or None if `apply` has not seen `var`."""
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        """Return the name that the average has, or that `apply` would give it."""
        if var in self._averages:
            return self._averages[var].op.name
        name: str = var.graph.unique_name(f"{var.op.name}/{self._name}", mark_as_used=False)
        return name

    def variables_to_restore(self, moving_avg_variables: Any = None) -> dict[str, Any]:
        """Return a dict for `Saver` that loads the averages into the variables themselves.

        It does so for the trainable variables and those that `apply` has seen, unless others are
        given. The remaining global variables keep their own names.
        """
        if moving_avg_variables is None:
            moving_avg_variables = trainable_variables() + moving_average_variables()
        averaged = dict.fromkeys(listed(moving_avg_variables))
        others = [variable for variable in global_variables() if variable not in averaged]
        own_names = _by_saved_name(others, lambda variable: variable.op.name)
        return own_names | _by_saved_name(averaged, self.average_name)

    def _create(self, item: Variable | Tensor) -> None:
        if isinstance(item, Variable):
            self._averages[item] = create_slot(item, self._name, item.initialized_value, item.shape)
            item.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, item)
            return
        average = self._averages[item] = filled_slot(item, self._name, 0)
        if self._zero_debias:
            self._debiasing[item] = _Debiasing.of(average)

    def _current_decay(self) -> Tensor:
        decay = as_tensor(self._decay, dtypes.float32)
        if self._num_updates is None:
            return decay
        count = implicit_cast(self._num_updates, decay.dtype)
        return minimum(decay, (1 + count) / (10 + count))

    def _update(self, item: Variable | Tensor, weight: Tensor) -> Any:
        average, value = self._averages[item], as_tensor(item)
        weight = implicit_cast(weight, item.dtype.real_dtype)
        return _moved(average, value, weight, self._debiasing.get(item), None)


def _by_saved_name(
    variables: Iterable[Variable], name_of: Callable[[Variable], str]
) -> dict[str, Any]:
    """The variables by name, with the parts of a partitioned one listed under that of the whole."""
    named: dict[str, Any] = {}
    for variable in variables:
        name = name_of(variable)
        if place := variable._save_slice_info:
            whole = place.full_name + name.rpartition(variable.op.name)[2]
            named.setdefault(whole, []).append(variable)
        else:
            named[name] = variable
    return named


def _check_averageable(item: Any) -> None:
    if not isinstance(item, Variable | Tensor) or not item.dtype.is_inexact:
        raise TypeError(f"A moving average is of a float variable or tensor, not {item!r}.")
    if item.op.body is not internals(item.graph).top and not item.shape.is_fully_defined():
        raise ValueError(
            f"The average of {item!r} is made outside its loop or branch, so its shape must be "
            "known. Use tf.ensure_shape."
        )
