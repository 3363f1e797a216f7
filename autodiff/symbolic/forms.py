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
    outputs = _output_specs(op, inputs)
    is_plain = not any(map(is_symbolic, values, inputs)) and not any(
        spec.dtype.is_floating or spec.depth for spec in (*inputs, *outputs)
    )
    if is_plain or definition.reads_only_shape:
        return _numerically(op, values, inputs, outputs)
    if any(spec.dtype is dtypes.string for spec in inputs):
        form = None  # SymPy would parse the text, and run it.
    if form is not None and definition.elementwise and not _is_about_lists(inputs, outputs):
        return [each(_with_attributes(form, op, sympy), *map(as_expressions, values))]
    if (arrays := _arguments(op, values, inputs)) is not None:
        if form is not None:
            results = _with_attributes(form, op, sympy)(*arrays)
            return [results] if len(outputs) == 1 else list(results)
        if isinstance(definition, Primitive) and (
            definition.symbolic_inputs or definition.moves or _is_about_lists(inputs, outputs)
        ):
            # The dtype of text is `object`, which is what the kernel is to allocate.
            boxed = [spec._replace(dtype=dtypes.string) for spec in outputs]
            return kernels.evaluate(definition, arrays, inputs, boxed, op.attributes)
    numbers = [
        as_numbers(v, s.dtype) if is_symbolic(v, s) else v
        for v, s in zip(values, inputs, strict=True)
    ]
    if any(x is None for x in numbers) or _is_about_lists(inputs, outputs):
        return None
    return _numerically(op, numbers, inputs, outputs)


def _is_about_lists(inputs: Sequence[Spec], outputs: Sequence[Spec]) -> bool:
    return any(spec.depth for spec in (*inputs, *outputs))


def _output_specs(op: Operation, inputs: Sequence[Spec]) -> list[Spec]:
    outputs = [y.spec for y in op.outputs]
    if not _is_about_lists(inputs, outputs):
        outputs = op.definition.outputs(inputs, op.attributes)
    for spec in outputs:
        check_size(spec)
    return outputs


def _numerically(
    op: Operation, arrays: Sequence[Any], inputs: Sequence[Spec], outputs: Sequence[Spec]
) -> list[Any] | None:
    if not isinstance(op.definition, Primitive):
        return None
    return kernels.evaluate(op.definition, arrays, inputs, outputs, op.attributes)


def _arguments(op: Operation, values: Sequence[Any], inputs: Sequence[Spec]) -> list[Any] | None:
    """Expressions for the inputs that hold data. None if another, such as an index, is unknown."""
    definition = op.definition
    chosen = (
        (definition.symbolic_inputs or definition.moves)
        if isinstance(definition, Primitive)
        else ()
    )
    positions = range(len(values))[chosen] if isinstance(chosen, slice) else chosen
    arrays = []
    for position, (value, spec) in enumerate(zip(values, inputs, strict=True)):
        if isinstance(value, list):
            value = [_array_of(item, spec) for item in value]
        elif position in positions and value is not None:
            value = as_expressions(value)
        elif is_symbolic(value, spec) and not spec.dtype.is_floating:
            return None
        arrays.append(value)
    return arrays


def _array_of(item: Any, spec: Spec) -> Any:
    """NumPy gives the sum of two scalar arrays of objects as a bare object."""
    return item if isinstance(item, np.ndarray) else held(item, spec.dtype)


def _with_attributes(form: Callable[..., Any], op: Operation, sympy: CautiousSympy) -> Any:
    parameters = inspect.signature(form).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    named = {key: value for key, value in op.attributes.items() if takes_all or key in parameters}
    if "T" in parameters:
        named["T"] = op.inputs[0].dtype
    return functools.partial(form, sympy, **named)
