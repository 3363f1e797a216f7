"""Where along an axis the largest or the smallest element is."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autodiff.base import dtypes, specs
from autodiff.base.dtypes import DType
from autodiff.base.specs import Array, Spec
from autodiff.graph.batches import along_axes
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Tensor
from autodiff.loops import expressions
from autodiff.loops.expressions import Literal, Operator
from autodiff.loops.grids import Grid
from autodiff.loops.memory import Place
from autodiff.loops.writer import Writer
from autodiff.ops.base import formulas
from autodiff.ops.base.calling import either, with_example
from autodiff.ops.base.conversion import as_indices, as_tensor
from autodiff.ops.math.reductions import reduced_spec

__all__ = ["arg_max", "arg_min", "argmax", "argmin"]


def _infer(x: Spec, axis_spec: Spec, *, output_type: DType) -> Spec:
    specs.with_rank(axis_spec, 0, "the axis")
    if x.rank == 0:
        raise ValueError("a scalar has no axis to search")
    reduced = reduced_spec(x, axis_spec._replace(shape=()), False, (*dtypes.REALS, dtypes.bool))
    result = Spec(output_type, reduced.shape)
    specs.same_dtype(result, among=(dtypes.int16, *dtypes.INDICES))
    axis = specs.known_axis(axis_spec, x.rank)
    if x.shape is not None and axis is not None and (size := x.shape[axis]) is not None:
        if size == 0:
            raise ValueError(f"axis {axis} is empty")
        if size - 1 > output_type.max:
            raise ValueError(f"{output_type.name} cannot hold the places of an axis of size {size}")
    return result


def place_of_best(search: Any, worst: float, x: Array, axis: Array, output_type: Any) -> Any:
    is_nan = x != x
    return search(np.where(is_nan, worst, x) if is_nan.any() else x, int(axis)).astype(output_type)


def _search(name: str, beats: Operator, worst: float) -> Primitive:
    call = f"{{kernel}}(np.{name.lower()}, float('{worst}'), {{0}}, {{1}}, {{output_type}})"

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
        numpy=place_of_best,
        spell=lambda *_, **__: call,
        native=native,
        constant_inputs=(1,),
        any_size=True,
        fresh=True,
        can_fail=lambda x, axis: not (axis.is_known and x.is_static),
        sympy=form,
        symbolic_inputs=(0,),
        batching=along_axes,
    )


ARG_MAX = _search("ArgMax", expressions.greater, -np.inf)
ARG_MIN = _search("ArgMin", expressions.less, np.inf)


def _published(
    primitive: Primitive, short: str, extreme: str, places: list[int]
) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    """The function of a search, and its older name. `places` is what the examples give."""

    def function(
        input: Any,
        axis: Any = None,
        name: str | None = None,
        dimension: Any = None,
        output_type: Any = dtypes.int64,
    ) -> Tensor:
        axis = either("axis", axis, "dimension", dimension)
        if isinstance(axis, list | tuple):
            raise TypeError(f"{primitive.name} takes one axis, as an integer, not {axis!r}.")
        axis, dtype = as_indices(0 if axis is None else axis), dtypes.as_dtype(output_type)
        return primitive(as_tensor(input), axis, output_type=dtype, name=name)

    def older(
        input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None
    ) -> Tensor:
        return function(input, dimension, name, output_type=output_type)

    does = f"Return the first place of the {extreme} element along `axis`, or axis 0."
    same = f"Return what `arg{short}` does. This older name takes its arguments in another order."
    call = f"arg{short}([[1, 5, 5], [7, 2, 3]], 1)"
    return (
        with_example(function, f"{does} NaN never wins.", call, str(places)),
        with_example(older, same, f"arg_{short}([1, 5, 2], 0, tf.int32)", str(places[0])),
    )


argmax, arg_max = _published(ARG_MAX, "max", "largest", [1, 0])
argmin, arg_min = _published(ARG_MIN, "min", "smallest", [0, 1])
