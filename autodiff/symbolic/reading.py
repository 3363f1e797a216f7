"""From a tensor to its formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy

from autodiff.base import dtypes, specs
from autodiff.graph.tensor import Tensor, origin_of
from autodiff.ops.base.arrays import to_array
from autodiff.ops.base.sources import PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT
from autodiff.ops.state.state import VARIABLE
from autodiff.symbolic.forms import check_size
from autodiff.symbolic.limits import Budget
from autodiff.symbolic.numbers import as_expressions, held
from autodiff.symbolic.unrolling import Plan, Unrolling, blaming, check


def formula(tensor: Tensor, given: Mapping[Tensor, Any]) -> Any:
    if tensor.dtype is dtypes.string or tensor.spec.depth:
        raise TypeError(f"Only numbers and bools have formulas, not {tensor!r}.")
    bodies = list(tensor.op.body.outward())[::-1]
    loops = [body for body in bodies if body.is_loop]
    names = {x: x.op.name for body in loops for x in (body.counter, *body.parameters)} | dict(given)
    sources = (PLACEHOLDER, PLACEHOLDER_WITH_DEFAULT, VARIABLE)
    for op in Plan([tensor], names).everything:
        if op.definition in sources and op.outputs[0].dtype is not dtypes.string:
            names[op.outputs[0]] = op.name
    plan = Plan([tensor], names)
    check(plan)
    used = {tensor, *(x for op in plan.ops for x in op.inputs)}
    used |= {y for op in plan.ops for y in op.outputs if op.definition.owns_functions}
    values = {x: _value(x, value) for x, value in names.items() if x in used and not x.spec.depth}
    unrolling = Unrolling(plan, values, Budget())
    for body in bodies:
        unrolling.run(plan.ops_of(body))
    return _packed(as_expressions(unrolling.values[tensor]), tensor)


def _value(tensor: Tensor, value: Any) -> Any:
    with blaming(origin_of(tensor.op)):
        check_size(tensor.spec)
        if isinstance(value, str) and tensor.dtype is not dtypes.string:
            return _symbols(tensor, value)
        items = value.tolist() if isinstance(value, sympy.MatrixBase | sympy.NDimArray) else value
        array = np.array(items, object)
        if tensor.dtype is dtypes.string or not any(isinstance(x, sympy.Basic) for x in array.flat):
            array = to_array(value, tensor.dtype)
        if not specs.compatible(array.shape, tensor.spec.shape):
            raise ValueError(f"it was given a value of shape {array.shape}, but is {tensor.spec}")
        return held(array, tensor.dtype)


def _symbols(tensor: Tensor, name: str) -> Any:
    """An element is named as it is indexed. No op can have such a name, so none clashes."""
    has_default = tensor.op.definition is PLACEHOLDER_WITH_DEFAULT
    spec = tensor.op.inputs[0].spec if has_default and not tensor.spec.is_static else tensor.spec
    if not spec.is_static:
        raise ValueError(
            f"the shape of '{name}', {tensor.shape}, is not known. Give it one, [] for a scalar"
        )
    dtype = tensor.dtype
    kind = {} if dtype.is_bool else {"real" if dtype.is_floating else "integer": True}
    check_size(spec)
    symbols = np.empty(spec.static_shape, object)
    for place in np.ndindex(symbols.shape):
        index = f"[{','.join(map(str, place))}]" if place else ""
        symbols[place] = sympy.Symbol(name + index, **kind)
    return symbols


def _packed(array: Any, tensor: Tensor) -> Any:
    if array.ndim == 0:
        return array.item()
    if array.ndim == 2 and not tensor.dtype.is_bool:
        return sympy.Matrix(*array.shape, list(array.flat))
    return sympy.Array(list(array.flat), array.shape)
