"""Where along an axis the largest or the smallest element is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions
from autodiff.loops.expressions import Literal, Operator
from autodiff.loops.grids import Grid
from autodiff.loops.memory import Place
from autodiff.loops.writer import Writer
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import either, public
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.math.reductions import reduced_spec

__all__ = ["arg_max", "arg_min", "argmax", "argmin"]


def _infer(x: Spec, axis_spec: Spec, *, output_type: DType) -> Spec:
    specs.with_rank(axis_spec, 0, "the axis")
    if x.rank == 0:
        raise ValueError("a scalar has no axis to search")
    reduced = reduced_spec(x, axis_spec._replace(shape=()), False, (*dtypes.NUMBERS, dtypes.bool))
    result = Spec(output_type, reduced.shape)
    specs.same_dtype(result, among=(dtypes.int16, *dtypes.INDICES))
    axis = specs.known_axis(axis_spec, x.rank)
    if x.shape is not None and axis is not None and (size := x.shape[axis]) is not None:
        if size == 0:
            raise ValueError(f"axis {axis} is empty")
        if size - 1 > output_type.max:
            raise ValueError(f"{output_type.name} cannot hold the places of an axis of size {size}")
    return result


def without_nan(x: Array, stand_in: float) -> Any:
    is_nan = x != x
    return np.where(is_nan, stand_in, x) if is_nan.any() else x


def place_of_largest(x: Array, axis: Array, *, output_type: Any) -> Any:
    return np.argmax(without_nan(x, -np.inf), int(axis)).astype(output_type)


def place_of_smallest(x: Array, axis: Array, *, output_type: Any) -> Any:
    return np.argmin(without_nan(x, np.inf), int(axis)).astype(output_type)


def _search(name: str, kernel: Callable[..., Any], beats: Operator, worst: float) -> Primitive:
    def native(writer: Writer, result: Spec, x: Grid, axis_grid: Grid, **_: DType) -> Grid:
        axis = specs.known_axis(axis_grid.spec, len(x.shape))
        assert axis is not None
        output = writer.allocate(result)
        with writer.loops(output.shape) as outer:
            first: Place = [*outer[:axis], 0, *outer[axis:]]
            start = Literal(worst, x.dtype) if x.dtype.is_floating else x[first]
            best, found = writer.compute(start, x.dtype), writer.compute(0, dtypes.int64)
            with writer.loop(x.shape[axis]) as index:
                element = writer.compute(x[[*outer[:axis], index, *outer[axis:]]], x.dtype)
                with writer.when(beats(element, best)):
                    writer.assign(best, element)
                    writer.assign(found, index)
            writer.assign(output[outer], found)
        return output

    def form(sympy: Any, x: Array, axis: Array) -> Array:
        def first_best(*items: Any) -> Any:
            sign = ">=" if worst < 0 else "<="
            wins = ([sympy.Rel(a, b, sign) for b in items[k + 1 :]] for k, a in enumerate(items))
            return sympy.Piecewise(*((k, sympy.And(*tests)) for k, tests in enumerate(wins)))

        return formulas.along(first_best, x, axis, False)

    return Primitive(
        name,
        _infer,
        numpy=kernel,
        native=native,
        constant_inputs=(1,),
        fresh=True,
        can_fail=lambda x, axis: not (axis.is_known and x.is_static),
        sympy=form,
        symbolic_inputs=(0,),
    )


ARG_MAX = _search("ArgMax", place_of_largest, expressions.greater, -np.inf)
ARG_MIN = _search("ArgMin", place_of_smallest, expressions.less, np.inf)


def _searched(
    primitive: Primitive, x: Any, axis: Any, dimension: Any, output_type: Any, name: str | None
) -> Tensor:
    axis = either("axis", axis, "dimension", dimension)
    if isinstance(axis, list | tuple):
        raise TypeError(f"{primitive.name} takes one axis, as an integer, not {axis!r}.")
    axis, dtype = as_indices(0 if axis is None else axis), dtypes.as_dtype(output_type)
    return primitive(as_tensor(x), axis, output_type=dtype, name=name)


@public
def argmax(
    input: Any,
    axis: Any = None,
    name: str | None = None,
    dimension: Any = None,
    output_type: Any = dtypes.int64,
) -> Tensor:
    """Return the first place of the largest element along `axis`, or axis 0. NaN never wins.

    >>> tf.argmax([[1, 5, 5], [7, 2, 3]], 1).eval().tolist()
    [1, 0]
    """
    return _searched(ARG_MAX, input, axis, dimension, output_type, name)


@public
def argmin(
    input: Any,
    axis: Any = None,
    name: str | None = None,
    dimension: Any = None,
    output_type: Any = dtypes.int64,
) -> Tensor:
    """Return the first place of the smallest element along `axis`, or axis 0. NaN never wins.

    >>> tf.argmin([[1, 5, 5], [7, 2, 3]], 1).eval().tolist()
    [0, 1]
    """
    return _searched(ARG_MIN, input, axis, dimension, output_type, name)


@public
def arg_max(
    input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """Return what `argmax` does. This older name takes its arguments in another order.

    >>> print(tf.arg_max([1, 5, 2], 0, tf.int32).eval())
    1
    """
    return argmax(input, dimension, name, output_type=output_type)


@public
def arg_min(
    input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """Return what `argmin` does. This older name takes its arguments in another order.

    >>> print(tf.arg_min([1, 5, 2], 0, tf.int32).eval())
    0
    """
    return argmin(input, dimension, name, output_type=output_type)
