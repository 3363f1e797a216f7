"""A primitive's NumPy form: as an expression to print, and as a function to fold constants with."""

from __future__ import annotations

import contextlib
import dis
import functools
import importlib
import inspect
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from autodiff.base import blas
from autodiff.base.dtypes import DType, string
from autodiff.base.specs import MOST_ENTRIES, Spec, spec_of
from autodiff.graph.definitions import Definition

GLOBALS: dict[str, Any] = {"np": np, "matmul": blas.matmul}
"""What an expression may name. In source that stands alone, `matmul` is NumPy's."""


@dataclass(eq=False, repr=False, kw_only=True)
class NumpyForm(Definition):
    """The fields of a primitive that say how NumPy computes it."""

    numpy: str | Callable[..., Any]
    """An expression such as "np.exp({0})", or a kernel: a function that needs only NumPy."""
    spell: Callable[..., str | None] | None = None
    """From specs and attributes to a plainer expression for that case, or None for `numpy`."""
    moves: tuple[int, ...] | slice = ()
    """The inputs whose elements it only moves about, so that partly known values pass through."""


def literal(value: Any) -> str | None:
    """Python source for an attribute, or None for an object that has none."""
    if isinstance(value, DType):
        return f"np.{value.numpy.type.__name__}"
    if type(value) is float:
        return repr(value) if math.isfinite(value) else f"float('{value}')"
    if type(value) is complex:
        return f"complex({literal(value.real)}, {literal(value.imag)})"
    if value is None or type(value) in (bool, int, str, bytes):
        return repr(value)
    if type(value) is tuple:
        parts = [literal(item) for item in value]
        if None not in parts:
            return f"({', '.join(map(str, parts))}{',' if len(parts) == 1 else ''})"
    return None


def expression(
    primitive: NumpyForm,
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    attributes: dict[str, Any],
    operands: Sequence[str],
    name_object: Callable[[Any], str],
) -> str:
    """The Python expression for one use. `name_object` names whatever has no literal."""
    form = (primitive.spell and primitive.spell(*inputs, **attributes)) or primitive.numpy
    if outputs:
        first = outputs[0]
        attributes = attributes | {"result_dtype": first.dtype, "result_shape": first.shape}

    def source(key: str) -> str:
        return literal(attributes[key]) or name_object(attributes[key])

    if isinstance(form, str):
        named = {key: source(key) for key in attributes if f"{{{key}}}" in form}
        if "{kernel}" in form:
            named["kernel"] = name_object(primitive.numpy)
        text = form.format(*operands, **named)
    else:
        keywords = [f"{key}={source(key)}" for key in _keywords(form) if key in attributes]
        text = f"{name_object(form)}({', '.join([*operands, *keywords])})"
    # NumPy hands back a single string as bare bytes, which later kernels could not index.
    is_text = len(outputs) == 1 and outputs[0].dtype is string and not outputs[0].depth
    return f"np.asarray({text}, object)" if is_text else text


