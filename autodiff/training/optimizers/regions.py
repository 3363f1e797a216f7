"""The part of a variable, and of its slots, that a gradient covers: all of it, or some rows.

An optimizer's formula is written once, in terms of a region's reads and writes.
"""

from __future__ import annotations

from autodiff.base import specs
from autodiff.base.origins import user_line
from autodiff.graph.tensor import Tensor
from autodiff.ops.arrays.indexing import IndexedSlices, gather
from autodiff.ops.arrays.segments import unsorted_segment_sum
from autodiff.ops.arrays.sorting import searchsorted, sort
from autodiff.ops.base.effects import require
from autodiff.ops.base.identities import with_shape
from autodiff.ops.base.joining import concat
from autodiff.ops.base.logic import equal
from autodiff.ops.base.shaping import shape, size
from autodiff.ops.state.variable_writes import scatter_update
from autodiff.ops.state.variables import Variable


class Whole:
    def __init__(self, gradient: Tensor, variable: Variable) -> None:
        self.gradient = _fitted(gradient, shape(variable), variable)

    def read(self, variable: Variable) -> Tensor:
        return variable.read_value()

    def write(self, variable: Variable, value: Tensor) -> Tensor:
        written: Tensor = variable.assign(value)
        return written


class Rows:
    """Each of the rows with the same index gets their total, and so writes the same result.

    Leaving the repeats in keeps every shape static, so that the step compiles to C.
    """

    def __init__(self, gradient: IndexedSlices, variable: Variable) -> None:
        self.indices = with_shape(gradient.indices, (None,))
        values = fitted_rows(gradient, variable)
        groups = searchsorted(sort(self.indices), self.indices)
        totals = gather(unsorted_segment_sum(values, groups, size(groups)), groups)
        self.gradient = with_shape(totals, values.spec.shape)

    def read(self, variable: Variable) -> Tensor:
        return gather(variable, self.indices)

    def write(self, variable: Variable, value: Tensor) -> Tensor:
        return scatter_update(variable, self.indices, value)


Region = Whole | Rows


def fitted_rows(gradient: IndexedSlices, variable: Variable) -> Tensor:
    """The gradient's values, checked to be a row of the variable for each index."""
    sizes = concat([shape(gradient.indices), shape(variable)[1:]], 0)
    return _fitted(gradient.values, sizes, variable)


def _fitted(gradient: Tensor, sizes: Tensor, variable: Variable) -> Tensor:
    """The gradient, checked for its sizes, since the formulas would quietly broadcast it."""
    wanted = sizes.spec.as_sizes
    problem = f"The gradient {gradient!r} does not fit {variable!r}:"
    if gradient.dtype is not variable.dtype:
        raise TypeError(f"{problem} the dtypes must be equal.\n  at {user_line()}")
    if not specs.compatible(gradient.spec.shape, wanted):
        needed = specs.describe_shape(wanted)
        raise ValueError(f"{problem} it must have the shape {needed}.\n  at {user_line()}")
    gradient = with_shape(gradient, wanted)
    if wanted is not None and None not in wanted:
        return gradient
    # With the rank in front, shapes of two ranks cannot pass by broadcasting.
    found, expected = (concat([[size(s)], s], 0) for s in (shape(gradient), sizes))
    message = f"the gradient of '{variable.op.name}' has the wrong shape"
    return require(equal(found, expected), gradient, message)
