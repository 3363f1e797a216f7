"""One op on arrays of expressions, by what its declaration says."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from autodiff.base import dtypes
from autodiff.base.specs import Spec, spec_of
from autodiff.graph import kernels
from autodiff.graph.op_types import OpType
from autodiff.graph.primitives import Primitive
from autodiff.graph.tensor import Operation
from autodiff.ops.base.formulas import each
from autodiff.symbolic.limits import MOST_ELEMENTS, CautiousSympy
from autodiff.symbolic.numbers import as_expressions, as_numbers, held


def check_size(spec: Spec) -> None:
    if spec.least_size > MOST_ELEMENTS:
        raise OverflowError(
            f"a tensor has {spec.size:,} elements, and the limit is {MOST_ELEMENTS:,}"
        )


def specs_of(op: Operation, values: Sequence[Any]) -> list[Spec]:
    """The specs of the inputs, with all that their values add."""
    return [
        x.spec
        if not isinstance(value, np.ndarray)
        else Spec(x.dtype, value.shape)
        if value.dtype == object
        else spec_of(value)
        for x, value in zip(op.inputs, values, strict=True)
    ]


def is_symbolic(value: Any, spec: Spec) -> bool:
    is_array = isinstance(value, np.ndarray)
    return is_array and value.dtype == object and spec.dtype is not dtypes.string


def apply_form(op: Operation, values: Sequence[Any], sympy: CautiousSympy) -> list[Any] | None:
    """The results by the op's own form or kernel, or None if neither takes these values."""
    definition, inputs = op.definition, specs_of(op, values)
    form = getattr(definition, "sympy", None)
    if form is None and not isinstance(definition, Primitive):
        return None
    declared = [y.spec for y in op.outputs]
    has_lists = any(spec.depth for spec in (*inputs, *declared))
    outputs = declared if has_lists else definition.outputs(inputs, op.attributes)
    for spec in outputs:
        check_size(spec)
    has_floats = any(spec.dtype.is_inexact for spec in (*inputs, *outputs))
    is_plain = not (has_floats or has_lists or any(map(is_symbolic, values, inputs)))
    if is_plain or definition.reads_only_shape:
        return _by_kernel(op, values, inputs, outputs)
    if any(spec.dtype is dtypes.string for spec in inputs):
        form = None  # SymPy would parse the text, and run it.
    if form is not None and definition.elementwise and not has_lists:
        return [each(_with_attributes(form, op, sympy), *map(as_expressions, values))]
    if (arrays := _arguments(op, values, inputs)) is not None:
        if form is not None:
            results = _with_attributes(form, op, sympy)(*arrays)
            return [results] if len(outputs) == 1 else list(results)
        if _data_inputs(definition) or has_lists:
            # The dtype of text is `object`, which is what the kernel is to allocate.
            boxed = [spec._replace(dtype=dtypes.string) for spec in outputs]
            return _by_kernel(op, arrays, inputs, boxed)
    numbers = [
        as_numbers(v, s.dtype) if is_symbolic(v, s) else v
        for v, s in zip(values, inputs, strict=True)
    ]
    if any(x is None for x in numbers) or has_lists:
        return None
    return _by_kernel(op, numbers, inputs, outputs)


def _by_kernel(
    op: Operation, arrays: Sequence[Any], inputs: Sequence[Spec], outputs: Sequence[Spec]
) -> list[Any] | None:
    if not isinstance(op.definition, Primitive):
        return None
    return kernels.evaluate(op.definition, arrays, inputs, outputs, op.attributes)


def _data_inputs(definition: OpType) -> slice | Sequence[int]:
    if not isinstance(definition, Primitive):
        return ()
    return definition.symbolic_inputs or definition.moves


def _arguments(op: Operation, values: Sequence[Any], inputs: Sequence[Spec]) -> list[Any] | None:
    """Expressions for the inputs that hold data. None if another, such as an index, is unknown."""
    chosen = _data_inputs(op.definition)
    positions = range(len(values))[chosen] if isinstance(chosen, slice) else chosen
    arrays = []
    for position, (value, spec) in enumerate(zip(values, inputs, strict=True)):
        if isinstance(value, list):
            # NumPy gives the sum of two scalar arrays of objects as a bare object.
            value = [x if isinstance(x, np.ndarray) else held(x, spec.dtype) for x in value]
        elif position in positions and value is not None:
            value = as_expressions(value)
        elif is_symbolic(value, spec) and not spec.dtype.is_inexact:
            return None
        arrays.append(value)
    return arrays


def _with_attributes(form: Callable[..., Any], op: Operation, sympy: CautiousSympy) -> Any:
    parameters = inspect.signature(form).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    named = {key: value for key, value in op.attributes.items() if takes_all or key in parameters}
    if "T" in parameters:
        named["T"] = op.inputs[0].dtype
    return functools.partial(form, sympy, **named)