@functools.cache
def _keywords(kernel: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(kernel).parameters.values()
    return [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]


def called_kernels(kernel: Callable[..., Any]) -> list[Callable[..., Any]]:
    """A kernel and the functions that it calls, directly or not."""
    found = [kernel]
    for function in found:
        for name in _global_names(function.__code__):
            called = function.__globals__.get(name)
            if isinstance(called, FunctionType) and called not in found:
                found.append(called)
    return found


def _global_names(code: CodeType) -> list[str]:
    names = [step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL"]
    inner = [c for c in code.co_consts if isinstance(c, CodeType)]
    return names + [name for c in inner for name in _global_names(c)]


def blas_setting(
    specs: Iterable[Spec], objects: Iterable[Any]
) -> contextlib.AbstractContextManager[None]:
    """The block in which to run expressions that have these values and name these objects."""
    if not blas.may_start_threads(specs):
        return contextlib.nullcontext()
    if any(_uses_scipys_blas(thing) for thing in objects if isinstance(thing, FunctionType)):
        importlib.import_module(blas.SCIPY_MODULE)
    return blas.ONE_THREAD


@functools.lru_cache(maxsize=1024)
def _uses_scipys_blas(kernel: Callable[..., Any]) -> bool:
    names = (name for called in called_kernels(kernel) for name in called.__code__.co_names)
    return any(name.startswith(blas.SCIPY_MODULE) for name in names)


def evaluate(
    primitive: NumpyForm,
    arrays: Sequence[Any],
    inputs: Sequence[Spec],
    outputs: Sequence[Spec],
    attributes: dict[str, Any],
) -> list[Any]:
    """The results of a primitive for these arrays, which stay as they are."""
    if primitive.updates:
        arrays = [(list if inputs[0].depth else np.array)(arrays[0]), *arrays[1:]]
    scope: dict[str, Any] = {f"x{k}": array for k, array in enumerate(arrays)}
    operands = list(scope)

    def name_object(value: Any) -> str:
        name = f"x{len(scope)}"
        scope[name] = value
        return name

    text = expression(primitive, inputs, outputs, attributes, operands, name_object)
    with np.errstate(all="ignore"), blas_setting([*inputs, *outputs], scope.values()):
        results = eval(_compiled(text), GLOBALS | scope)
    return [results] if len(outputs) == 1 else list(results or ())


@functools.lru_cache(maxsize=4096)
def _compiled(text: str) -> CodeType:
    return compile(text, "<constant>", "eval")


def with_entries(
    primitive: NumpyForm, inputs: Sequence[Spec], attributes: dict[str, Any], outputs: list[Spec]
) -> list[Spec]:
    """The output specs, with the entries that follow from those of the inputs."""
    if not all(_is_small(spec) for spec in outputs) or any(spec.depth for spec in inputs):
        return outputs
    if all(spec.is_known for spec in inputs):
        arrays: list[Any] = [spec.value for spec in inputs]
    elif not (arrays := _partial_arrays(primitive, inputs)):
        return outputs
    try:
        results = evaluate(primitive, arrays, inputs, outputs, attributes)
    except (ArithmeticError, LookupError, ValueError):
        return outputs  # The op may never run. If it does, it raises then.
    return [_with_elements(spec, result) for spec, result in zip(outputs, results, strict=True)]


def moved_entries(
    primitive: NumpyForm, inputs: Sequence[Spec], attributes: dict[str, Any], output: Spec
) -> tuple[Any, ...] | None:
    """The result's entries, where those of the inputs that it moves may be any objects."""
    with contextlib.suppress(ArithmeticError, LookupError, ValueError):
        if arrays := _partial_arrays(primitive, inputs):
            return tuple(
                np.ravel(*evaluate(primitive, arrays, inputs, [output], attributes)).tolist()
            )
    return None


def positions(chosen: tuple[int, ...] | slice, count: int) -> Sequence[int]:
    return range(count)[chosen] if isinstance(chosen, slice) else chosen


def _is_small(spec: Spec) -> bool:
    most = 1 if spec.dtype.is_inexact else MOST_ENTRIES
    return spec.entries is None and not spec.depth and spec.size is not None and spec.size <= most


def _partial_arrays(primitive: NumpyForm, inputs: Sequence[Spec]) -> list[Any]:
    """The inputs as arrays with None for unknown elements, if the op only moves those."""
    moved = positions(primitive.moves, len(inputs))
    arrays: list[Any] = []
    for position, spec in enumerate(inputs):
        if position in moved and spec.dtype.is_integer and _is_small(spec.without_entries()):
            entries = spec.entries or (None,) * spec.least_size
            arrays.append(np.array(entries, object).reshape(spec.static_shape))
        elif spec.is_known:
            arrays.append(spec.value)
        else:
            return []
    return arrays


def _with_elements(spec: Spec, result: Any) -> Spec:
    if not spec.dtype.is_integer:
        return spec._replace(entries=spec_of(np.asarray(result, spec.dtype.numpy)).entries)
    entries = tuple(np.ravel(result).tolist())
    unknown = entries and all(entry is None for entry in entries)
    return spec if unknown else spec._replace(entries=entries)
